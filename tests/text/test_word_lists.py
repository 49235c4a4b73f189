import pytest

from research.text.word_lists import (
    ends_with,
    has_phrase,
    opens_with,
    phrase_pattern,
    starts_with,
    without_phrases,
)


@pytest.mark.parametrize(
    ("phrase", "found_in", "not_in"),
    [
        ("hand {|it }off", "I HAND IT OFF.", "Shorthand off"),
        ("no * errors", "There are no typing errors", "no more typing errors"),
        ("I've", "I’ve done it", "Ive"),
        ("^ok$", "**OK**\nGo on", "ok then"),
        ("score: #", "**Score**： 90", "score: high"),
        ("該当…ません", "SQSに該当する記事はありません", "該当します"),
        ("e.g.", "e.g. this", "eggs"),
    ],
)
def test_a_listed_phrase_is_found_as_its_signs_say(phrase, found_in, not_in):
    assert phrase_pattern([phrase]).search(found_in)
    assert not phrase_pattern([phrase]).search(not_in)


def test_a_word_at_an_end_of_a_text_must_be_whole():
    assert starts_with("See [1]", ["see"]) and not starts_with("Seeds", ["see"])
    assert ends_with("It is over", ["over"]) and not ends_with("A failover", ["over"])
    assert ends_with("SQSは約", ["約"])


PHRASES = ["new", "new features", "a.b", "最新", "how much … cost"]


def test_english_is_found_as_whole_words_in_any_case_and_japanese_anywhere():
    found = ["What's NEW?", "SQSのnewは", "SQSの最新情報", "How much will it cost?"]
    others = ["renew it", "newer", "NEW_IMAGE", "axb", "", "How much? No cost.", "The cost is how much"]

    assert [text for text in found + others if has_phrase(text, PHRASES)] == found


def test_a_text_opens_with_a_phrase_after_punctuation_only():
    assert opens_with('> "New" things', PHRASES) and not opens_with("Anything new?", PHRASES)


def test_the_longest_phrase_is_removed():
    assert without_phrases("İ SQS New features", PHRASES).split() == ["İ", "SQS"]
