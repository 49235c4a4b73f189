import pytest

from research.text.word_lists import ends_with, phrase_pattern, starts_with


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
