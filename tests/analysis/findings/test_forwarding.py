"""What counts as having arrived, for any text."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from research.analysis.findings.forwarding import sender_had
from research.analysis.findings.terms import among, terms_of, values_in
from research.analysis.findings.verbatim import letters
from research.run import events as ev
from tests.support.prose import DRAFT, JAPANESE_DRAFT, hostile_text
from tests.support.recorded import begin, visit

ESCAPES = st.lists(
    st.sampled_from([repr, ascii, json.dumps, lambda text: json.dumps(text, ensure_ascii=False)]), max_size=3
)
PARTS = [
    "C:\\new\\table",
    "it's",
    '"quoted", ',
    "\\",
    ". ",
    "\n",
    "\t",
    "\f",
    "𠮷野家",
    "Straße",
    "é",
    "😀",
    "。",
]
TEXTS = st.lists(st.sampled_from([*PARTS, "https://example.com/a?b=1&c=%20 "]) | st.text(max_size=8)).map(
    "".join
)


def compared(said, received, message="Go."):
    journal, _ = begin()
    visit(journal, "a", "The task.", said)
    journal.emit(ev.Handoff("a", "b", message))
    visit(journal, "b", received)
    return sender_had(journal.state, journal.state.handoffs[0]), journal.state.findings


@given(TEXTS, ESCAPES)
def test_text_that_arrives_whole_is_never_lost_however_it_was_escaped(text, escapes):
    received = text
    for escape in escapes:
        received = escape(received)

    had, findings = compared(text, f"Shared knowledge: {received} and so on")

    assert [item for item in had if item.lost or item.passed_over] == []
    assert findings == []


@given(st.lists(hostile_text | TEXTS | st.just(DRAFT)).map("".join), hostile_text | st.just(DRAFT[:99]))
def test_highlights_lie_in_order_within_the_text_and_never_overlap(said, received):
    for item in compared(said, received)[0]:
        edges = [edge for span in sorted([*item.lost, *item.passed_over]) for edge in span]
        assert (item.lost, item.passed_over) == (tuple(sorted(item.lost)), tuple(sorted(item.passed_over)))
        assert edges == sorted(edges) and all(0 <= edge <= len(item.text) for edge in edges)


@pytest.mark.parametrize("sentences", [5, 2000])
def test_one_missing_sentence_among_many_is_only_dimmed(sentences):
    kept = [f"Queue {number} holds message {number * 7} safely." for number in range(sentences)]
    missing = "But the invoice total was wrong."

    [had], _ = compared(" ".join([*kept[:3], missing, *kept[3:]]), "\n".join(kept).upper())

    assert (had.lost, [had.text[start:end].strip() for start, end in had.passed_over]) == ((), [missing])


def test_nothing_is_lost_before_the_receiver_has_run():
    journal, _ = begin()
    visit(journal, "a", "The task.", DRAFT)
    journal.emit(ev.Handoff("a", "b", "Go."))

    assert [(item.text, item.lost) for item in sender_had(journal.state, journal.state.handoffs[0])] == [
        (DRAFT, ())
    ]


@given(st.sampled_from([DRAFT, JAPANESE_DRAFT]), st.floats(0, 0.5))
def test_a_draft_that_was_cut_is_lost_and_the_evidence_quotes_only_the_rest(draft, share):
    cut = int(len(draft) * share)

    [had], [finding] = compared(draft, f"Edit: {draft[:cut]}", "Edit:")

    # A few letters are too few to tell a copy from a coincidence.
    assert len(letters(draft[had.lost[0][0] : cut])) < 18
    assert all(letters(quoted) not in letters(draft[:cut]) for quoted in finding.evidence)


def test_the_second_half_of_a_draft_does_not_arrive_through_the_words_that_it_shares_with_the_first():
    first = "The harbour ferry leaves the northern pier hourly. Cyclists board the harbour ferry first. "
    second = "Winter storms close a pier and halt any ferry. Cyclists then queue for a slow inland coach."

    [had], [finding] = compared(first + second, first, "Edit this.")

    assert (had.lost_texts, finding.level) == ([second], "hint")


@pytest.mark.parametrize(
    ("held", "written"),
    [
        ("1480.5", "$1,480.50"),
        ("128000", "12万8,000円"),
        ("4182300", "about 4.2 million"),
        ("0.784", "78.4%"),
        ("6490", "$64.90"),
        ("2025-03-07", "March 7"),
        ("2025-03-07", "7th March"),
        ("2025-03-07T17:35:00+09:00", "３月７日の17時35分"),
        ("17:00", "5 pm"),
        ("A-1182", "a1182"),
        ("https://example.com/a/", "(http://example.com/a#top)."),
    ],
)
def test_a_value_arrives_however_it_is_written(held, written):
    values = values_in(terms_of(held))

    assert values and among(values, terms_of(written)) == values
    assert among(values, terms_of("77 of B-2 at 9:15 on May 30")) == set()


def test_words_that_only_begin_alike_do_not_arrive_for_each_other():
    assert among(terms_of("internal"), terms_of("internet interval")) == set()
    assert among(terms_of("intervals"), terms_of("internet interval")) == terms_of("interval")


def test_a_text_is_lost_though_the_message_has_words_that_begin_like_its_own():
    said = "Internal contracts require transparent commissions, constant generators and personal statements."
    message = "Edit the draft: internet controls transfer committee general states."

    [had], _ = compared(said, message, message)

    assert had.lost_texts == [said]


@given(st.text("0123456789٣²,.:-/ 万月時半kmat@\\") | hostile_text)
def test_any_text_has_terms_that_arrive_with_it(text):
    terms = terms_of(text)

    assert (among(terms, terms), among(terms, set())) == (terms, set())
