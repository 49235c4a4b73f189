"""Runs that earlier releases stored, brought up to date as they are read."""

import pytest
from hypothesis import given, settings
from msgspec import UNSET, convert, structs

from research.analysis.findings.checks import checked
from research.run import events as ev
from research.run.state import RunState
from research.store.files import read_run
from research.store.upgrade import upgrade
from research.text.labels import joined
from tests.support.recorded import hostile_runs
from tests.support.scripted import ROOT

FIXTURES = ROOT / "tests" / "fixtures"
STARTED = ev.RunStarted(1, "id", "Why?", "app.py:team")


@pytest.mark.parametrize(
    ("name", "origin"),
    [
        ("run-format-1", "team_file"),
        ("run-format-1-own-team", "python_team"),
        ("run-format-1-reused", "python_team"),
    ],
)
def test_an_older_run_gets_its_origin_and_every_step_its_visit(name, origin):
    run = read_run(FIXTURES / f"{name}.jsonl")

    assert run.stored[0].origin is UNSET and run.started.origin == origin
    assert all(event.visit_id for event in run.events if isinstance(event, ev.VisitEvent | ev.AgentStarted))
    assert all(handoff.receiver.agent == handoff.event.target for handoff in run.state().handoffs)


def test_an_older_run_with_a_command_was_watched():
    [started] = upgrade([structs.replace(STARTED, command=("python", "app.py"))])

    assert started.origin == "watched"


def test_an_older_handoff_that_a_tool_made_by_itself_is_marked_as_direct():
    uses = ("tooluse_handoff_to_agent_123456789", "tooluse_kZJMlvQmRJ6eAyJE5GIl7Q")

    _, by_tool, by_model = upgrade(
        [STARTED, *(ev.ToolStarted("a", ev.HANDOFF_TOOL, {}, use) for use in uses)]
    )

    assert (by_tool.direct, by_model.direct) == (True, UNSET)


def test_an_older_mark_on_several_numbers_is_left_on_the_wrong_ones_alone():
    started = structs.replace(STARTED, shape=ev.TeamShape("swarm", (), from_team_file=True))
    old = "A [1-3, 9 ⚠ unverified 3, 9]. B [8 ⚠ unverified]."

    _, finished = upgrade([started, ev.RunFinished("partial", "", old, written=old)])

    assert finished.answer == finished.written == "A [1][2][3, 9 ⚠ unverified]. B [8 ⚠ unverified]."


@pytest.mark.parametrize(
    ("reason", "japanese"),
    [
        ("You stopped the run.", "実行を停止しました。"),
        ("Bedrock said no. No answer was written.", "Bedrock said no. 回答は書かれませんでした。"),
        (
            "Stopped at the limit of $1.50 (limits.dollars). Raise it in the config file. "
            "The run ended before ReviewAgent saw it.",
            "上限の $1.50（limits.dollars）に達したため停止しました。設定ファイルで引き上げられます。"
            "ReviewAgent が確認する前に実行が終わりました。",
        ),
    ],
)
def test_why_an_older_run_ended_can_be_shown_in_japanese(reason, japanese):
    _, finished = upgrade([STARTED, ev.RunFinished("failed", reason, "")])

    assert [joined(finished.reasons, language) for language in ("en", "ja")] == [reason, japanese]


def test_a_visit_with_no_id_ends_the_agents_last_one_and_takes_the_handoffs_that_wait():
    steps = [ev.AgentStarted("a", 1), ev.Handoff("a", "b", "Go."), ev.Handoff("a", "a", "Again.")]

    state = RunState.of(upgrade([STARTED, *steps, ev.AgentStarted("a", 2), ev.Text("a", "Done.")]))

    first, second = state.visits
    assert (first.outcome, first.prose, second.outcome, second.prose) == ("stopped", "", "running", "Done.")
    assert [each.number for each in second.arrivals] == [2]


@settings(max_examples=40)
@given(hostile_runs)
def test_a_second_upgrade_changes_nothing(objects):
    once = upgrade([convert(each, ev.EVENT_TYPES[each["type"]]) for each in objects])

    assert upgrade(once) == once


def test_the_marks_in_an_older_reply_or_result_say_that_it_was_altered():
    texts = ("Whole.", "It is [redacted].", "Cut\n[9 more characters are not recorded]")
    results = [ev.ToolFinished("a", "work", text) for text in texts]
    reply = ev.ModelFinished("a", "end_turn", reply=(0, 1), pieces=('[{"text": "[reda', 'cted]"}]'))

    _, *steps = upgrade([STARTED, *results, reply, ev.ToolFinished("a", "work", texts[1], altered=False)])

    assert [each.altered for each in steps] == [False, True, True, True, False]


def test_nobody_is_blamed_at_an_edge_that_an_older_run_only_assumed():
    run = read_run(FIXTURES / "run-format-1-script.jsonl")

    state, findings = checked(run)

    edges = [(each.event.source, bool(each.event.assumed)) for each in state.handoffs]
    assert edges == [("flights", True), ("hotels", True), ("visas", False)]
    assert (findings, len(state.findings), len(run.events)) == ([], 2, len(run.stored))
