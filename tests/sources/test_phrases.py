from research.sources.phrases import PhraseList

PHRASES = PhraseList(["new", "new features", "a.b", "最新"])


def test_english_matches_whole_words_in_any_case_and_japanese_anywhere():
    assert all(map(PHRASES.found_in, ["What's NEW?", "SQSのnewは", "SQSの最新情報"]))
    assert not any(map(PHRASES.found_in, ["renew it", "newer", "axb", ""]))


def test_a_text_opens_with_a_phrase_after_punctuation_only():
    assert PHRASES.opens('> "New" things') and not PHRASES.opens("Anything new?")


def test_the_longest_phrase_is_removed():
    assert PHRASES.removed_from("SQS new features").split() == ["SQS"]
