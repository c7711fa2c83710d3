"""What each page says, above its keys. A part is a paragraph, or a table. {fix} stands for the key of that command."""

PAGES: dict[str, tuple[str | dict[str, str], ...]] = {
    "Phrase": (
        {
            "red++": 'Exaggerate "red"; the LoRA is a slider',
            "red--": 'Erase "red"',
            "red=blue": 'Make "red" draw "blue"; =blue writes into the empty prompt',
            "dot#dot": 'Hold "dot" as it is; a bare # holds the empty prompt',
            "red%dot": 'Make "dot" unlike "red"; a negative weight aligns them',
            "red~blue": 'Swap "red" for "blue": short for ++, = and % together',
            "red^blue": 'Match pictures of "red" to those of "blue", pixel by pixel',
            ";red": 'Raise a scorer\'s score for pictures of "red"',
            "red--|#": "A bar, or a new line, separates rules",
            "red--:0.5": "A colon starts the options: a weight, guidance=, mode=, keep=",
            "//red--": "A muted rule stays in the recipe, and does nothing",
            '"C#"++': "Double quotes make text of any sign",
        },
    ),
    "Field": (
        "Each edit retrains a field, a tiny stand-in for the model. An arrow leads from a prompt's frozen place ○ to "
        "its trained place □. ◉ stayed, ◇ is where the pinned phrase led, and ∅ is the empty prompt.",
        {
            "✔ right": "Every rule reached its target, and nothing else moved much",
            "▲ needs help": "A rule missed, a watched or held prompt moved over 0.5, or the model lacks a word",
            "✘ conflict": "A rule misses a target that it reaches alone",
            "≡ no-op": "Nothing moved",
        },
        {
            "fixture": "A linear toy that knows red, blue, stripe and dot",
            "words": "A forecast from the words alone",
            "measured": "A forecast from the model, which it loads to measure",
            "auto": "The best of these that needs no large model loaded",
        },
    ),
    "Jobs": (
        "A job trains a real LoRA for the recipe on the screen. It is a process of its own, and outlives the "
        "workbench and its terminal.",
        {
            "model": "pocket (ten words), emoji (English), a diffusers folder, or a hub id",
            "out": "The folder that the run is written to",
            "steps": "An exact number; when blank, the run stops once it is done",
            "start": "An earlier LoRA's file, to build on",
        },
        "The letters below work once {jobs} has gone to the list. A sweep's jobs are listed best first.",
    ),
    "Recipe": (
        "A recipe is a TOML file: the phrase, the prompts that should stay (watch) or change too (follow), the notes, "
        "the model and its settings. Saving keeps your comments, and what the screen does not edit.",
        "Every edit is also saved aside at once. Unsaved work comes back at the next start, even after a kill or a "
        "lost connection, and {open} lists all of it.",
    ),
    "App": ('To change a key, add a line like train = "f11" under [keys] in {config}. The names are in brackets.',),
}
