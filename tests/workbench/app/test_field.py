import threading

from engine.preview.check import Preview
from engine.recipe import Recipe


async def test_a_half_typed_phrase_dims_the_last_plot(workbench):
    async with workbench("red=blue") as user:
        await user.sees("✔ right")
        await user.paste("|dot")
        await user.sees("no operator", "✔ right", "◀")
        assert user.app.field.picture.styles.text_opacity < 1
        await user.paste("++")
        await user.sees("`dot++` reached")
        assert user.app.field.picture.styles.text_opacity == 1


async def test_any_word_gets_a_verdict_and_a_key_switches_the_field(workbench):
    async with workbench("red=blue") as user:
        await user.sees("◀")
        await user.press("s")
        await user.sees("Field · words (auto)", "Knows only the words", "x → red  y ↑ blues")
        await user.press("ctrl+l")
        await user.sees("Field · fixture · ", "? cannot judge", 'does not know "blues"')
        assert "□" not in user.screen
        await user.press("ctrl+l")
        await user.sees("Field · words · ", "□")
        await user.press("ctrl+u")
        await user.sees("As you type")
        assert "reached" not in user.screen


async def test_only_the_latest_edit_is_trained(workbench, monkeypatch):
    verdict, trained, gate = Preview.verdict, [], threading.Event()

    def slow_verdict(preview):
        trained.append(preview.recipe.phrase)
        gate.wait(60)
        return verdict(preview)

    async with workbench("red=blue") as user:
        await user.sees("✔ right")
        monkeypatch.setattr(Preview, "verdict", slow_verdict)
        await user.paste("|#")
        await user.sees("· training…")
        await user.press(*"|dot++")
        gate.set()
        await user.sees("`dot++` reached")
        assert trained == ["red=blue|#", "red=blue|#|dot++"]


async def test_a_fault_in_the_field_is_shown_and_survived(workbench, monkeypatch):
    def broken(preview):
        raise ZeroDivisionError("[/]oops")

    verdict = Preview.verdict
    monkeypatch.setattr(Preview, "verdict", broken)
    async with workbench("red=blue") as user:
        await user.sees("ZeroDivisionError: [/]oops")
        monkeypatch.setattr(Preview, "verdict", verdict)
        await user.paste("|#")
        await user.sees("✔ right")
        assert "oops" not in user.screen


async def test_a_small_screen_has_tabs_and_keeps_the_verdict_in_view(workbench):
    async with workbench("red=blue") as user:
        await user.sees("✔ right", "No jobs yet")
        assert "F3 Jobs" not in user.screen
        await user.pilot.resize_terminal(80, 24)
        await user.sees("F3 Jobs", "✔ right", "x → colour", "^l Field")
        assert "No jobs yet" not in user.screen
        await user.press("f3")
        await user.sees("No jobs yet", "Stop", "device")
        await user.pilot.click("#phrase")
        await user.paste("|cat++")
        await user.sees("Field · words", 'the pocket model does not know "cat"')


async def test_the_axes_hold_while_a_concept_is_retyped_or_a_rule_put_first(workbench):
    async with workbench(Recipe(phrase="cat--", watch=["a lion"])) as user:
        await user.sees("x → cat  y ↑ a lion")
        await user.paste("|dog++")
        await user.sees("x → cat  y ↑ dog")
        await user.press("home", "s")
        await user.sees("x → scat  y ↑ dog")
        await user.press("home")
        await user.paste("owl++|")
        await user.until(lambda: user.screen.count("owl++") > 1)  # the table has it too
        assert "x → scat  y ↑ dog" in user.screen


async def test_a_phrase_that_needs_pictures_is_offered_a_run(workbench):
    async with workbench("red^blue") as user:
        await user.sees("cannot judge", "Only a real run can judge this.", "No jobs yet")
        assert "PanelArea" not in user.screen


async def test_the_table_or_the_cursor_lights_an_arrow_and_a_key_shows_the_traces(workbench):
    def is_lit(prompt):
        plot = user.app.field.picture.content
        return any(plot.plain[span.start : span.end] == prompt and "bold" in span.style for span in plot.spans)

    async with workbench("red--|stripe++") as user:
        await user.sees("reached", "moved", "━━━")
        await user.press("tab", "tab", "tab", "tab", "down")
        await user.until(lambda: is_lit("red") and not is_lit("stripe"))
        await user.press("escape")
        await user.until(lambda: not is_lit("red"))
        await user.press("f2", "left")
        await user.until(lambda: is_lit("stripe"))
        await user.press("end", *":2")
        await user.until(lambda: "`stripe++:2`" in user.screen and not is_lit("stripe"))
        await user.press("f5")
        await user.sees("─ step ", "probes, step by step")
        await user.press("f5")
        await user.sees("x → colour")


async def test_a_key_maximises_the_field_then_the_phrase_or_the_jobs(workbench):
    def panes():
        return [name for name in ("Phrase", "Field", "Jobs") if f"─ {name} " in user.screen]

    async with workbench("red=blue") as user:
        await user.sees("✔ right")
        await user.burst("f10", *"|#")
        await user.until(lambda: panes() == ["Phrase", "Field"] and user.app.field.size.width > 110)
        await user.sees("red=blue|#")
        for keys, left in ((["f10"], ["Phrase"]), (["f3"], ["Phrase", "Field", "Jobs"]), (["f10"], ["Jobs"])):
            await user.burst(*keys)
            await user.until(lambda left=left: panes() == left)
        await user.burst("f1")
        await user.sees("A job trains a real LoRA")


async def test_a_second_edit_gets_an_axis_once_the_typing_stops(workbench):
    async with workbench("cat=dog") as user:
        await user.sees("x → cat  y ↑ dog")
        await user.paste("|sun=moon")
        await user.sees("x → cat  y ↑ sun")
