import json
import math
from dataclasses import replace

import psutil
import pytest

from engine.errors import InputError
from engine.jobs import runner
from engine.jobs.devices import card_memory
from engine.jobs.preflight import TRY_ANYWAY, refuse_what_cannot_fit
from engine.models.families import FLUX, Z_IMAGE
from engine.models.known import KNOWN_MODELS
from engine.models.memory import host
from engine.models.memory.budget import MemoryBudget
from engine.models.memory.size import GIB, QUANTIZED, Size
from engine.recipe import as_recipe

WEIGHTS = "transformer/diffusion_pytorch_model"


@pytest.fixture
def vast(tmp_path):
    """A folder whose transformer is a sparse file of 8 TiB."""
    size = 2**43
    header = json.dumps({"w": {"dtype": "F32", "shape": [size // 4], "data_offsets": [0, size]}}).encode()
    (tmp_path / "vast/transformer").mkdir(parents=True)
    index = {"_class_name": "SanaPipeline", "transformer": ["diffusers", "SanaTransformer2DModel"]}
    (tmp_path / "vast/model_index.json").write_text(json.dumps(index))
    (tmp_path / "vast/transformer/config.json").write_text("{}")
    with (tmp_path / f"vast/{WEIGHTS}.safetensors").open("wb") as file:
        file.truncate(file.write(len(header).to_bytes(8, "little") + header) + size)
    return as_recipe("cat=dog", model=tmp_path / "vast")


def test_a_folder_is_judged_by_its_files_unless_the_job_is_for_slurm_or_the_user_insists(vast, monkeypatch):
    with pytest.raises(InputError, match="What would fit: the model"):
        runner.launch(vast, device="cpu")
    sent = []
    monkeypatch.setattr(runner, "_submit", lambda jobs, recipe: sent.extend(jobs))
    assert [runner.launch(vast.changed(slurm={}), device="cpu")] == sent
    monkeypatch.setenv(TRY_ANYWAY, "1")
    refuse_what_cannot_fit(vast, "cpu")


def test_a_fine_tune_is_known_by_its_size_in_either_precision_and_other_files_do_not_count():
    spare = {f"{WEIGHTS}.fp16.safetensors": 10**11, "transformer/backup.safetensors": 10**11}
    for stored in (2, 4):
        shards = {f"{WEIGHTS}-0000{number}-of-00002.safetensors": 3078 * 10**6 * stored for number in (1, 2)}
        size = Size.of_files(Z_IMAGE, shards | spare)
        assert (size.transformer, size.shape.width) == (6155 * 10**6, 3840)
        # Only weights that must be converted take the host's memory.
        assert size.least_on_host(None, has_card=True) == (stored == 4) * 2 * size.transformer
    assert Size.of_files(FLUX, {f"{WEIGHTS}.safetensors": 4000}) == Size(1000)


@pytest.mark.parametrize("card", [None, 8 * GIB, 12 * GIB, 24 * GIB, 80 * GIB, math.inf])
def test_nothing_is_both_said_to_fit_and_refused(card):
    budget = MemoryBudget(card, 32 * GIB)
    cases = [(Size.of_known(each), quantize) for each in KNOWN_MODELS for quantize in (None, *QUANTIZED)]
    fitting = [case for case in cases if budget.is_ample(*case)]
    assert fitting
    assert not any(budget.shortage(*case, None) for case in fitting)


def test_pixel_and_reward_rules_count_the_decoder_and_the_scorer():
    plain = Size.of_known(KNOWN_MODELS[1])
    decoding = replace(plain, decodes=True)
    scoring = replace(decoding, scorer=10**9)
    least = [size.least_on_card(None) / GIB for size in (plain, decoding, scoring)]
    assert least[0] + 2 < least[1] < least[0] + 5
    assert least[2] == pytest.approx(least[1] + 2e9 / GIB)
    assert MemoryBudget(4 * GIB, 64 * GIB).shortage(scoring, None, None)
    assert not MemoryBudget(4 * GIB, 64 * GIB).shortage(plain, None, None)


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/slurm/job_7/step_0", {"slurm/job_7/step_0/memory.max": "max", "slurm/job_7/memory.max": GIB}),
        ("5:cpu:/\n4:memory:/slurm/job_7/step_0", {"memory/slurm/job_7/memory.limit_in_bytes": GIB}),
        ("0::/", {"memory.max": GIB}),
    ],
)
def test_the_memory_limit_is_that_of_the_jobs_own_control_group(tmp_path, monkeypatch, own, files):
    for name, content in {"own": own, "memory.max": "max", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(host, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(host, "GROUPS", tmp_path)
    swap = psutil.swap_memory().total
    assert MemoryBudget.with_card(card_memory("cpu")).host == GIB + swap
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "512")
    assert MemoryBudget.with_card(card_memory("cpu")).host == GIB // 2 + swap
