"""The instant verdict: chooses a field, tries the phrase on it, and then tries suggestions.

Its modules are imported by their paths: `check` and `atlas` need torch, which the screen must not wait for.
"""

FIELDS = ("auto", "fixture", "words", "measured")
