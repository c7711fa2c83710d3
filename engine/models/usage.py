"""The few lines of Python that draw with a run's LoRA. No torch, and no network."""

from pathlib import Path
from zlib import crc32

from engine.language import RANDOM_PROMPT, read_phrase
from engine.models.catalog import family_at_hand, find_model, source_at_hand
from engine.models.families import ANIMA, FAMILIES
from engine.models.registry import BUILT_IN, pipeline_settings
from engine.recipe import Recipe

STOCK_INSTRUCTION = 3903089626  # the checksum of SANA's default, which is a page long and need not be passed


def usage_lines(recipe: Recipe, lora_path: str | Path) -> str:
    """`recipe` is the run's own, which has the settings that it was trained under."""
    family, lora = family_at_hand(recipe.model.id), Path(lora_path).absolute()
    pipeline = next((name for name, each in FAMILIES.items() if each is family), "DiffusionPipeline")
    finding, location = _location(recipe.model.id)
    call = pipeline_settings(recipe.as_run()).model_dump(exclude_none=True)
    if crc32(repr(call.get("complex_human_instruction")).encode()) == STOCK_INSTRUCTION:
        del call["complex_human_instruction"]
    dtype = "" if recipe.model.id in BUILT_IN else _precision(recipe.model.id)

    # So that it draws on the card that it trained on: a part at a time, or if it was quantised to fit, a layer.
    placing = f"pipe.enable_{'sequential' if recipe.model.quantize else 'model'}_cpu_offload()"
    if family is ANIMA:
        placing = "pipe.to(torch.accelerator.current_accelerator())"
        imports = f"{pipeline}, ClassifierFreeGuidance"
        loading = [f"pipe = {pipeline}.from_pretrained({location})", f"pipe.load_components({dtype})"]
        if "guidance_scale" in call:
            loading.append(f"pipe.update_components(guider=ClassifierFreeGuidance({call.pop('guidance_scale')}))")
    else:
        imports, loading = pipeline, [f"pipe = {pipeline}.from_pretrained({_listed(location, dtype)})"]
    settings = (f"{key}={value!r}" for key, value in call.items())
    return "\n".join(
        [
            "import torch",
            f"from diffusers import {imports}",
            *finding,
            *loading,
            # Offline, diffusers reads a LoRA only if it is told the file's name apart.
            f"pipe.load_lora_weights({str(lora.parent)!r}, weight_name={lora.name!r})",
            "if torch.accelerator.is_available():",
            f"    {placing}",
            f"pipe({_listed(f'prompt={_prompt(recipe)!r}', *settings)}).images[0].save('edited.png')",
        ]
    )


def _precision(model_id: str) -> str:
    source = source_at_hand(model_id)
    is_fp16 = source and source.needs_fp16
    dtype = "{'transformer': torch.float16, 'default': torch.bfloat16}" if is_fp16 else "torch.bfloat16"
    variant = next((each.variant for each in source.weights.values() if each.variant), None) if source else None
    return _listed(f"dtype={dtype}", f"variant={variant!r}" if variant else "")


def _location(model_id: str) -> tuple[list[str], str]:
    """Any lines that must come first, and the argument of `from_pretrained`."""
    if model_id not in BUILT_IN:
        source = source_at_hand(model_id)
        # Given a fork's id, a modular pipeline would load the original that its index names.
        return [], repr(str(source.folder) if source and source.folder and source.family is ANIMA else model_id)
    if folder := find_model(model_id).folder:
        return [], repr(str(folder))
    # The cache was emptied since the run.
    return ["from engine.models.catalog import built_in_folder"], f"built_in_folder({model_id!r})"


def _prompt(recipe: Recipe) -> str:
    """One that shows the edit."""
    named = (prompt for rule in read_phrase(recipe.phrase).rules for prompt in rule.prompts)
    return next((prompt for prompt in (*named, *recipe.watch) if prompt and RANDOM_PROMPT not in prompt), "a picture")


def _listed(*arguments: str) -> str:
    return ", ".join(filter(None, arguments))
