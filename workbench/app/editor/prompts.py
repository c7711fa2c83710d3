"""A line that edits a list of prompts."""

from workbench.app.widgets import PlainInput


class PromptsInput(PlainInput):
    def __init__(self, id: str, placeholder: str) -> None:
        super().__init__(placeholder=placeholder, compact=True, select_on_focus=False, id=id)
        self._filled: dict[str, list[str]] = {}

    @property
    def prompts(self) -> list[str]:
        return self._filled.get(self.value, [prompt.strip() for prompt in self.value.split("|") if prompt.strip()])

    def fill(self, prompts: list[str]) -> None:
        self.value = " | ".join(prompts)
        # Until the line is edited it stands for the recipe's own list, whose prompts may hold a bar.
        self._filled = {self.value: prompts}
