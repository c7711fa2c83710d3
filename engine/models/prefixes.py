"""Encodes what prompts have in common once.

A run's prompts share an instruction and a few templates, and under a causal encoder equal beginnings give equal tokens.
So a batch is packed into one row as a prefix tree, in which each token attends to its ancestors, with no padding.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor

DECODERS = "Gemma2Model", "LlamaModel", "Qwen3Model"  # those that are known to take a mask and positions as given
MOST_NODES = 2048  # attention over the row grows with its square


class PrefixTree(NamedTuple):
    ids: Tensor  # (nodes,)
    depths: Tensor  # (nodes,)
    places: Tensor  # (prompts, tokens): each token's node; any node for padding
    sees: Tensor  # (nodes, nodes)


def prefix_tree(ids: Tensor, mask: Tensor) -> PrefixTree | None:
    """None if it is too large, or the batch is not padded on the right."""
    lengths, nodes = mask.sum(1), dict[tuple[int, int], int]()
    if not lengths.all() or not torch.equal(mask.bool(), torch.arange(mask.shape[1]) < lengths[:, None]):
        return None
    paths = []
    for row, length in zip(ids.tolist(), lengths.tolist(), strict=True):
        path = [-1]
        for token in row[:length]:
            path.append(nodes.setdefault((path[-1], token), len(nodes)))
        paths.append(path[1:] + [0] * (len(row) - length))
    if len(nodes) > MOST_NODES:
        return None
    sees = torch.eye(len(nodes), dtype=torch.bool)
    for (parent, _), node in nodes.items():
        if parent >= 0:
            sees[node] |= sees[parent]
    return PrefixTree(torch.tensor([token for _, token in nodes]), sees.sum(1) - 1, torch.tensor(paths), sees)


@contextmanager
def sharing_prefixes(encoder: Any) -> Iterator[None]:
    """Within this a transformers decoder gives the same hidden states as ever, but for those of padding."""
    trees: list[PrefixTree | None] = []

    def pack(_: object, args: tuple[Tensor, ...], options: dict[str, Any]) -> Any:
        ids, mask = args[0] if args else options["input_ids"], options["attention_mask"]
        # A mask of our own would take the place of a sliding window.
        is_windowed = (getattr(encoder.config, "sliding_window", None) or torch.inf) < ids.shape[1]
        trees.append(tree := None if is_windowed else prefix_tree(ids, mask))
        if tree is None:
            return None
        bias = torch.zeros(tree.sees.shape, dtype=encoder.dtype).masked_fill_(~tree.sees, -torch.inf)
        packed = {"input_ids": tree.ids[None], "position_ids": tree.depths[None], "attention_mask": bias[None, None]}
        return (), options | packed | {"use_cache": False}

    def unpack(_: object, __: object, output: Any) -> Any:
        if (tree := trees.pop()) is not None:
            output.last_hidden_state = output.last_hidden_state[0, tree.places]
            if output.hidden_states:
                output.hidden_states = tuple(layer[0, tree.places] for layer in output.hidden_states)
        return output

    with encoder.register_forward_pre_hook(pack, with_kwargs=True), encoder.register_forward_hook(unpack):
        yield
