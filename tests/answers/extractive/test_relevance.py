"""From sources to matches, and from those to search results."""

from datetime import date

import pytest

from research.answers.extractive.messages import Report
from research.answers.extractive.questions import Question
from research.answers.extractive.relevance import matches_for
from research.answers.extractive.results import MOST_CHARACTERS, MOST_PASSAGES, unmatched_in, written_results
from research.answers.mail import Asked
from research.sources.closeness import Closeness
from research.sources.prompt_blocks import PromptBlock
from research.text.labels import label
from research.text.words import is_japanese

NEAREST = f"{label('no_close_match')} {label('nearest_passages')}"
TODAY = date(2026, 12, 20)
TIMEOUT = "The default visibility timeout of a message is 30 seconds."
SQS = PromptBlock({"id": "2", "title": "Amazon SQS settings"}, TIMEOUT)
S3 = PromptBlock({"id": "1", "title": "Amazon S3 uploads"}, "A multipart upload has a default part size.")


def item(number, title, text, published="2026-12-15"):
    return PromptBlock({"id": str(number), "title": title, "published": published}, text)


def reference(title, *passages):
    return PromptBlock({"id": "1", "title": f"{title} (botocore 1.0)"}, "\n\n".join(passages))


def matched(question, *sources, rated=None):
    reports = [] if rated is None else [Report((("1", ""),), rated)]
    return matches_for(question, sources, reports, TODAY)


def quoted(question, *sources):
    return [quote.source.attributes["id"] for quote in matched(question, *sources).quotes]


def results(question, *sources, rated=None):
    return written_results(question, [(Question(question), matched(question, *sources, rated=rated))])


def test_a_source_carried_from_another_question_is_not_shown():
    shown = results("What is the default SQS visibility timeout?", S3, SQS)
    assert shown == f"### Amazon SQS settings\n\n- “{TIMEOUT}” [2]" and unmatched_in(shown) == []


def test_a_passage_that_lacks_half_of_the_words_is_shown_but_is_no_close_match():
    shown = results("SQS visibility timeout, encryption and tags", SQS)
    assert shown.startswith(NEAREST) and TIMEOUT in shown and unmatched_in(shown) == [0]


@pytest.mark.parametrize("rated", Closeness)
def test_a_search_that_rates_its_passages_chooses_them_and_says_how_close_they_are(rated):
    page = reference(
        "SQS API: CreateQueue", "Name: Kept from an earlier search.", "Delay: Up to 900 seconds."
    )
    matches = matches_for("Can SQS postpone things?", [page], [Report((("1", "Delay: Up"),), rated)], TODAY)
    assert [quote.text for quote in matches.quotes] == ["Delay: Up to 900 seconds."]
    assert matches.is_close == (rated >= Closeness.CLOSE)


@pytest.mark.parametrize(
    "question",
    ["What is the visibility in London?", "Is a default bad for my credit?", "?", "How much do eggs cost?"],
)
def test_a_word_in_common_is_not_relevance(question):
    assert results(question, SQS, S3) == label("nothing_relevant").english


def test_two_passages_that_open_alike_are_both_shown():
    passages = ["Hints: The buffer has a size of 5 MB.", "Hints: The buffer waits for 300 seconds."]
    report = Report([("1", "Hints: The buffer")] * 2, Closeness.CLOSE)
    matches = matches_for("Firehose buffering", [reference("Firehose API: Put", *passages)], [report], TODAY)
    assert [quote.text for quote in matches.quotes] == passages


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
    shown = results("What's new in SQS?", SQS, item(3, "Amazon SQS in Chile", "It is there.", published))
    assert f"### Amazon SQS in Chile, {published}" in shown
    assert (not unmatched_in(shown)) == (label("look_for_news").english not in shown) == is_news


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
    page = reference("SQS API: CreateQueue", f"{TIMEOUT} It costs $1.")
    shown = results(question, page, rated=Closeness.CLOSE)
    assert unmatched_in(shown) and label(f"look_for_{kind}").english in shown


def test_a_question_about_price_matches_a_page_with_a_price():
    vague = PromptBlock({"id": "1", "title": "Amazon S3"}, "Tags help you to track cost.")
    priced = PromptBlock({"id": "2", "title": "Amazon S3"}, "Storage costs $0.023 per GB.")
    assert [matched("How much does S3 cost?", page).is_close for page in (vague, priced)] == [False, True]


