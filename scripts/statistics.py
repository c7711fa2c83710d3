"""Write the text statistics that ship with the built-in models: python -m scripts.statistics

They are found by a digest, so run this after a change to those models, the vocabulary or the prompt pool.
"""

import torch

from engine.models.loading import load_model
from engine.models.registry import BUILT_IN
from engine.recipe import as_recipe
from engine.sampling.text_statistics import SHIPPED, encode_statistics, file_name


def main() -> None:
    models = [load_model(as_recipe("#", model=name), torch.device("cpu")) for name in BUILT_IN]
    contents = {SHIPPED / file_name(model): encode_statistics(model) for model in models}
    SHIPPED.mkdir(exist_ok=True)
    for file in SHIPPED.iterdir():
        file.unlink()
    for file, content in contents.items():
        file.write_bytes(content)


if __name__ == "__main__":
    main()
