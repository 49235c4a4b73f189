from research.text.stems import stem, stems


def test_the_forms_of_a_word_share_a_stem():
    assert len(set(stems("Retry retries retried"))) == 1
    assert stem("policy") == stem("policies")


def test_words_that_only_begin_alike_stay_apart():
    assert len(set(stems("internal internet interval"))) == 3


def test_what_is_no_english_word_is_left_alone():
    assert stems("ec2s données 保持") == ("ec2s", "données", "保持")
