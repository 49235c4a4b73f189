"""What earlier releases told of a team file's run by a prefix or by their wording is still understood."""

from research.answers.layout import as_markdown
from research.run import events as ev
from research.run.state import RunState, early_searches
from research.store.upgrade import upgrade


def stored(*events, question="Why?"):
    started = ev.RunStarted(1, "id", question, "aws", ev.TeamShape(from_team_file=True))
    return RunState.of(upgrade([started, *events]))


def test_a_rules_searches_are_told_from_a_models():
    searches = [ev.ToolStarted("lead", "search", {}, use) for use in ("rule-early-2", "rule-3", "tooluse_4")]
    state = stored(ev.AgentStarted("lead", 1), *searches)

    assert [bool(call.started.by_rule) for call in state.tool_calls] == [True, True, False]
    assert early_searches(state) == state.tool_calls[:1]


def test_the_whole_result_of_a_call_is_told_from_a_file():
    titles = ['wiki: find(q="SQS")', "wiki: today()", "strands_tools calculator {}", "wiki: notes (old).md"]
    state = stored(*(ev.Evidence(number, title, None, None, "") for number, title in enumerate(titles, 1)))

    tools = [source.tool for source in state.sources.values()]
    assert tools == ["wiki: find", "wiki: today", "strands_tools calculator", None]


def test_a_return_from_research_that_was_cut_short_keeps_its_reason():
    state = stored(ev.Handoff("reviewer", "lead", "", {"stopped": "At the limit."}, kind="return"))

    assert state.handoffs[0].event.stopped == "At the limit."


def test_a_japanese_run_that_was_stopped_says_so_in_japanese():
    state = stored(ev.RunFinished("cancelled", "You stopped the run.", ""), question="なぜですか？")

    assert as_markdown(state, "cancelled") == "> **停止しました。** 実行を停止しました。"
