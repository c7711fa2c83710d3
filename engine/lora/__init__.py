"""The LoRA adapter, and its files.

These names need no torch. `adapter` and `files` do, and are imported by their paths.
"""

from engine.lora.keys import paired, read_scales

__all__ = ["paired", "read_scales"]
