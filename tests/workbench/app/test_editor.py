from engine.preview.check import Preview
from engine.recipe import Recipe


async def test_it_opens_on_a_hint_and_typing_gives_a_verdict(workbench):
    async with workbench() as user:
        await user.sees("Try red=blue", "F1 explains all", "No jobs yet", "^r Train")
        assert "✘" not in user.screen
        await user.press(*"red=blue")
        await user.sees(
            '1 Make "red" draw "blue"', "✔ right", "Field · fixture (auto) · ", "□", "leak 0.00", "hold 1.00"
        )


async def test_tokens_are_coloured_and_faults_underlined_on_any_line(workbench):
    async with workbench("red++\nred=blue:0.5|dog") as user:
        line = user.app.editor.phrase.get_line(1)
        styles = {line.plain[span.start : span.end]: span.style for span in line.spans}
        assert styles["="].color != styles["0.5"].color
        assert [text for text, style in styles.items() if style.underline] == ["dog"]
        await user.sees("✘ This rule has no operator")


async def test_a_fix_is_offered_taken_and_undone(workbench):
    async with workbench("red=") as user:
        await user.sees("▲", "Fix (Ctrl+G): =red")
        await user.press("ctrl+g")
        assert user.app.editor.phrase.text == "=red"
        await user.press("ctrl+z")
        assert user.app.editor.phrase.text == "red="


async def test_tab_leads_to_the_watched_prompts_which_are_plotted(workbench):
    async with workbench("red=blue") as user:
        await user.sees("✔ right")
        await user.press("tab")
        await user.paste("dot | stripe")
        await user.sees("watch dot | stripe")
        await user.until(lambda: all(word in str(user.app.field.picture.content) for word in ("dot", "stripe")))
        assert user.app.editor.phrase.text == "red=blue"


async def test_the_order_of_tab_does_not_wait_for_the_layout(workbench):
    def stops():
        return [widget.id for widget in user.app.screen.focus_chain[1:5]]

    report = Preview(Recipe(phrase="red=blue")).verdict()
    async with workbench("red") as user:
        await user.pilot.pause()
        user.app.field.table.show_report(report)  # it has no place on the screen yet
        assert stops() == ["watch", "follow", "notes", "progress"]
        user.app.screen._refresh_layout()  # now it has, but the description has not heard that it shrank
        assert stops() == ["watch", "follow", "notes", "progress"]


async def test_users_text_stays_text(workbench):
    async with workbench() as user:
        await user.paste("[red]café[/]++|猫=犬")
        await user.sees('Exaggerate "[red]café[/]"', 'Make "猫" draw "犬"', "Field · words")
        await user.paste("\x1b[31m")
        await user.sees("�[31m", "U+001B")
        await user.fill("#watch", "\x1b[31mlion")
        await user.fill("#notes", "\x1b[31m[/]")
        await user.sees("lion", "[/]")
        assert "\x1b" not in user.screen


async def test_five_hundred_rules_are_described_and_judged(workbench):
    async with workbench() as user:
        await user.paste("\n".join(["red=blue"] * 499 + ["dot#dot"]))
        await user.sees("  1 Make", "Field · fixture")
        await user.press("tab", "end")
        await user.sees('500 Hold "dot"')


async def test_help_and_palette_have_the_commands(workbench):
    async with workbench() as user:
        await user.press("f1")
        await user.sees("red~blue", "Ctrl+G        Take the fix")
        await user.press("left", "left")
        await user.sees("Ctrl+S        Save the recipe")
        await user.press("escape", "ctrl+p", *"open")
        await user.no_longer_sees("Start a job")
        await user.sees("Open a recipe")
        await user.press("enter")
        await user.sees("type a path")
