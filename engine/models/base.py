"""One convention for every family of diffusion transformers."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import psutil
import torch
from diffusers.pipelines.qwenimage.pipeline_qwenimage import calculate_shift
from PIL.Image import Image
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from engine.errors import InputError
from engine.models.catalog import ModelSource
from engine.models.decoding import decode
from engine.models.encoders import Encoders
from engine.models.families import Family
from engine.models.prefixes import DECODERS, sharing_prefixes
from engine.models.tokens import Spelling, Stream, spelt_stream
from engine.objective import BLANK
from engine.recipe import PipelineSettings

NEGATIVE = "\0negative"  # stands for the recipe's negative prompt
# Module names that most joint-attention families share. The text's stream has the `add` ones, where there are two.
JOINT_ATTENTION = r"transformer_blocks\.\d+\.attn\.(to_[qkv]|to_out\.0|add_[qkv]_proj|to_add_out)"
JOINT_QUERIES_AND_KEYS = r"transformer_blocks\.\d+\.attn\.(to_[qk]|add_[qk]_proj)"


class Origin(NamedTuple):
    """What is known of a model from its files."""

    digest: str = ""
    is_distilled: bool = False


UNKNOWN = Origin()


class Model(ABC):
    """A stock pipeline, taken apart so that rows with different prompts and timesteps can share a batch.

    `call` holds the keyword arguments under which the stock pipeline samples what this samples.
    """

    family: ClassVar[Family]
    pipeline_class: ClassVar[Any]
    lora_targets: ClassVar[str]  # a regular expression over the transformer's module names
    query_key_targets: ClassVar[str]  # those of them that make queries and keys where text meets the picture
    text_readers: ClassVar[str]  # and those that take the output of `project_text`
    keys_and_values: ClassVar[tuple[str, ...]] = ()  # `text_readers` in those two parts, where ∅ is a single token
    text_projection: ClassVar[tuple[str, ...]] = ()  # the modules that `project_text` runs
    is_recordable: ClassVar[bool] = True  # as a CUDA graph: a pass neither waits for the host nor copies from it
    keeps_padding: ClassVar[bool] = False  # an encoded prompt is hundreds of tokens, as padding is attended to
    is_causal: ClassVar[bool] = True  # a token that `text_readers` receive has seen only those before it
    lets_solver_space: ClassVar[bool] = False  # the pipeline leaves the spacing of steps to a multistep solver

    def __init__(
        self, pipeline: Any, settings: PipelineSettings, device: torch.device, origin: Origin = UNKNOWN
    ) -> None:
        self.family.refuse_bad_settings(settings)
        self.pipeline, self.device, self.origin = pipeline, device, origin
        self.transformer, self.config = pipeline.transformer, pipeline.transformer.config
        self.dtype: torch.dtype = self.transformer.dtype  # read once, as diffusers walks the modules for it
        self.defaults: dict[str, Any] = self.family.defaults(self.is_distilled) | self.native_call()
        self.call = self.defaults | settings.model_dump(exclude_none=True)
        if any(side % self.stride for side in self.size):
            raise InputError(f"pipeline.height and width must be multiples of {self.stride} for {self.family.name}")
        self.grid = self.size[0] // self.stride, self.size[1] // self.stride
        self.tokens = math.prod(self.grid)  # of the picture, in one row of a batch
        self.width, self.depth = self.extent(self.config)

        if device.type == "cuda":
            torch.cuda.set_device(device)  # graphs are recorded on the current device
            torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for each shape, and that outlasts a run
        self.transformer.to(device)
        parts = pipeline.components.items()
        self.encoders = Encoders([part for key, part in parts if key.startswith("text_") and part is not None], device)
        pipeline.vae.requires_grad_(False)

    @classmethod
    def load_pipeline(cls, source: ModelSource, parts: Mapping[str, Any], dtype: torch.dtype) -> Any:
        """`parts` are those with weights, already loaded."""
        return cls.pipeline_class.from_pretrained(source.folder, dtype=dtype, use_safetensors=True, **parts)

    def configured(self, settings: PipelineSettings) -> Self:
        """The same weights under other settings, for a process that keeps them loaded."""
        self.encoders.put_back()
        return type(self)(self.pipeline, settings, self.device, self.origin)

    @property
    def has_room_for_fp32(self) -> bool:
        """Whether the transformer could take twice its memory, and leave as much again for the passes."""
        is_cuda = self.device.type == "cuda"
        free = torch.cuda.mem_get_info(self.device)[0] if is_cuda else psutil.virtual_memory().available
        return bool(free > 2 * sum(weight.nbytes for weight in self.transformer.parameters()))

    @contextmanager
    def in_fp32(self) -> Iterator[None]:
        """Within this the transformer computes in fp32. Its weights lose nothing on the way there and back."""
        before = self.dtype
        narrow = [
            weight for weight in (*self.transformer.parameters(), *self.transformer.buffers()) if weight.dtype == before
        ]
        try:
            self.dtype = torch.float32
            for weight in narrow:
                weight.data = weight.data.float()
            yield
        finally:
            self.dtype = before
            for weight in narrow:
                weight.data = weight.data.to(before)

    # Sizes and defaults.

    @property
    def is_distilled(self) -> bool:
        """Whether it draws in a few steps."""
        return bool(self.pipeline.config.get("is_distilled", self.origin.is_distilled))

    def native_call(self) -> dict[str, Any]:
        """The defaults of the family's `own_keys`."""
        samples = getattr(self.pipeline, "default_sample_size", None)
        side = samples * self.pipeline.vae_scale_factor if samples else 1024
        return {"height": side, "width": side}

    @property
    def size(self) -> tuple[int, int]:
        return self.call["height"], self.call["width"]

    @property
    def stride(self) -> int:
        """The side of a token, in pixels."""
        return int(self.pipeline.vae_scale_factor * 2)

    @staticmethod
    def extent(config: Any) -> tuple[int, int]:
        """The transformer's width and depth."""
        depth = config.num_layers + config.get("num_single_layers", 0)
        return config.num_attention_heads * config.attention_head_dim, depth

    # Guidance.

    @property
    def guidance(self) -> float:
        """The scale s in u + s·(c − u); 1 without guidance."""
        return max(1.0, float(self.call["guidance_scale"]))

    def guidance_prompts(self, context: str) -> tuple[str, ...]:
        """The prompts whose velocities `guide` combines to denoise under `context`."""
        positive = context or (BLANK if self.wording(BLANK) != self.wording("") else "")
        if self.guidance == 1:
            return (positive,)
        return positive, NEGATIVE if self.call.get("negative_prompt", "").strip() else ""

    def guide(self, *velocities: Tensor) -> Tensor:
        return torch.lerp(velocities[-1], velocities[0], self.guidance)

    # Text.

    def wording(self, prompt: str) -> str:
        """What the pipeline is given: for ∅ its empty negative prompt, and for BLANK a user's empty prompt."""
        negative: str = self.call.get("negative_prompt", "")
        return {NEGATIVE: negative, "": "" if negative.strip() else negative, BLANK: ""}.get(prompt, prompt)

    @property
    def encoding_batch(self) -> int:
        """An encoder may keep every layer's output for each of 512 tokens."""
        return max(16, min(64, 8192 // self.call["max_sequence_length"])) if self.keeps_padding else 64

    @property
    def shares_prefixes(self) -> bool:
        """Whether the encoder sees a batch as a prefix tree. That pays on a CPU, where it takes most of a run."""
        is_decoder = type(self.pipeline.text_encoder).__name__ in DECODERS
        return is_decoder and self.is_causal and not self.keeps_padding and self.device.type == "cpu"

    def encode(self, prompts: Sequence[str]) -> list[Tensor]:
        sharing = sharing_prefixes(self.pipeline.text_encoder) if self.shares_prefixes else nullcontext()
        with self.encoders.fetched(), sharing:
            texts = self.embed([self.wording(prompt) for prompt in prompts])
        # Hundreds of padded prompts come to gigabytes. Each is a copy, so as not to hold on to its batch.
        return [text.to("cpu" if self.keeps_padding else self.device, self.dtype, copy=True) for text in texts]

    @abstractmethod
    def embed(self, prompts: list[str]) -> Iterable[Tensor]:
        """For each prompt (tokens, …), from the stock pipeline, without any padding that is masked."""

    @abstractmethod
    def spell(self, prompt: str) -> list[Spelling]:
        """For each encoder; first the one whose tokens the transformer reads."""

    def truncated(self, prompts: Iterable[str]) -> list[str]:
        """Those that an encoder would cut short."""
        spellings = {prompt: self.spell(prompt) for prompt in prompts}
        return [prompt for prompt, parts in spellings.items() if any(len(part.ids) > part.room for part in parts)]

    @cached_property
    def tokenizers(self) -> list[Any]:
        return [spelling.tokenizer for spelling in self.spell("")]

    def project_text(self, text: Tensor) -> Tensor:
        """One encoded prompt, as `text_readers` receive it."""
        return text

    def text_weights(self) -> Iterator[Tensor]:
        """Those that a prompt passes through on its way to `text_readers`."""
        for encoder in self.encoders.modules:
            yield from encoder.parameters()
        for name, weight in self.transformer.named_parameters():
            if name.startswith(self.text_projection):
                yield weight

    def streams(self, prompt: str, text: Tensor) -> list[Stream]:
        """An encoded prompt as the closed-form edit sees it."""
        return [
            spelt_stream(
                self.text_readers, self.spell(self.wording(prompt))[0], self.project_text(text), self.is_causal
            )
        ]

    def collate(self, texts: list[Tensor], multiple: int) -> Sequence[Tensor]:
        """Encoded prompts as `velocity` takes them: padded to a `multiple` of tokens, with a mask where one is due."""
        if self.keeps_padding:
            return [torch.stack([self.place(text) for text in texts])]
        text = pad_sequence(texts, batch_first=True)
        text = pad(text, (0, 0) * (text.ndim - 2) + (0, -text.shape[1] % multiple))
        return text, self.place(torch.arange(text.shape[1]) < torch.tensor([len(each) for each in texts])[:, None])

    def place(self, tensor: Tensor) -> Tensor:
        """On the device, without waiting for it."""
        return tensor.to(self.device, non_blocking=self.device.type == "cuda")

    # Denoising.

    def noise(self, count: int, generator: torch.Generator) -> Tensor:
        """Starting latents, in fp32: those that the stock pipeline draws from this generator."""
        return self.place(self.host_noise(count, generator))

    @abstractmethod
    def host_noise(self, count: int, generator: torch.Generator) -> Any: ...

    def stock_noise(self, count: int, channels: int, generator: torch.Generator) -> Any:
        return self.pipeline.prepare_latents(count, channels, *self.size, torch.float32, "cpu", generator)

    def scheduler(self, steps: int | None = None) -> Any:
        """A scheduler of its own for one trajectory, since multistep solvers keep state."""
        scheduler = copy.copy(self.pipeline.scheduler)
        scheduler.set_timesteps(**self.schedule(steps or self.call["num_inference_steps"]))
        return scheduler

    def schedule(self, steps: int) -> dict[str, Any]:
        """What the pipeline passes to `set_timesteps`."""
        if self.lets_solver_space and self.pipeline.scheduler.config.get("use_flow_sigmas"):
            return {"num_inference_steps": steps, "mu": self.shift(steps)}
        return {"sigmas": np.linspace(1, 1 / steps, steps), "mu": self.shift(steps)}

    def shift(self, steps: int) -> float:
        """Used only by a scheduler that shifts with the picture's size."""
        usual = {"base_image_seq_len": 256, "max_image_seq_len": 4096, "base_shift": 0.5, "max_shift": 1.15}
        return float(calculate_shift(self.tokens, *map(self.pipeline.scheduler.config.get, usual, usual.values())))

    @abstractmethod
    def velocity(self, latents: Tensor, timesteps: Tensor, /, *text: Tensor) -> Tensor:
        """One pass of the transformer: noise − picture, in fp32 and in the shape of `latents`."""

    def render(self, latents: Tensor) -> Tensor:
        """Clean latents as pixels, (pictures, 3, height, width), in fp32 from about -1 to 1. Gradients pass."""
        vae = self.pipeline.vae.to(self.device)
        return (
            decode(vae, self.vae_latents(latents).to(vae.dtype), self.size).flatten(2, -2).float()
        )  # a video autoencoder gives one frame

    def vae_latents(self, latents: Tensor) -> Tensor:
        """Undoes the packing and scaling that the transformer's latents have."""
        config = self.pipeline.vae.config
        if "latents_std" in config and "z_dim" in config:
            mean, spread = self.place(torch.tensor([config.latents_mean, config.latents_std]))[..., None, None, None]
            return torch.addcmul(mean, latents, spread)
        return latents / float(config.scaling_factor) + float(config.get("shift_factor") or 0)

    def decode(self, latents: Tensor) -> list[Image]:
        return list(self.pipeline.image_processor.postprocess(self.render(latents)))
