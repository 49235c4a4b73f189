"""From sources to a score, an answer and gaps."""

from datetime import date

import pytest

from research.answers.extractive.messages import Report
from research.answers.extractive.questions import Question
from research.answers.extractive.relevance import assess
from research.answers.extractive.writing import ANSWER_CHARACTERS, gaps, written_answer
from research.answers.mail import Asked, open_note
from research.sources.prompt_blocks import PromptBlock
from research.text.labels import label
from research.text.words import is_japanese

TODAY = date(2026, 12, 20)
TIMEOUT = "The default visibility timeout of a message is 30 seconds."
SQS = PromptBlock({"id": "2", "title": "Amazon SQS settings"}, TIMEOUT)
S3 = PromptBlock({"id": "1", "title": "Amazon S3 uploads"}, "A multipart upload has a default part size.")


def item(number, title, text, published="2026-12-15"):
    return PromptBlock({"id": str(number), "title": title, "published": published}, text)


def reference(title, *passages):
    return PromptBlock({"id": "1", "title": f"{title} (botocore 1.0)"}, "\n\n".join(passages))


def judged(question, *sources, sure=None):
    reports = [Report((("1", ""),), sure)] if sure else []
    return assess(question, sources, reports, TODAY)


def quoted(question, *sources):
    return [quote.source.attributes["id"] for quote in judged(question, *sources).quotes]


def answer(assessment):
    return written_answer(assessment.question, [(Question(assessment.question), assessment)])


def gap(assessment):
    (only,) = gaps(assessment.question, [(Question(assessment.question), assessment)])
    return only


def test_a_source_carried_from_another_question_is_not_quoted():
    assessment = judged("What is the default SQS visibility timeout?", S3, SQS)
    assert assessment.score == 100
    assert answer(assessment) == f"“{TIMEOUT}” [2] — Amazon SQS settings"


def test_the_score_falls_with_the_words_that_no_passage_holds():
    assessment = judged("SQS visibility timeout, encryption and tags", SQS)
    assert assessment.score == 50 and answer(assessment).startswith(
        f"{label('unanswered')} {label('closest_passage')}"
    )
    assert gap(assessment) == "The passages do not mention “encryption” or “tags”."


@pytest.mark.parametrize("sure", [30, 85])
def test_a_search_that_ranks_passages_chooses_the_quotation_and_the_score(sure):
    page = reference(
        "SQS API: CreateQueue", "Name: Kept from an earlier search.", "Delay: Up to 900 seconds."
    )
    assessment = assess("Can SQS postpone things?", [page], [Report((("1", "Delay: Up"),), sure)], TODAY)
    assert assessment.score == sure
    assert answer(assessment).endswith("`Delay` (SQS CreateQueue): “Up to 900 seconds.” [1]")


@pytest.mark.parametrize(
    "question",
    ["What is the visibility in London?", "Is a default bad for my credit?", "?", "How much do eggs cost?"],
)
def test_a_word_in_common_is_not_relevance(question):
    assessment = judged(question, SQS, S3)
    assert (assessment.score, answer(assessment)) == (0, label("nothing_relevant").english)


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


@pytest.mark.parametrize(
    ("published", "is_news"), [("2026-11", True), ("2025-02-22", False), ("2026-03", False)]
)
def test_only_a_recent_announcement_is_news(published, is_news):
    assessment = judged("What's new in SQS?", SQS, item(3, "Amazon SQS in Chile", "It is there.", published))
    assert assessment.answers == is_news
    assert answer(assessment).startswith(label("cannot_answer_news").english) != is_news


@pytest.mark.parametrize(
    ("question", "kind"),
    [
        ("How much does an SQS message cost?", "price"),
        ("What is the best practice for the SQS visibility timeout?", "design"),
        ("SQS vs SNS for a message?", "comparison"),
        ("Any announcements about the SQS visibility timeout?", "news"),
    ],
)
def test_the_reference_does_not_pass_for_what_it_cannot_hold(question, kind):
    assessment = judged(question, reference("SQS API: CreateQueue", f"{TIMEOUT} It costs $1."), sure=95)
    assert not assessment.answers and answer(assessment).startswith(label(f"cannot_answer_{kind}").english)


def test_a_question_about_price_passes_on_a_page_with_a_price():
    vague = PromptBlock({"id": "1", "title": "Amazon S3"}, "Tags help you to track cost.")
    priced = PromptBlock({"id": "2", "title": "Amazon S3"}, "Storage costs $0.023 per GB.")
    assert [judged("How much does S3 cost?", page).answers for page in (vague, priced)] == [False, True]


