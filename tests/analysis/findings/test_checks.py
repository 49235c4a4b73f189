"""The one list of checks, run over stored runs."""

from dataclasses import replace

from msgspec import UNSET, structs

from research.analysis.check import Criteria
from research.analysis.findings.checks import checked, rechecked
from research.run import events as ev
from research.run.state import Run
from research.store.files import read_run
from research.store.upgrade import upgrade
from tests.support.scripted import ROOT, ask, calls, lead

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


def with_older(run, finding):
    """The run with one more finding, as a release that had no levels stored it."""
    return replace(run, events=upgrade([*run.stored[:-1], finding, run.stored[-1]]))


def test_an_older_guess_that_today_confirms_is_a_fault_and_is_shown_as_one():
    run = read_run(STORED)

    assert [each.title for each in run.state().findings] == ["unknown_target", "hint: not_forwarded"]
    assert [each.title for each in rechecked(run).state().findings] == ["unknown_target", "not_forwarded"]


def test_an_older_guess_that_today_would_not_make_fails_nothing_and_is_still_shown():
    run = with_older(read_run(STORED), ev.Finding("not_forwarded", "A guess.", "researcher", 1))

    assert "A guess." not in [each.detail for each in Criteria(strict=True).judge(run).findings]
    assert [(each.detail, each.level) for each in rechecked(run).state().handoffs[0].findings] == [
        ("A guess.", "hint")
    ]


def test_an_older_doubt_about_a_figure_is_a_hint():
    run = with_older(read_run(STORED), ev.Finding("unsupported_figure", "The figure 24 is not in [1]."))

    assert [each.kind for each in Criteria().judge(run).hints] == ["unsupported_figure"]


async def looping():
    run = await ask(lead(lambda: "pending", *[calls("work")] * 6, "I give up."))
    return Run(list(run.events), run.status)


async def test_a_run_is_shown_with_what_today_finds_where_a_live_run_would_have_had_it():
    run = await looping()
    older = replace(run, events=[*run.events[:-1], structs.replace(run.events[-1], checks_edition=UNSET)])

    shown = rechecked(without_findings(older))

    assert list(map(type, shown.events)) == list(map(type, run.events))
    assert rechecked(older).events == older.events and rechecked(run) is run


async def test_a_loop_that_had_to_be_killed_is_found():
    run = without_findings(await looping())

    _, found = checked(Run(run.events[:-4], "interrupted"))

    assert [each.title for each in found] == ["no_progress"]
