"""An output is found in a later input however it was wrapped, and words that are there by chance are not."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from research.text import provenance
from research.text.provenance import Provenance
from tests.support.prose import hostile_text

DRAFT = (
    'A queue is a "waiting room" for work.\nA sender leaves a message and carries on, and a worker takes it '
    "up once it has the time. When orders arrive faster than they can be packed, the line grows and nothing "
    "breaks."
)
JAPANESE = "キューは仕事の待合室です。送信者はメッセージを残して先に進み、ワーカーが後で受け取ります。"
QUESTION = "What is the maximum size of a message in a standard queue, and can I raise that limit myself?"


def senders(text, *calls):
    """Each call is a task and its output. Its writer is its place among them."""
    known = Provenance()
    for writer, (task, output) in enumerate(calls):
        known.copies_in(task)
        known.add_output(writer, output, task)
    return [copy.writer for copy in known.copies_in(text)]


@pytest.mark.parametrize(
    ("output", "text"),
    [
        (DRAFT, f"Polish this: {DRAFT}\nBe brief."),
        (DRAFT, json.dumps({"draft": DRAFT})),
        (DRAFT, repr({"draft": json.dumps(DRAFT)})),
        (DRAFT, f"Polish {DRAFT[:60]}..."),
        (DRAFT, f"Polish ...{DRAFT[-60:]}"),
        (DRAFT, DRAFT.upper()[30:150]),
        (DRAFT, f"Use this title: {DRAFT.splitlines()[0]}"),
        (JAPANESE, f"次を校正して{JAPANESE}ください"),
        (JAPANESE, json.dumps({"原稿": JAPANESE})),
        ('```json\n{"city": "Rotterdam", "nights": 3}\n```', "Find a hotel in Rotterdam for me."),
        ('{"city": "Oslo", "nights": 3}', "Nights: 3"),
        ("1. History of Rome\n2. Roman food", "Research Roman food in depth."),
        ("Category: billing", "You handle billing questions."),
        ("Paris", "What is the weather in Paris?"),
        ("yes", "The checker said: yes\n"),
        ("Yes.", 'Go on. {"approved": "Yes."}'),
        ("YES", "Verdict: yes. Write the reply."),
        ("42", "42"),
        ("42", "Answers:\n1. 42\n"),
        ("はい", "判定：はい"),
    ],
)
def test_an_output_that_was_passed_on_is_found(output, text):
    assert senders(text, ("Go.", output)) == [0]


@pytest.mark.parametrize(
    ("task", "output", "text"),
    [
        ("Is it raining?", "yes", "Answer yes or no: is it cold?"),
        ("Is it raining?", "yes", "Reply with 'yes' or 'no'."),
        ("Is it raining?", "yes", "Choose one: yes, no or maybe"),
        ("Is it raining?", "yes", "Describe her eyes."),
        ("What is 2 + 2?", "4", "What is 3 + 4?"),
        ("What is 2 - 1?", "1", "Do this:\n1. Add the figures."),
        ("Choose.", "B", "Which is right?\nA. Rome\nB. Oslo"),
        (f"Be brief. {QUESTION}", f"You asked: {QUESTION} It is 256 KB.", f"Be thorough. {QUESTION}"),
        (QUESTION, QUESTION, QUESTION),
        (
            "Research quantum computing",
            f"# Quantum Computing\n{DRAFT}",
            "Write a poem about quantum computing",
        ),
        ("Find flights to Paris", "Paris", "Find hotels in Paris"),
        ("Plan for Rotterdam", '{"city": "Rotterdam", "ok": null}', "City: Rotterdam"),
        (f"Summarise: {DRAFT}", f"In short. {DRAFT[39:150]}", f"Translate: {DRAFT}"),
        ("Go.", f"{DRAFT} The maximum size of a message is 256 KB.", QUESTION),
        ("Go.", "", "Anything."),
    ],
)
def test_words_that_are_there_anyway_are_no_copy(task, output, text):
    assert senders(text, (task, output)) == []


def test_a_draft_that_came_through_an_editor_is_the_editors_unless_both_versions_are_given():
    edited = DRAFT.replace("leaves", "drops off")
    calls = [("Write.", DRAFT), (f"Edit: {DRAFT}", edited)]

    assert senders(f"Publish: {edited}", *calls) == [1]
    assert senders(f"Compare {DRAFT} with {edited}", *calls) == [0, 1]
    assert senders(f"Publish: {DRAFT}", calls[0], (f"Edit: {DRAFT}", DRAFT)) == [1]


def test_equal_votes_are_each_their_voters():
    votes = ["yes", "no", "yes", "yes"]
    calls = [(f"Vote on {number}.", vote) for number, vote in enumerate(votes)]

    assert sorted(senders(f"Count these: {', '.join(votes)}", *calls)) == [0, 1, 2, 3]
    assert len(senders("Verdict: yes", *calls)) == 1


def test_the_work_for_a_merge_grows_with_its_length_and_not_with_the_square_of_it(monkeypatch):
    extended, compared = provenance._extended, []
    monkeypatch.setattr(provenance, "_extended", lambda *given: compared.append(1) or extended(*given))

    def work(size):
        compared.clear()
        calls = [
            (f"What is the state of order {n}?", f"The state of order {n} is good.") for n in range(size)
        ]
        assert senders("\n".join(output for _, output in calls), *calls) == [*range(size)]
        return len(compared)

    assert work(400) < 4.5 * work(100)


def test_only_the_latest_texts_are_remembered(monkeypatch):
    monkeypatch.setattr(provenance, "_MOST_WORDS", 100)
    calls = [("Go.", f"Parcel {number} has left the depot.") for number in range(50)]

    assert senders(f"{calls[0][1]} {calls[-1][1]}", *calls) == [49]


@given(st.lists(hostile_text, max_size=3), hostile_text)
def test_any_text_can_be_read_and_each_copy_lies_within_it(outputs, wording):
    known, text = Provenance(), wording + "\n".join(outputs)
    for writer, output in enumerate(outputs):
        known.add_output(writer, output)

    copies = known.copies_in(text)

    assert len({copy.writer for copy in copies}) == len(copies)
    assert all(0 <= start < end <= len(text) for _, (start, end) in copies)
