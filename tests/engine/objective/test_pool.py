import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.errors import InputError
from engine.objective.pool import load_pool

PROMPTS = ["a café, at dusk", 'a "red" barn']


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pools")

    def read(name, content):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_pool(folder / name)

    return read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("pool.txt", '\ufeffa café, at dusk\r\n\r\n  a "red" barn  \r\n \r\n'),
        ("pool.json", json.dumps(PROMPTS, indent=1)),
        ("pool.txt", json.dumps({"prompts": PROMPTS})),
        ("pool.jsonl", "\n".join(json.dumps({"id": 1, "Prompt": each}) for each in PROMPTS)),
        ("pool.csv", '"a café, at dusk"\r\n"a ""red"" barn"\r\n'),
        ("pool.csv", 'prompt\n"a café, at dusk"\na "red" barn'),
        ("pool.txt", 'id,prompt\n1,"a café, at dusk"\n2,a "red" barn'),
        ("pool.CSV", 'My prompts;\n;\nNo.;Prompt\n1;a café, at dusk\n;\n2;"a ""red""\nbarn"'),
        ("pool.csv", 'prompt|note\na café, at dusk|text, x\na "red" barn|'),
        ("pool.csv", 'id, prompt\n1, "a café, at dusk"\n2, a "red" barn'),
        ("pool.tsv", 'caption\tseed\na café, at dusk\t1\na "red" barn\t2'),
    ],
)
def test_a_pool_is_read_as_people_save_it(read, name, content):
    assert read(name, content) == PROMPTS


@pytest.mark.parametrize(
    "first", ["[cat] on a mat", "{red|blue} car", "text, watermark", "text,blurry", '"hello" sign']
)
def test_lines_that_only_look_like_a_format_are_prompts(read, first):
    assert read("pool.txt", f"{first}\na|b = {{}}") == [first, "a|b = {}"]


@given(st.lists(st.text('ab ,;"\t[{é', min_size=1).map(str.strip).filter(bool), min_size=1), st.sampled_from(",;\t"))
def test_any_prompts_come_back_from_a_table_and_from_json(read, prompts, delimiter):
    csv.writer(table := io.StringIO(), delimiter=delimiter).writerows([("n", "prompt"), *enumerate(prompts)])
    assert read("pool.csv", table.getvalue()) == read("pool.json", json.dumps(prompts)) == prompts


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("pool.txt", "\r\n \n", "empty"),
        *(("pool.txt", "a café".encode(code), "save it as UTF-8") for code in ("cp1252", "utf-16")),
        *(("pool.txt", "a cat".encode(code), "save it as UTF-8") for code in ("utf-16-le", "utf-16-be")),
        ("pool.json", '["a cat",\n]', "line 2"),
        ("pool.json", '[{"name": "a cat"}]', "list of strings"),
        ("pool.csv", "1,a cat\n2,a dog", "none of its columns"),
        ("pool.csv", "id,prompt\n1,a cat, asleep", "line 2 has more cells"),
        ("pool.csv", "prompt,seed\na cat, asleep", "line 2 has more cells"),
        ("pool.csv", "prompt\na cat, asleep", "line 2 has more cells"),
        ("pool.csv", 'id,prompt\n1,"a cat\n2,a dog', "quote out of place"),
        ("pool.tsv", 'id\tprompt\n1\t"STOP" sign', "line 2 has a quote"),
        ("pool.csv", "id\n1\n2", "none of its columns"),
        ("pool.txt", '["a cat",]', "line 1"),
        ("pool.jsonl", '"a"\n"b"\nc', "line 3"),
        ("pool.json", '["half \\ud83d"]', "UTF-8"),
        ("pool.yaml", "- a cat", "only lines, CSV and JSON"),
    ],
)
def test_an_unusable_pool_is_refused_with_its_cause(read, name, content, cause):
    with pytest.raises(InputError, match=rf"(?=.*pool\.).*{cause}"):
        read(name, content)


def test_the_built_in_pool_is_varied_and_a_missing_one_is_named(tmp_path):
    assert len(set(load_pool())) > 200
    with pytest.raises(InputError, match=r"cannot read the prompt pool .*none\.txt"):
        load_pool(tmp_path / "none.txt")
