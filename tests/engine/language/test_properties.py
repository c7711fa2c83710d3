import json
from itertools import pairwise

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from engine.language import Op, Rule, format_rules, parse_phrase, read_phrase

repeatable = settings(derandomize=True, deadline=None, max_examples=300, database=None)

WORDS = ["a", "cat", "猫", " ", " ", "16", "100%", "0.5", "{random_prompt}", "{random prompt}", "👩\u200d🚀"]
SIGNS = [*'=#%~^;:|@+-—−＝：,.>\\""“”«»\'', "++", "--", "//", "\ufe0f\u20e3"]
OPTIONS = [
    ":0",
    ":2",
    ":-0.1",
    ":1,000",
    ":nan",
    ":guidance=2",
    ":mode=gem",
    ":mode=ea",
    ":eta=2",
    ":keep=",
    ":anchor=",
]
NOISE = ["\n", "\r", "\xa0", "\u200b", "\u200d", "\x00", "\ud800"]


def joined(pieces, most):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


sides = joined(WORDS * 5 + SIGNS + NOISE, 3)
sides |= sides.map('"{}"'.format)
near_rules = st.tuples(sides, st.sampled_from([*"=#%~^", "++", "--"]), st.just("") | sides, joined(OPTIONS + WORDS, 2))
texts = st.one_of(
    st.text(st.characters(), max_size=20),
    joined(WORDS + SIGNS + OPTIONS + NOISE, 12),
    st.lists(near_rules.map("".join), min_size=1, max_size=2).map("|".join),
)

prompts = joined(WORDS + SIGNS, 5).map(str.strip).filter(bool)
weights = st.sampled_from([1.0, 2.0]) | st.floats(min_value=0, allow_infinity=False)
erase_options = st.fixed_dictionaries({"mode": st.just("gem")}, optional={"keep": prompts, "anchor": prompts})
rules = st.one_of(
    st.builds(Rule, st.sampled_from([Op.EXAGGERATE, Op.REWARD]), prompts, st.just(""), weights),
    st.builds(Rule, st.just(Op.ERASE), prompts, st.just(""), weights, erase_options),
    st.builds(Rule, st.sampled_from([Op.WRITE, Op.FREEZE]), st.just("") | prompts, prompts, weights),
    st.builds(Rule, st.sampled_from([Op.ORTHOGONAL, Op.PIXEL]), prompts, prompts, weights),
)


@repeatable
@given(texts)
def test_any_text_is_read_and_spans_lie_within_it(text):
    reading = read_phrase(text)
    spans = [(each.start, each.end) for each in (*reading.diagnostics, *reading.tokens)]
    spans += [each.span for each in (*reading.rules, *reading.lines)]
    assert all(0 <= start <= end <= len(text) for start, end in spans)
    assert all(first.end <= second.start for first, second in pairwise(reading.tokens))
    assert reading.ok == bool(reading.rules) == bool(reading.description)
    json.dumps(reading.to_json(), allow_nan=False)


@repeatable
@given(texts)
def test_what_was_read_prints_and_reads_back(text):
    if found := read_phrase(text).rules:
        assert read_phrase(format_rules(found)).rules == found


@repeatable
@given(st.lists(rules, min_size=1, max_size=2))
def test_rules_with_awkward_prompts_print_and_read_back(made):
    assert parse_phrase(format_rules(made)) == made


@repeatable
@given(texts)
def test_fixes_parse(text):
    reading = read_phrase(text)
    messages = [diagnostic.message for diagnostic in reading.diagnostics]
    # A fix is tried on its own rule only, so a stray quote in another faulty rule can still pair up with it.
    assume(len(messages) < 2 or not set(text) & set('"“”«»'))
    for diagnostic in reading.diagnostics:
        assert diagnostic.fix is not None or diagnostic.severity == "error"
        if diagnostic.fix is not None:
            fixed = read_phrase(diagnostic.fix)
            remaining = [each.message for each in fixed.diagnostics]
            assert remaining.count(diagnostic.message) < messages.count(diagnostic.message)
            assert fixed.ok or not reading.ok