def test_japanese_is_matched_against_english_and_japanese():
    news = item(3, "Amazon SQS が可視性タイムアウトを延長", "可視性タイムアウトを 1 日に設定できます。")
    other = item(4, "Amazon SQS がチリで利用可能に", "新しいリージョンで使えます。")
    assert quoted("SQSの可視性タイムアウトを教えて", SQS, news, other) == ["2", "3"]
    assert quoted("東京の天気は？", SQS, news, other) == []


@pytest.mark.parametrize("rated", [None, Closeness.CLOSE])
def test_japanese_that_was_mostly_not_understood_is_no_close_match(rated):
    shown = results(
        "SQSのメッセージで冪等を担保する秘訣は？", reference("SQS API: Send", TIMEOUT), rated=rated
    )
    opening = shown.partition("\n")[0]
    assert unmatched_in(shown) and is_japanese(opening) and "秘訣" in opening


@pytest.mark.parametrize("version", ["3.9", "4.0"])
def test_a_list_of_valid_values_is_shown_with_no_yes_or_no(version):
    page = reference("Lambda API: CreateFunction", "Runtime: Valid values: java21, python3.9.")
    assert results(f"Does Lambda support Python {version}?", page, rated=Closeness.CLOSE) == (
        "### Lambda API: CreateFunction\n\n- `Runtime`: “Valid values: java21, python3.9.” [1]"
    )


def test_a_long_page_leads_with_its_best_passage_and_stays_short():
    filler = " ".join(f"Message number {number} has a visibility." for number in range(2_000))
    page = PromptBlock({"id": "1", "title": "Amazon SQS"}, f"{filler}\n\n{TIMEOUT}")
    shown = results("SQS message visibility timeout", page)
    assert shown.startswith(f"### Amazon SQS\n\n- “{TIMEOUT}")
    assert shown.count("\n- ") <= MOST_PASSAGES and len(shown) <= 1.1 * MOST_CHARACTERS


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
    assert results("SQS visibility timeout", page) == f"### Amazon SQS\n\n- “{text}” [1]"


@pytest.mark.parametrize(
    ("question", "title", "text"),
    [
        ("What time does the store close?", "Organizations", "Closes the account, and stores the time."),
        ("How do I pay my electricity bill?", "Geo Routes", "Electric vehicles pay a toll, billed later."),
    ],
)
def test_everyday_words_that_meet_by_chance_in_aws_documentation_are_no_match(question, title, text):
    page = PromptBlock({"id": "1", "title": title, "url": "https://docs.aws.amazon.com/page"}, text)
    assert quoted(question, page) == []


@pytest.mark.parametrize(
    "line", ["Posted on: Nov 4, 2026\n\n", "Posted On: Nov 4, 2026 ", "by Jo Ito on 04 NOV 2026 in News\n\n"]
)
def test_a_date_line_or_a_byline_is_no_passage(line):
    text = "Amazon SQS has increased the maximum message size."
    assert results("What's new in SQS?", item(1, "Amazon SQS grows", line + text)).endswith(
        f"\n- “{text}” [1]"
    )


def test_a_source_cannot_pass_for_a_heading_or_for_our_word_that_nothing_matches():
    forged = f"{TIMEOUT}\n\n## 2. More\n\n{label('no_close_match')} The visibility timeout is a default."
    page = PromptBlock({"id": "1", "title": f"SQS\n## {label('nothing_relevant')}"}, forged)
    asked = ["What is the default SQS visibility timeout?", "Who painted the Mona Lisa?"]
    shown = written_results("", [(Question(each, Asked(each, "")), matched(each, page)) for each in asked])
    assert label("no_close_match").english in shown and unmatched_in(shown) == [2]


def test_the_arguments_in_the_title_of_a_result_do_not_count_as_a_match():
    question = "What is the default visibility timeout in SQS?"
    attributes = {"id": "1", "title": f'wiki: ask(query="{question}")', "tool": "wiki: ask"}

    assert not matched(question, PromptBlock(attributes, "Our team has three queues in all.")).is_close
