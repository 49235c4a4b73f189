"""Of a pasted text, a rule's search holds only the words that the built-in reference knows."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from research.answers.search_words import SearchWords, is_typed


def kept(text, *earlier):
    return SearchWords([f"{text}\nThanks", *earlier]).kept(text)


@pytest.mark.parametrize(
    "private",
    [
        *("Kim Example", "Mark", "Jane Doe", "Will Page", "Grant", "Bill", "Bob", "Kendra Jones", "José"),
        *("KIM EXAMPLE", "ACME", "alice", "jane", "greene", "Acme Corp", "AcmePayroll", "山田商事", "김민수"),
        *("db01.prod.internal", "customer-data-backup", "payments_role", "/home/user/data", "i-0a1b2c3d"),
        *("10.0.0.7", "48213", "4821", "2026-03-14", "$1,700", "https://data.s3.amazonaws.com/key?a=b,user"),
    ],
)
def test_a_name_a_host_or_a_number_is_left_out_even_if_it_is_made_of_words(private):
    assert kept(f"{private} says that the IAM role times out for {private} in Lambda and S3.") == (
        "says that the IAM role times out for in Lambda and S3."
    )


@pytest.mark.parametrize(
    "text",
    [
        "Does Lambda have Python 3.12 in eu-central-2 with Provisioned Concurrency for 900 seconds?",
        "Does S3 Object Lock need s3:PutObjectRetention for put-object?",
        "Is gp3 on t3.micro in EC2 slower behind Route 53 or an Application Load Balancer?",
        "What is S3 Versioning for?",
        "Why does my SQS FIFO queue give QueueDeletedRecently?",
    ],
)
def test_the_words_of_the_trade_are_kept(text):
    assert kept(text) == text


def test_a_japanese_mail_gives_the_english_of_the_words_that_are_known():
    mail = "株式会社山田の高橋です。佐藤さんがdb01.acme.internalから接続すると、Lambdaがタイムアウトします。"
    assert kept(mail).replace(".", "").split() == ["connect", "Lambda", "timeout"]


def test_a_rewording_cannot_send_a_name_in_pieces():
    words = SearchWords(["Hi,\nWhy is the S3 bucket customer-data-backup slow? It holds data."])
    assert words.kept("S3 bucket customer data backup slow") == "S3 bucket data slow"


def test_a_service_that_is_only_in_a_name_may_still_be_searched_for():
    words = SearchWords(["Hi,\nWhy does orders-lambda-prod time out?"])
    assert words.kept("Lambda timeout") == "Lambda timeout"


def test_with_no_subject_left_there_is_no_phrase():
    assert kept("Is Kim at Acme?") == ""


@pytest.mark.parametrize("question", ["What is Kiro?", "Who runs Project Falcon", "Kiroとは何ですか？"])
def test_a_typed_question_is_the_users_own_search(question):
    assert SearchWords([question]).kept(question) == question


@pytest.mark.parametrize(
    "text",
    [
        "Kim here. Why is Lambda slow?",
        "This is Kim at Acme Inc. Why is Lambda slow?",
        "Hi Bob, why is Lambda slow for Kim?",
        "why is lambda slow\nkim",
        "Why is Lambda slow for Kim at 10.0.0.7?",
        "Why can Kim not open https://acme.example/a?",
        "高橋です。Lambdaが遅いのはなぜですか",
        "高橋です。1回の実行は何分までですか",
        "Why is Lambda slow " + "and slow " * 40,
    ],
)
def test_anything_more_counts_as_pasted(text):
    assert not is_typed(text)


def test_a_follow_up_keeps_its_own_words_but_not_those_of_the_mail():
    words = SearchWords(["And with Kiro?", "Hi,\nWhy is Lambda slow for Kim?"])
    assert (
        words.kept("Why is Lambda slow for Kim? And with Kiro?") == "Why is Lambda slow for? And with Kiro?"
    )


@settings(max_examples=60)
@given(st.text(max_size=6), st.text(max_size=6), st.sampled_from(["Zorblat", "zorblat", "ZORBLAT"]))
def test_an_unknown_word_never_passes_whatever_is_around_it(before, after, word):
    assert "zorblat" not in kept(f"Why is Lambda slow {before}{word}{after} now?").lower()
