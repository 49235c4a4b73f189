"""What one member writes, the next reads back, also after the user has edited it."""

from research.answers.extractive import messages
from research.answers.extractive.messages import Report
from research.sources.closeness import Closeness


def test_a_plan_keeps_each_phrase_with_its_question():
    phrases = {2: "Question: 7", 3: "Error: not found"}
    assert messages.searches_planned([messages.plan(phrases, numbered=True)]) == list(phrases.items())


def test_reports_keep_their_question_closeness_and_order():
    ranked = Report([("2", "Delay: Up to [900]"), ("1", "")], Closeness.CLOSE)
    unranked = Report([("3", "Queues")])
    written = [messages.written_report(report, 2, numbered=True) for report in (ranked, unranked)]
    later = messages.written_report(unranked, 1, numbered=False)
    assert messages.reports_in(["\n".join(written), later]) == {2: [ranked, unranked], 1: [unranked]}


def test_an_edit_that_makes_no_sense_is_passed_over():
    edited = (
        f"[9] early\nQuestion {'9' * 5000}. Found 1 source. Best first:\nFound 1 source. Best first:\n[1] A"
    )
    assert messages.reports_in([edited]) == {1: [Report([("1", "A")])]}


def test_the_messages_that_a_release_stored_are_read_when_its_run_is_forked():
    report = "Question 2. Found 2 sources, 42% sure. Best first:\n[2] tags: Add cost…\n[1] Size"
    read = Report([("2", "tags: Add cost"), ("1", "Size")], Closeness.LOOSE)
    assert messages.reports_in([report]) == {2: [read]}
    assert messages.searches_planned(["Question 2. Search for: queue tags"]) == [(2, "queue tags")]


def test_a_search_that_a_release_stored_keeps_its_rating():
    result = (
        "The search puts the chance that its first passages hold the answer at 82%.\n\n<sources></sources>"
    )
    assert messages.report_on(result).closeness is Closeness.STRONG
