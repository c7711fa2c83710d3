"""A line that edits a list of prompts."""

import re

from workbench.app.widgets import PlainInput

_ITEM = re.compile(r'\s*(?:"(?P<quoted>(?:[^"]|"")*)"\s*|(?P<bare>[^|]*))(?:\||$)')


def split_prompts(line: str) -> list[str]:
    """At each bar, unless a whole prompt is in double quotes; within those, two stand for one."""
    items = (
        each["bare"] if each["quoted"] is None else each["quoted"].replace('""', '"') for each in _ITEM.finditer(line)
    )
    return [prompt.strip() for prompt in items if prompt.strip()]


def spell_prompt(prompt: str) -> str:
    return '"' + prompt.replace('"', '""') + '"' if "|" in prompt or prompt.startswith('"') else prompt


class PromptsInput(PlainInput):
    def __init__(self, id: str, placeholder: str) -> None:
        super().__init__(placeholder=placeholder, compact=True, select_on_focus=False, id=id)
        self._filled: dict[str, list[str]] = {}
        self._originals: dict[str, str] = {}

    @property
    def prompts(self) -> list[str]:
        return self._filled.get(self.value, [self._originals.get(each, each) for each in split_prompts(self.value)])

    def fill(self, prompts: list[str]) -> None:
        self.value = " | ".join(map(spell_prompt, prompts))
        # A line cannot show an empty prompt, nor a line break in one.
        self._filled = {self.value: prompts}
        self._originals = {self.validate_value(prompt).strip(): prompt for prompt in prompts}
