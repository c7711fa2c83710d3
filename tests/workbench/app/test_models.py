import pytest

from workbench.app.models import ModelPicker


@pytest.mark.parametrize(
    ("typed", "keys", "answer"),
    [
        ("", ["enter"], "pocket"),
        ("", ["down", "enter"], "emoji"),
        ("klein 9b", ["down", "enter"], "black-forest-labs/FLUX.2-klein-9B"),
        ("acme/[mine]", ["enter"], "acme/[mine]"),
        ("", ["escape"], None),
    ],
)
async def test_the_picker_gives_a_known_model_or_what_was_typed(workbench, typed, keys, answer):
    async with workbench(size=(80, 24)) as user:
        answers = []
        await user.app.push_screen(ModelPicker(), answers.append)
        await user.sees("built in", "FLUX.2-klein-base-9B", "16 GiB card")
        await user.burst(*typed)
        await user.press(*keys)
        await user.until(lambda: answers)
        assert answers == [answer]
