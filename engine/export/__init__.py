"""A LoRA in the layouts of other tools. No torch."""

from engine.export.comfyui import for_comfyui
from engine.export.files import export_for_comfyui

__all__ = ["export_for_comfyui", "for_comfyui"]
