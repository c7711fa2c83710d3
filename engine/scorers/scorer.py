"""A CLIP's score for a picture and its text, with a gradient back to the pixels."""

import torch
from torch import Tensor
from torch.nn.functional import interpolate, normalize
from transformers import AutoTokenizer, CLIPImageProcessorPil, CLIPModel

from engine.errors import InputError, first_line
from engine.models.loading import load_weights, quietly
from engine.scorers.catalog import fetch_scorer


class Scorer:
    def __init__(self, name: str, device: torch.device) -> None:
        location = fetch_scorer(name)
        dtype = torch.bfloat16 if device.type == "cuda" else torch.float32
        try:
            with quietly():
                clip = load_weights(CLIPModel, location, dtype=dtype)
            self._tokenizer = AutoTokenizer.from_pretrained(location, trust_remote_code=False)
            self._processor = CLIPImageProcessorPil.from_pretrained(location)
        except Exception as error:  # each broken file raises a type of its own
            raise InputError(f"cannot load the scorer {name}: {first_line(error)}") from error
        self._clip, self._device, self._dtype = clip.requires_grad_(False).to(device), device, dtype
        self.sharpness = float(clip.logit_scale.float().exp())  # logits for each unit of score
        self._mean, self._spread = (
            torch.tensor(values, device=device)[:, None, None]
            for values in (self._processor.image_mean, self._processor.image_std)
        )
        self._texts: dict[str, Tensor] = {}

    def __call__(self, pixels: Tensor, prompt: str) -> Tensor:
        """Each picture's cosine with the prompt. `pixels` run from -1 to 1."""
        features = self._clip.get_image_features(pixel_values=self.prepare(pixels).to(self._dtype)).pooler_output
        return normalize(features.float()) @ self._text(prompt)

    def prepare(self, pixels: Tensor) -> Tensor:
        """What the scorer's own processor does, but for its rounding to bytes."""
        size, crop, shape = self._processor.size, self._processor.crop_size, pixels.shape[2:]
        edge = size.get("shortest_edge")
        sides = [edge * side // min(shape) for side in shape] if edge else [size["height"], size["width"]]
        pixels = interpolate((pixels / 2 + 0.5).clamp(0, 1), sides, mode="bicubic", antialias=True).clamp(0, 1)
        if self._processor.do_center_crop:
            top, left = (sides[0] - crop["height"]) // 2, (sides[1] - crop["width"]) // 2
            pixels = pixels[..., top : top + crop["height"], left : left + crop["width"]]
        return (pixels - self._mean) / self._spread if self._processor.do_normalize else pixels

    @torch.no_grad()
    def _text(self, prompt: str) -> Tensor:
        if prompt not in self._texts:
            longest = self._clip.config.text_config.max_position_embeddings
            ids = self._tokenizer(prompt, truncation=True, max_length=longest, return_tensors="pt").input_ids
            features = self._clip.get_text_features(input_ids=ids.to(self._device)).pooler_output
            self._texts[prompt] = normalize(features.float())[0]
        return self._texts[prompt]
