"""What one member writes, the next reads back, also after the user has edited it."""

from research.answers.extractive import messages
from research.answers.extractive.messages import Report


def test_a_plan_keeps_each_phrase_with_its_question():
    phrases = {2: "Question: 7", 3: "Error: not found"}
    assert messages.searches_planned([messages.plan(phrases, numbered=True)]) == list(phrases.items())


def test_reports_keep_their_question_confidence_and_order():
    ranked = Report([("2", "Delay: Up to [900]"), ("1", "")], 85)
    unranked = Report([("3", "Queues")])
    written = [messages.written_report(report, 2, numbered=True) for report in (ranked, unranked)]
    later = messages.written_report(unranked, 1, numbered=False)
    assert messages.reports_in(["\n".join(written), later]) == {2: [ranked, unranked], 1: [unranked]}


def test_an_edit_that_makes_no_sense_costs_only_its_own_line():
    edited = f"Passage: [9] early\nQuestion: {'9' * 5000}\nSources found: ?\nConfidence: high\nPassage: [1] A"
    assert messages.reports_in([edited]) == {1: [Report([("1", "A")])]}
