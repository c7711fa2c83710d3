"""The known models, as this machine could run them. No torch, and no network."""

from dataclasses import dataclass

from engine.jobs.room import Room
from engine.models.builtin import BUILT_IN, ENCODER_BYTES, BuiltIn
from engine.models.catalog import find_model, lacks_encoder, source_at_hand
from engine.models.fit import HALF, MILLION, QUANTIZED, Size
from engine.models.known import CHECKPOINTS, Checkpoint

PLAIN = "plain"


@dataclass(frozen=True)
class Choice:
    id: str
    family: str
    on_disk: bool
    download: int  # bytes, if the weights are published in 16 bits
    memory: dict[str, int]  # bytes on a card, by `quantize`
    fits: str | None  # the first of those with which it should fit here


def list_choices(device: str | None = None) -> list[Choice]:
    room = Room.of(device)
    return [*map(_built_in_choice, BUILT_IN.values()), *(_choice(checkpoint, room) for checkpoint in CHECKPOINTS)]


def _built_in_choice(model: BuiltIn) -> Choice:
    own = sum(file.stat().st_size for file in model.parts.glob("*/*"))
    download = ENCODER_BYTES if model.needs_encoder else own
    return Choice(model.id, find_model(model.id).family.name, not lacks_encoder(model.id), download, {}, PLAIN)


def _choice(known: Checkpoint, room: Room) -> Choice:
    size, source = Size.of_checkpoint(known), source_at_hand(known.id)
    modes = {quantize or PLAIN: quantize for quantize in (None, *QUANTIZED)}
    return Choice(
        known.id,
        known.family.name,
        on_disk=bool(source and source.folder),
        download=(known.transformer + known.encoders + known.vae) * MILLION * HALF,
        memory={name: size.ample_on_card(quantize) for name, quantize in modes.items()},
        fits=next((name for name, quantize in modes.items() if room.is_ample(size, quantize)), None),
    )
