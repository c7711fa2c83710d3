import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.utils.rnn import pad_sequence

from engine.models.prefixes import prefix_tree, sharing_prefixes
from engine.models.registry import ENCODER
from scripts.tiny import text

ENCODERS = {
    "gemma": lambda: text.gemma(16),
    "qwen": lambda: text.qwen3(16),
    "pretrained": lambda: transformers.AutoModel.from_pretrained(ENCODER, dtype=torch.float32),
}


@pytest.fixture(scope="module", params=ENCODERS)
def encoder(request):
    return ENCODERS[request.param]().requires_grad_(False)


@settings(max_examples=6)
@given(st.lists(st.lists(st.integers(9, 11), min_size=1, max_size=5), min_size=2, max_size=6))
def test_packed_prompts_encode_as_they_do_in_a_batch(encoder, prompts):
    mask = (ids := pad_sequence([torch.tensor(each) for each in prompts], batch_first=True)) > 0
    plain = encoder(ids, attention_mask=mask, output_hidden_states=True)
    with sharing_prefixes(encoder):
        packed = encoder(ids, attention_mask=mask, output_hidden_states=True)
    for ours, theirs in ((packed[0], plain[0]), (packed.hidden_states[-2], plain.hidden_states[-2])):
        assert (ours - theirs)[mask].norm() < 1e-4 * theirs[mask].norm()


def test_a_shared_beginning_is_there_once_and_left_padding_is_not_packed():
    ids = torch.tensor([[1, 2, 3], [1, 2, 4], [1, 3, 0]])
    assert prefix_tree(ids, ids > 0).ids.tolist() == [1, 2, 3, 4, 3]
    assert prefix_tree(ids.flip(1), ids.flip(1) > 0) is None
