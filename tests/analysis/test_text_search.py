"""A phrase is found however it was retyped or escaped, and never inside another number."""

import json

import pytest
from hypothesis import assume, given

from research.analysis.text_search import LONGEST, Phrase
from tests.support.prose import hostile_text


@pytest.mark.parametrize(
    ("sought", "text"),
    [
        ("waiting room", "A WAITING\n   Room."),
        ('said "no"\nagain', json.dumps(json.dumps('He said "no"\nagain'))),
        ('"price": 64.9', repr({"price": 64.9})),
        ("it's 3-4", "It’s 3–4 days"),
        ("上限は３００件", json.dumps("キューの上限は300件です")),
        ("上限は\n300", "上限は300件"),
        ("ｷｭｰ", "キューです"),
        ("SQS", "これはSQSです"),
        ("café", "CAFE\u0301"),
        ("strasse", "Die Straße"),
        ("takes 300 requests", "takes **300** `requests`"),
        ("1209600", "up to 1,209,600 seconds"),
        ("1,209,600", "1209600"),
        ("64.9", "It costs $64.9."),
        ("64.9", "2024,64.9,100"),
        ("tanaka", r"CORP\tanaka"),
    ],
)
def test_found(sought, text):
    assert Phrase(sought).find(text)


@pytest.mark.parametrize(
    ("sought", "text"),
    [
        *(("64.9", text) for text in ("649", "164.95", "164.9", "64.95", "64 9", "64. 9", "1.64.9", "64,9")),
        *(("300", text) for text in ("3000", "1,300", "300,000", "0.300", "300.5")),
        ("1 2", "12"),
        ("-5", "5"),
        ("approved", "unapproved"),
        ("a.c", "abc"),
    ],
)
def test_not_found(sought, text):
    assert not Phrase(sought).find(text)


@given(hostile_text)
def test_any_text_is_found_in_itself(text):
    assume(any(character.isalnum() for character in text) and "\\" not in text)
    assert Phrase(text[:LONGEST]).find(f"Before: {text[:LONGEST]} (after)")
