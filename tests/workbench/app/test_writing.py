from engine import check
from engine.recipe import Recipe, as_recipe, load_recipe


async def test_letters_do_not_overtake_a_change_of_box(workbench):
    async with workbench("red--") as user:
        await user.burst("tab", *"dot", "shift+tab", *"|#")
        await user.sees("│  red--|#", "watch dot ")


async def test_keys_that_come_in_a_burst_act_in_order(workbench):
    async with workbench() as user:
        await user.burst(*"rex", "backspace", *"d++", "alt+up", *"|dot~red", "ctrl+right_square_bracket", *"|#")
        await user.until(lambda: user.app.editor.phrase.text.endswith("#"))
        assert user.app.editor.phrase.text == "red++:guidance=3.1|red++:0.2|dot=red:0.4|red%dot:-0.1|#"


async def test_a_completion_is_shown_taken_turned_and_dropped(workbench):
    async with workbench(Recipe(phrase="cat--|", watch=["a lion"])) as user:
        await user.pilot.pause()
        await user.burst(*"a l")
        await user.sees("cat--|a lion", "→ a lion")
        await user.burst("escape", "right")
        await user.no_longer_sees("→ a lion")
        await user.burst("i", "right", *["ctrl+@"] * 4)
        await user.sees("→ # hold")
        await user.burst("right", "right", *":", "backspace", "left", "right")
        await user.sees('Hold "a lion"')
        assert user.app.editor.phrase.text == "cat--|a lion#a lion"


async def test_the_field_follows_a_nudge_and_a_muted_rule_is_saved_but_left_out(workbench, folder):
    async with workbench("red++:guidance=2\r\ndot--", folder / "mine.toml") as user:
        await user.burst("ctrl+underscore", "up", "alt+shift+up", "ctrl+s")
        await user.sees("`red++:guidance=3` reached", "muted", "Saved")
        await user.burst("ctrl+z")
        await user.sees("`red++:guidance=2` reached")
    saved = load_recipe(folder / "mine.toml")
    assert saved.phrase == "red++:guidance=3.0\r\n//dot--"
    assert check(saved).points == check("red++").points


async def test_an_edit_picked_in_plain_words_replaces_the_example_and_then_adds_to_the_phrase(workbench):
    async with workbench(None) as user:
        for search, answers in (("keep neigh", [*"C#", "enter", *"fox"]), ("slider", [])):
            await user.burst("ctrl+f")
            await user.sees("Type to search")
            await user.burst(*search, "enter")
            await user.no_longer_sees("Find an edit ─")
            await user.until(lambda: user.app.focused and user.app.focused.selected_text == "red")
            await user.burst(*answers, "enter")
            await user.no_longer_sees("Esc cancels")
        await user.sees('Exaggerate "red"')
        assert user.app.editor.phrase.text == '"C#"-- | fox#fox | red++'


async def test_the_history_has_verdicts_outlives_the_app_and_pins_a_phrase_behind_the_next(workbench):
    async with workbench(as_recipe("cat--|cat#cat", model="emoji")) as user:
        await user.sees("✘ conflict")
        await user.burst("f7")
        await user.paste("cat=dog")
        await user.sees("✔ right")
        await user.burst("f8")
        await user.sees("Enter takes it")
    async with workbench(as_recipe("cat++", model="emoji")) as user:
        await user.sees("✔ right")
        await user.burst("f8")
        await user.sees("cat=dog", "✘ conflict")
        await user.burst(*"dog")
        await user.no_longer_sees("✘ conflict")
        await user.burst("f9")
        await user.sees("◇ cat=dog  ✔ right", "◇ pinned")
        assert "◇" in user.app.field.picture.content.plain
        await user.burst("f7")
        await user.paste("red--")
        await user.sees("◇ cat=dog  not on this field")
        await user.burst("f9", "f8")
        await user.sees("Enter takes it")
        await user.burst(*"#", "enter")
        await user.until(lambda: user.app.editor.phrase.text == "cat--|cat#cat")
        assert "◇" not in user.screen
