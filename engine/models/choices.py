"""The known models, as this machine could run them. No torch, and no network."""

from dataclasses import dataclass

from engine.models.catalog import find_model, lacks_encoder, source_at_hand
from engine.models.known import KNOWN_MODELS, KnownModel
from engine.models.memory.budget import MemoryBudget
from engine.models.memory.size import HALF, MILLION, QUANTIZED, Size
from engine.models.registry import BUILT_IN, ENCODER_BYTES, BuiltIn

PLAIN = "plain"


@dataclass(frozen=True)
class ModelChoice:
    id: str
    family: str
    on_disk: bool
    download: int  # bytes, if the weights are published in 16 bits
    memory: dict[str, int]  # bytes on a card, by `quantize`
    fits: str | None  # the first of those with which it should fit here


def list_choices(card: float | None) -> list[ModelChoice]:
    """`card` is the GPU's memory in bytes, if there is one."""
    budget = MemoryBudget.with_card(card)
    return [*map(_built_in_choice, BUILT_IN.values()), *(_choice(checkpoint, budget) for checkpoint in KNOWN_MODELS)]


def _built_in_choice(model: BuiltIn) -> ModelChoice:
    own = sum(file.stat().st_size for file in model.parts.glob("*/*"))
    download = ENCODER_BYTES if model.needs_encoder else own
    return ModelChoice(model.id, find_model(model.id).family.name, not lacks_encoder(model.id), download, {}, PLAIN)


def _choice(known: KnownModel, budget: MemoryBudget) -> ModelChoice:
    size, source = Size.of_known(known), source_at_hand(known.id)
    modes = {quantize or PLAIN: quantize for quantize in (None, *QUANTIZED)}
    return ModelChoice(
        known.id,
        known.family.name,
        on_disk=bool(source and source.folder),
        download=(known.transformer + known.encoders + known.vae) * MILLION * HALF,
        memory={name: size.ample_on_card(quantize) for name, quantize in modes.items()},
        fits=next((name for name, quantize in modes.items() if budget.is_ample(size, quantize)), None),
    )
