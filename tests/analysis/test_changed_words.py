"""The changed words of two texts."""

import random

import pytest
from hypothesis import given

from research.analysis.changed_words import WordComparer
from tests.support.prose import hostile_text


def changed(old, new):
    spans = WordComparer().compare(old, new)
    assert ("".join(span.old for span in spans), "".join(span.new for span in spans)) == (old, new)
    return [(span.old.strip(), span.new.strip()) for span in spans if span.changed]


def test_only_the_words_that_changed_are_marked():
    assert changed("It costs 64.9 yen. Be brief.", "It costs 64.5 yen. Be very brief.") == [
        ("64.9", "64.5"),
        ("", "very"),
    ]
    assert changed("キューの上限は300件です。短く答えて。", "キューの下限は300件です。短く答えて。") == [
        ("上限", "下限")
    ]


@given(hostile_text, hostile_text, hostile_text)
def test_the_spans_hold_both_texts(shared, old, new):
    changed(old + shared, shared + new)


def test_one_word_is_found_in_a_megabyte():
    old = "".join(f"Row {number} is in stock. " for number in range(50_000))
    assert changed(old, old.replace("Row 31416 is in", "Row 31416 is out of")) == [("in", "out of")]


@pytest.mark.parametrize("words", [2, 150, 10_000])
@pytest.mark.parametrize("separator", [" ", "\n"])
def test_huge_texts_with_little_in_common_are_compared_to_their_end(words, separator):
    """With no limit on its steps, difflib would take minutes over these."""
    choose = random.Random(0).randrange
    old, new = (separator.join(f"w{choose(words)}" for _ in range(30_000)) for _ in range(2))
    assert changed(old, new)
