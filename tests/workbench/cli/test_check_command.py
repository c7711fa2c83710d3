import json
import subprocess
import sys

import pytest


def check(*arguments):
    return subprocess.run([sys.executable, "-m", "workbench", "check", *arguments], capture_output=True, text=True)


def test_json_has_a_line_for_each_phrase_a_faulty_one_too():
    done = check("red=blue", "cat", "cat--|cat#cat", "--json")
    good, faulty, fighting = map(json.loads, done.stdout.splitlines())
    assert done.returncode == 2
    keys = [
        "phrase",
        "rules",
        "description",
        "diagnostics",
        "field",
        "verdict",
        "notes",
        "suggestions",
        "points",
        "checked",
        "affected",
        "seconds",
    ]
    assert list(good) == list(faulty) == keys
    assert good["points"]["red"] == {"frozen": [1.0, 0.0], "trained": [-1.167, 0.0], "moved": 2.167}
    assert (faulty["verdict"], faulty["diagnostics"][0]["severity"]) == (None, "error")
    assert fighting["suggestions"][0]["phrase"] == "cat--"


def test_it_prints_the_plot_the_verdict_and_the_suggestions_and_arguments_override_the_recipe(tmp_path):
    (tmp_path / "r.toml").write_text('phrase = "red--"\nwatch = ["[b]lion[/]"]\n')
    done = check("cat--|cat#cat", "--recipe", str(tmp_path / "r.toml"))
    assert done.returncode == 0
    for expected in ("□", "words", "conflict", "[b]lion[/]", "try cat--"):
        assert expected in done.stdout


@pytest.mark.parametrize("arguments", [(), ("--recipe", "missing.toml"), ("red--", "--field", "cloud")])
def test_bad_input_gets_one_line(arguments):
    done = check(*arguments)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)


def test_many_recipes_are_checked_and_a_verdict_can_fail_the_command(phrasebench, tmp_path):
    for name, phrase in {"good": "red=blue", "fight": "red--|red#red"}.items():
        (tmp_path / f"{name}.toml").write_text(f'phrase = "{phrase}"')
    (tmp_path / "typo.toml").write_text('phrse = "red++"')

    assert phrasebench("check", "good.toml", "fight.toml").status == 0
    assert phrasebench("check", "good.toml", "--fail-on", "needs help").status == 0
    assert phrasebench("check", "--recipe", "good.toml", "fight.toml", "--fail-on", "needs-help").status == 1
    assert phrasebench("check", "fight.toml", "--fail-on", "no-op").status == 0
    assert "takes one of" in phrasebench("check", "good.toml", "--fail-on", "wrong").err

    outcome = phrasebench("check", "typo.toml", "good.toml", "--json")
    typo, good = map(json.loads, outcome.out.splitlines())
    assert outcome.status == 2
    assert "did you mean phrase?" in typo["error"]
    assert (good["recipe"], good["verdict"]) == ("good.toml", "right")
