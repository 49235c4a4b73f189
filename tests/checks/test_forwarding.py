"""What counts as having arrived, for any text."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from research.checks.forwarding import sender_had
from research.run import events as ev
from tests.support.prose import DRAFT, hostile_text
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


def compared(said, received):
    journal, _ = begin()
    visit(journal, "a", "The task.", said)
    journal.emit(ev.Handoff("a", "b", "Go."))
    visit(journal, "b", received)
    return sender_had(journal.state, journal.state.hops[0]), journal.state.findings


@given(TEXTS, ESCAPES)
def test_text_that_arrives_whole_is_never_lost_however_it_was_escaped(text, escapes):
    received = text
    for escape in escapes:
        received = escape(received)

    had, findings = compared(text, f"Shared knowledge: {received} and so on")

    assert [(item.lost, item.lost_urls) for item in had if item.lost or item.lost_urls] == []
    assert findings == []


@given(hostile_text | TEXTS, hostile_text)
def test_highlights_lie_in_order_within_the_text(said, received):
    for item in compared(said, received)[0]:
        edges = [edge for span in item.lost for edge in span]
        assert edges == sorted(set(edges)) and all(0 <= edge <= len(item.text) for edge in edges)


@pytest.mark.parametrize("sentences", [5, 2000])
def test_exactly_the_missing_sentence_is_highlighted(sentences):
    kept = [f"Queue {number} holds message {number * 7} safely." for number in range(sentences)]
    missing = "But the invoice total was wrong."

    [had], _ = compared(" ".join([*kept[:3], missing, *kept[3:]]), "\n".join(kept).upper())

    assert had.lost_texts == [missing]


def test_nothing_is_lost_before_the_receiver_has_run():
    journal, _ = begin()
    visit(journal, "a", "The task.", DRAFT)
    journal.emit(ev.Handoff("a", "b", "Go."))

    assert [(item.text, item.lost) for item in sender_had(journal.state, journal.state.hops[0])] == [
        (DRAFT, ())
    ]
