"""The one list of checks, run over stored runs."""

from dataclasses import replace

from msgspec import structs

from research.analysis.check import Criteria
from research.analysis.findings.checks import checked
from research.run import events as ev
from research.store.files import read_run
from tests.support.scripted import ROOT

STORED = ROOT / "tests" / "fixtures" / "run-format-1-own-team.jsonl"


def without_findings(run):
    return replace(run, events=[event for event in run.events if not isinstance(event, ev.Finding)])


def test_the_checks_find_in_a_stored_run_what_they_found_when_it_ran():
    run = read_run(STORED)

    _, found = checked(without_findings(run))

    assert [(each.kind, each.handoff) for each in found] == [("unknown_target", None), ("not_forwarded", 2)]
    assert [each.evidence for each in found] == [each.evidence for each in run.state().findings]


def test_a_run_that_was_stored_before_a_check_existed_fails_that_check():
    verdict = Criteria().judge(without_findings(read_run(STORED)))

    assert [each.kind for each in verdict.findings] == ["unknown_target", "not_forwarded"]
    assert not verdict.passed


def test_a_stored_finding_is_kept_and_given_once_however_it_was_worded():
    run = read_run(STORED)
    events = [structs.replace(e, detail="Older.") if isinstance(e, ev.Finding) else e for e in run.events]
    events.insert(-1, ev.Finding("from_a_later_version", "Newer."))

    assert [each.detail for each in checked(replace(run, events=events))[1]] == [
        "Older.",
        "Older.",
        "Newer.",
    ]
