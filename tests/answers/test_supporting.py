"""The sentence that a citation's claim rests on."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from research.answers.supporting import claim_around, supporting_span

PAGE = """Amazon SQS message quotas

A batch holds up to 10 messages. By default, a message is retained for 4 days. The minimum is 60 seconds
and the maximum is 1,209,600 seconds (14 days). A message attribute, e.g. Color, may take 4 KB.
A queue can have 120,000 messages in flight.
VisibilityTimeout – How long a received message stays hidden. Default: 30.
DelaySeconds – How long delivery is postponed. Default: 30.
Server-side encryption protects the body with a KMS key."""


def marked(claim, passage=PAGE):
    span = supporting_span(claim, passage)
    return span and passage[slice(*span)]


@pytest.mark.parametrize(
    ("claim", "found"),
    [
        ("A queue keeps a message for up to 14 days", "The minimum is 60 seconds\nand the maximum"),
        ("The default is 4 days", "By default, a message"),
        ("Retention | 1209600", "The minimum"),
        ("Attributes take 4KB", "A message attribute, e.g. Color, may take 4 KB."),
        ("Bodies are protected by KMS keys", "Server-side"),
        ("保持期間は最大１４日です", "The minimum"),
        ("既定では4日間保持されます", "By default"),
        ("処理中のメッセージは12万件までです", "A queue can"),
        ("VisibilityTimeout で設定します", "VisibilityTimeout"),
        ("A batch holds up to 25 ⚠ (not in the source) messages", "A batch holds up to 10"),
    ],
)
def test_the_sentence_is_found(claim, found):
    assert marked(claim).startswith(found)


@pytest.mark.parametrize(
    "claim",
    ["Lambda retries 4 times", "SQS queues are replicated across three zones", "SQSは99日保存します", ""],
)
def test_nothing_is_marked_when_nothing_matches(claim):
    assert marked(claim) is None


def test_the_sentence_before_settles_a_tie():
    assert supporting_span("Delivery is postponed by 30 by default", PAGE)[0] == PAGE.rindex("Default: 30")


def test_a_quotation_is_marked_whole_in_any_script():
    quoted = "A batch holds up to 10 messages. By default, a message is retained for 4 days."
    assert marked(quoted) == quoted
    assert marked(quoted, f"Limits: {quoted} It is so.") == f"Limits: {quoted}"
    assert (
        marked("暗号化に対応します", "保持期間は4日です。暗号化にも対応しています。")
        == "暗号化にも対応しています。"
    )


@pytest.mark.parametrize(
    ("text", "claim"),
    [
        ("Queues hold data. They last 14 days [2]. Batches help.", "They last 14 days"),
        ("Queues hold data. They last 14 days. [1][2] Batches help.", "They last 14 days."),
        ("The maximum is 14 days [2], the default 4 days [1].", "The maximum is 14 days"),
        ("The maximum is 14 days [1], the default 4 days [2].", "the default 4 days ."),
        ("According to [2], it is 14 days. Batches help.", "According to it is 14 days"),
        ("It says: “They last 14 days. Batches help.” [2]", "“They last 14 days. Batches help.”"),
        ("They last 14 days. See [2]", "They last 14 days. See"),
        ("キューは便利です。最大14日です[2]。次の文。", "最大14日です"),
    ],
)
def test_the_claim_is_what_stands_around_that_very_citation(text, claim):
    assert claim_around(text, text.index("[2]")) == claim


@pytest.mark.parametrize("filler", ["Row 7 tells of other things. ", "x", " ", "1,", "語", ". "])
def test_a_long_page_is_read_to_its_end(filler):
    """A quadratic step would take minutes on any of these."""
    page = filler * (60_000 // len(filler)) + "\nThe quota is 7001 a second."
    assert marked("It allows 7,001 a second", page) == "The quota is 7001 a second."


@given(st.text("ab 1.,\n。[]万"), st.text("ab 1.,\n。[]万"))
def test_a_span_lies_in_the_passage(text, passage):
    span = supporting_span(claim_around(text, len(text) // 2), passage)
    assert span is None or 0 <= span[0] < span[1] <= len(passage)
