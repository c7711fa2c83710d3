"""Words that the model does not know, prompts that follow the edit, and what a run did to others."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.recipe import Recipe, load_recipe
from engine.runs.events import append_event
from tests.workbench.app.test_jobs import end
from workbench.app.editor.prompts import spell_prompt, split_prompts


@pytest.mark.parametrize("size", [(80, 24), (120, 36)])
async def test_one_key_switches_to_a_model_that_knows_the_words_and_loads_nothing(workbench, size, home):
    async with workbench(size=size) as user:
        await user.press(*"cat=dog | #")
        await user.sees("▲ needs help", "Ctrl+N use emoji")
        await user.press("ctrl+n")
        await user.sees("✔ right")
        await user.no_longer_sees("does not know")
        recipe = user.app.session.recipe()
        assert (recipe.phrase, recipe.model.id) == ("cat=dog | #", "emoji")
        assert not user.app.field._shown.unmeasured
    assert not (home / "cache/models").exists()


async def test_follow_is_plotted_autosaved_saved_and_opened(workbench, folder):
    async with workbench(None) as user:
        await user.paste("red=blue")
        await user.press("tab", "tab", *"red dot|dot")
        await user.sees("follow red dot|dot")
        await user.until(lambda: user.app.field._shown and "dot" in user.app.field._shown.report.points)
        await user.press("f2", "ctrl+z", "ctrl+y", "ctrl+q")
    async with workbench(None) as user:
        await user.sees("Restored", "follow red dot | dot")
        await user.press("ctrl+s")
        await user.sees("Save the recipe as")
        await user.press("enter")
        await user.until(lambda: user.app.session.path)
    (path,) = folder.glob("sessions/*.toml")
    async with workbench(load_recipe(path), path) as user:
        await user.sees("follow red dot | dot")
        assert (user.app.session.recipe().follow, user.app.session.state) == (["red dot", "dot"], "")


async def test_a_prompt_in_both_lists_opens_and_is_named(workbench):
    async with workbench(Recipe(phrase="red--", watch=["dot"], follow=["dot"])) as user:
        await user.sees("? cannot judge", '"dot" is in both')
        await user.press("ctrl+r")
        await user.sees("Cannot train")


async def test_a_phrase_is_pinned_though_an_axis_follows(workbench):
    async with workbench(Recipe(phrase="cat--", follow=["kitten"]).changed(model="emoji")) as user:
        await user.sees("y ↑ kitten")
        await user.press("f9")
        await user.sees("◇ pinned")


async def test_a_job_shows_its_indexing_and_what_it_affected(workbench, staged_job):
    job, lock = staged_job("red--")
    append_event(job.folder / "events.jsonl", {"event": "phase", "phase": "indexing", "prompts": 2000, "total": 8000})
    async with workbench() as user:
        await user.sees("indexing", "25%", "2,000 of 8,000 prompts")
        affected = [{"prompt": "[b]a dog", "moved": 3.3, "kind": "damaged"}]
        end(job, lock, state="done", verdict="needs help", checked=8012, affected=affected)
        await user.sees("checked 8,012 prompts", 'damaged: "[b]a dog" 3.30')


async def test_editing_a_list_leaves_its_other_prompts_whole(workbench):
    watch = ["a|b", '"quoted" text', "two\nlines"]
    async with workbench(Recipe(phrase="red--", watch=watch)) as user:
        await user.press("tab", "end", *"|dot")
        assert user.app.session.recipe().watch == [*watch, "dot"]


@given(st.lists(st.text('a |"').map(str.strip).filter(bool)))
def test_any_prompts_read_back_from_their_line(prompts):
    assert split_prompts(" | ".join(map(spell_prompt, prompts))) == prompts
