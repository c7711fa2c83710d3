import pytest

from engine.language import Line, describe_phrase, read_phrase


@pytest.mark.parametrize(
    ("phrase", "sentence"),
    [
        ("red=blue", 'Make "red" draw "blue"'),
        ("=snow:guidance=2", 'Make the empty prompt draw "snow" at guidance 2'),
        ("stripe#stripe", 'Hold "stripe" as it is'),
        ("a#b", 'Pin "a" to what "b" draws now'),
        ("red++", 'Exaggerate "red"'),
        ("red--", 'Erase "red"'),
        ("red--:guidance=0:keep=dot", 'Erase "red", and hold "dot" as it is'),
        ("red--:guidance=1", 'Turn "red" into its opposite at guidance 1'),
        ("red--:guidance=-0.5", 'Scale "red" to 0.5 times its strength'),
        ("a--:mode=gem:anchor=b", 'Erase "a" by moving it towards "b", with a hinge of eta 1'),
        ("{random_prompt}%b", 'Decorrelate "b" from a random prompt'),
        ("cat~dog", 'Swap "cat" for "dog"'),
        ("a^b", 'Make pictures of "a" match those of "b", pixel by pixel'),
        (";a", 'Raise the score of pictures of "a"'),
    ],
)
def test_sentences(phrase, sentence):
    assert describe_phrase(phrase) == sentence


def test_weights_are_shown_unless_default():
    assert describe_phrase("a%b:-0.1|#").splitlines() == [
        'Align "b" with "a" (weight -0.1)',
        "Hold the empty prompt as it is",
    ]


@pytest.mark.parametrize(
    ("phrase", "points_to_guidance"),
    [("a++:2", True), ("a=b:1", True), ("a++:2|#:2", True), ("a~b:0.3", False), ("#:2", False), ("a%b:-1", False)],
)
def test_a_weight_that_changes_nothing_gets_a_remark(phrase, points_to_guidance):
    reading = read_phrase(phrase)
    (remark,) = reading.remarks
    assert "share" in remark
    assert ("guidance" in remark) == points_to_guidance
    assert reading.description.endswith(remark)
    assert not reading.diagnostics


@pytest.mark.parametrize("phrase", ["a++", "a~b", "a++:2|#", "a++:1|#:1", "a++:0"])
def test_other_weights_get_none(phrase):
    assert not read_phrase(phrase).remarks


def test_lines_outlast_a_faulty_neighbour():
    assert read_phrase("a~b:0.3|cat").lines == (Line('Swap "a" for "b"', 0.3, (0, 7)),)


def test_json():
    found = read_phrase("cat=").to_json()
    assert list(found) == ["phrase", "rules", "description", "diagnostics"]
    assert list(found["diagnostics"][0]) == ["severity", "start", "end", "message", "fix"]