def test_japanese_is_matched_against_english_and_japanese():
    news = item(3, "Amazon SQS が可視性タイムアウトを延長", "可視性タイムアウトを 1 日に設定できます。")
    other = item(4, "Amazon SQS がチリで利用可能に", "新しいリージョンで使えます。")
    assert quoted("SQSの可視性タイムアウトを教えて", SQS, news, other) == ["2", "3"]
    assert quoted("東京の天気は？", SQS, news, other) == []


@pytest.mark.parametrize("sure", [None, 95])
def test_japanese_that_was_mostly_not_understood_does_not_pass(sure):
    assessment = judged(
        "SQSのメッセージで冪等を担保する秘訣は？", reference("SQS API: Send", TIMEOUT), sure=sure
    )
    assert not assessment.answers and "「秘訣」" in gap(assessment)
    assert is_japanese(answer(assessment).partition("\n")[0])


@pytest.mark.parametrize(
    ("version", "said"), [("3.9", "Yes: `python3.9` is among"), ("4.0", "No: `Python 4.0` is not among")]
)
def test_a_list_of_valid_values_gives_a_yes_or_a_no(version, said):
    page = reference("Lambda API: CreateFunction", "Runtime: Valid values: java21, python3.9.")
    assert answer(judged(f"Does Lambda support Python {version}?", page, sure=90)).startswith(said)


def test_a_long_page_leads_with_its_best_statement_and_stays_short():
    filler = " ".join(f"Message number {number} is in the queue." for number in range(2_000))
    page = PromptBlock({"id": "1", "title": "Amazon SQS"}, f"{filler}\n\n{TIMEOUT}")
    written = answer(judged("SQS message visibility timeout", page))
    assert written.startswith(f"“{TIMEOUT}") and len(written) <= ANSWER_CHARACTERS


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        (
            '# Timeout<a name="t"></a>\n\nThe **visibility** [timeout](https://a.example/b) '
            "is `30` s\\. See [more](h",
            "The visibility timeout is 30 s. See more",
        ),
        (
            "| Quota | Value |\n|---|---|\n| Visibility timeout | 12 hours |",
            "Quota: Visibility timeout; Value: 12 hours",
        ),
    ],
)
def test_markdown_is_quoted_as_text(markdown, text):
    page = PromptBlock({"id": "1", "title": "Amazon SQS"}, markdown)
    assert answer(judged("SQS visibility timeout", page)) == f"“{text}” [1] — Amazon SQS"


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


@pytest.mark.parametrize(
    "line", ["Posted on: Nov 4, 2026\n\n", "Posted On: Nov 4, 2026 ", "by Jo Ito on 04 NOV 2026 in News\n\n"]
)
def test_a_date_line_or_a_byline_is_no_statement(line):
    text = "Amazon SQS has increased the maximum message size."
    assert answer(judged("What's new in SQS?", item(1, "Amazon SQS grows", line + text))).startswith(
        f"“{text}”"
    )


def test_an_excerpt_keeps_the_name_of_its_setting():
    opening = f"ReusePeriod – The length of time for which a data key serves{', again' * 50}."
    page = reference(
        "SQS API: CreateQueue", f"Attributes: {opening} An integer between 60 seconds and a whole day."
    )
    written = answer(judged("How long is the SQS integer?", page, sure=90))
    assert written.startswith("`ReusePeriod` (SQS CreateQueue): “An integer")


def test_a_sure_figure_needs_few_related_passages():
    others = [f"Field{number}: It has to do with number {number}." for number in range(5)]
    page = reference("SQS API: CreateQueue", "Delay: The delay is up to 900 seconds.", *others)
    report = Report((("1", "Delay"), *(("1", each) for each in others)), 90)
    assert answer(assess("How long is an SQS delay?", [page], [report], TODAY)).count("\n- ") == 2


def test_a_mail_does_not_deny_the_source_that_it_quotes():
    assessment = judged("SQS visibility timeout, encryption and tags", SQS)
    question = Question(assessment.question, Asked(assessment.question, ""))
    written = written_answer(question.text, [(question, assessment)])
    assert (
        f"{label('unanswered')} {label('closest_passage')}" in written
        and open_note(question.text) not in written
    )


def test_the_arguments_in_the_title_of_a_result_do_not_count_as_an_answer():
    question = "What is the default visibility timeout in SQS?"
    attributes = {"id": "1", "title": f'wiki: ask(query="{question}")', "tool": "wiki: ask"}

    assert not judged(question, PromptBlock(attributes, "Our team has three queues in all.")).answers
