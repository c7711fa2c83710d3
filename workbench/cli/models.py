"""`models`."""

from dataclasses import asdict

from workbench.cli.jobs import print_table
from workbench.cli.output import AsJson, Device, print_json, stdout

LEGEND = """
pocket and emoji are built in, and train on a CPU: pocket knows ten words, and emoji reads English.
Sizes are estimates in GiB, for the default picture. int8 and nf4 are values of `quantize` under [model] in a recipe.
--model also takes any diffusers folder or hub id of these families."""


def models(as_json: AsJson = False, device: Device = None) -> None:
    """List the known models: which are on disk, and the download and memory that each needs."""
    from engine.jobs.devices import card_memory
    from engine.jobs.preflight import refuse_bad_device
    from engine.models import GIB, PLAIN, QUANTIZED, list_choices

    refuse_bad_device(device)
    choices = list_choices(card_memory(device))
    if as_json:
        for choice in choices:
            print_json(asdict(choice))
        return
    fits = {PLAIN: "yes", None: "no"}
    rows = (
        [
            choice.id,
            "on disk" if choice.on_disk else f"{choice.download / GIB:.{int(choice.download < GIB)}f}",
            *(f"{choice.memory[mode] / GIB:.0f}" if choice.memory else "" for mode in (PLAIN, *QUANTIZED)),
            fits.get(choice.fits, f"with {choice.fits}"),
        ]
        for choice in choices
    )
    print_table(("model", "download", "card", *QUANTIZED, "fits here"), rows)
    stdout.print(LEGEND)
