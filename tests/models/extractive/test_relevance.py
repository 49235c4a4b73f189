import pytest

from research.models.extractive.quoting import NO_NEWS, written_answer
from research.models.extractive.relevance import ANSWER_CHARACTERS, assess
from research.models.extractive.searching import news_subject
from research.sources.prompt_blocks import PromptBlock

TIMEOUT = "The default visibility timeout of a message is 30 seconds."
SQS = PromptBlock({"id": "2", "title": "Amazon SQS settings"}, TIMEOUT)
S3 = PromptBlock({"id": "1", "title": "Amazon S3 uploads"}, "A multipart upload has a default part size.")


def item(number, title, text):
    return PromptBlock({"id": str(number), "title": title, "published": "2026-12-01"}, text)


def quoted(question, *sources):
    return [quote.source.attributes["id"] for quote in assess(question, sources).quotes]


def test_a_source_carried_from_another_question_is_not_quoted():
    assessment = assess("What is the default SQS visibility timeout?", [S3, SQS])
    assert (assessment.score, assessment.missing) == (100, ())
    assert written_answer(assessment) == f"### Amazon SQS settings\n\n> {TIMEOUT} [2]"


def test_the_score_falls_with_the_words_that_no_passage_holds():
    assessment = assess("SQS visibility timeout, encryption and pricing", [SQS])
    assert (assessment.score, assessment.missing) == (50, ("encryption", "pricing"))


@pytest.mark.parametrize(
    "question", ["What is the visibility in London?", "Is a default bad for my credit?", "?"]
)
def test_a_word_in_common_is_not_relevance(question):
    assessment = assess(question, [SQS, S3])
    assert (assessment.quotes, assessment.score) == ((), 0)


def test_documents_that_are_not_about_aws_are_quoted_when_they_cover_the_question():
    handbook = PromptBlock({"id": "1", "title": "Handbook"}, "Parental leave lasts 16 weeks.")
    assert quoted("What is our parental leave?", handbook) == ["1"]


def test_a_feed_item_needs_both_the_service_and_the_subject():
    items = [
        item(3, "Amazon SQS extends the visibility timeout", "It can now be a day."),
        item(4, "Amazon SQS comes to a new Region", "Queues are now in Chile."),
        item(5, "Amazon MQ adds a visibility timeout", "Brokers hide messages."),
    ]
    assert quoted("SQS visibility timeout", SQS, *items) == ["2", "3"]
    assert quoted("What's new in SQS?", SQS, *items) == ["3", "4"]
    assert quoted("What's new in AWS this week?", SQS, *items) == ["3", "4", "5"]


def test_documentation_does_not_pass_for_news():
    assert quoted("What's new in SQS?", SQS) == []
    assessment = assess("Any announcements about the SQS visibility timeout?", [SQS])
    assert assessment.score < 70 and written_answer(assessment).startswith(NO_NEWS)


def test_japanese_is_matched_against_english_and_japanese():
    news = item(3, "Amazon SQS が可視性タイムアウトを延長", "可視性タイムアウトを 1 日に設定できます。")
    other = item(4, "Amazon SQS がチリで利用可能に", "新しいリージョンで使えます。")
    assert quoted("SQSの可視性タイムアウトを教えて", SQS, news, other) == ["2", "3"]
    assert quoted("東京の天気は？", SQS, news, other) == []


def test_a_long_page_gives_its_best_passage_within_the_budget():
    filler = " ".join(f"Message number {number} is in the queue." for number in range(5_000))
    page = PromptBlock({"id": "1", "title": "Amazon SQS"}, f"{filler}\n\n{TIMEOUT}")
    answer = written_answer(assess("SQS message visibility timeout", [page]))
    assert TIMEOUT in answer and len(answer) <= ANSWER_CHARACTERS


@pytest.mark.parametrize(
    ("question", "asks"),
    [
        ("Latest on ECS", True),
        ("What did AWS launch this week?", True),
        ("Has anything changed in Lambda recently?", True),
        ("Bedrockの最新情報", True),
        ("Why do my stack updates fail?", False),
        ("How do I pull the latest image?", False),
        ("Why did the instance that I launched recently stop?", False),
        ("Lambdaをアップデートする方法", False),
    ],
)
def test_a_request_for_news_is_told_from_a_question_with_the_same_words(question, asks):
    assert (news_subject(question) is not None) == asks


def test_a_question_about_price_does_not_pass_on_a_passage_with_no_price():
    vague = PromptBlock({"id": "1", "title": "Amazon S3"}, "Tags help you to track cost.")
    priced = PromptBlock({"id": "2", "title": "Amazon S3"}, "Storage costs $0.023 per GB.")
    assert (
        assess("How much does S3 cost?", [vague]).score
        < 70
        <= assess("How much does S3 cost?", [priced]).score
    )


@pytest.mark.parametrize(
    ("question", "title", "text"),
    [
        ("What time does the store close?", "Organizations", "Closes the account, and stores the time."),
        ("How do I pay my electricity bill?", "Geo Routes", "Electric vehicles pay a toll, billed later."),
    ],
)
def test_everyday_words_that_meet_by_chance_in_aws_documentation_are_not_an_answer(question, title, text):
    page = PromptBlock({"id": "1", "title": title, "url": "https://docs.aws.amazon.com/page"}, text)
    assert quoted(question, page) == []
