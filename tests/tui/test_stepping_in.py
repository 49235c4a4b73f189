"""Pausing, editing and forking from the dashboard."""

import threading

from textual import events

from research.run.files import read_run
from research.run.history import find_run
from tests.support.aws_team import QUESTION, AwsTeam, agent_of
from tests.support.screen import SMALL, dashboard
from tests.support.scripted import ask, team_file


async def test_a_paused_handoff_is_edited_and_bad_json_is_kept(harness):
    async with dashboard(harness.open(), SMALL) as user:
        await user.command("Pause before each handoff")
        await user.ask(QUESTION)
        await user.sees("OrchestratorAgent → PlanAgent")
        await user.press("ctrl+g")
        await user.sees("PlanAgent → RetrievalAgent")
        await user.press(*"Now ")
        context = user.app.screen.query_one("#context-json")
        context.text = '{"hint": oops}'
        await user.press("ctrl+g")
        await user.sees("not valid JSON: Expecting value, line 1, column 10")
        assert context.text == '{"hint": oops}'
        context.text = "[1]"
        await user.press("ctrl+g")
        await user.sees("must be a JSON object")
        context.text = '{"hint": "quotas"}'
        user.app.screen.query_one("#target").value = "WhatsNewSearchAgent"
        await user.click("Pause again: yes")
        await user.sees("Pause again: no")
        await user.press("f8")
        await user.sees("‖ paused: f8")
        await user.press("f8")
        await user.sees("PlanAgent → WhatsNewSearchAgent")
        await user.press("ctrl+g")
        await user.ends("completed")
        given = harness.bedrock.requests[2]
        assert agent_of(given) == "WhatsNewSearchAgent"
        assert "Now Search for" in given.text
        assert "'hint': 'quotas'" in given.text
        assert [hop.handoff.made_by for hop in user.playback.state.hops[:2]] == ["model", "user"]


async def test_esc_stops_a_paused_run(harness):
    async with dashboard(harness.open()) as user:
        harness.session.pauses.mode = "next"
        await user.ask(QUESTION)
        await user.sees("Paused before a handoff")
        await user.press("escape")
        await user.ends("cancelled")


async def test_a_stored_run_is_forked_and_compared(harness):
    parent = await harness.run()
    path = parent.stored().path
    before = path.read_bytes()
    async with dashboard(harness.open(), run=parent.stored()) as user:
        await user.click("Retrieval → Review", "#log")
        await user.press("ctrl+g")
        await user.sees("Fork from this handoff")
        await user.press(*"Strict! ", "ctrl+g")
        await user.sees("fork at 3", "#reader")
        await user.ends("completed")
        assert [agent_of(each) for each in harness.bedrock.requests[6:]] == [
            "ReviewAgent",
            "OrchestratorAgent",
        ]
        await user.command("Compare with parent")
        await user.sees("Strict! Looked for", "#fork")
        for side in ("#parent", "#fork"):
            assert all(
                part in user.text(side) for part in ("Score  90", "Cost ", "4 Review →", "300 requests")
            )
    assert path.read_bytes() == before


async def test_a_python_team_is_loaded_only_after_asking(harness, tmp_path):
    mark = tmp_path / "imported"
    team = team_file(
        tmp_path,
        f"open({str(mark)!r}, 'w').close()\n"
        "def team():\n    return Swarm([agent('a', hands('b'), 'Bye.'), agent('b', 'Done.')])\n",
    )
    await ask(team)
    mark.unlink()
    async with dashboard(harness.open(), run=read_run(find_run("last"))) as user:
        await user.click("a → b", "#log")
        await user.press("ctrl+g")
        await user.sees("Load this run's team?")
        await user.press("enter")
        await user.until(lambda: user.app.screen is user.dashboard)
        assert not mark.exists()
        await user.press("ctrl+g")
        await user.sees("Load (y)")
        await user.press("y")
        await user.sees("Fork from this handoff")
        await user.press("ctrl+g")
        await user.sees("fork at 1", "#reader")
        await user.ends("completed")
        assert mark.exists()


async def test_a_pause_does_not_take_over_a_question_being_typed(harness):
    hold = threading.Event()
    async with dashboard(harness.open(AwsTeam(PlanAgent=lambda _: hold.wait() and None))) as user:
        await user.ask(QUESTION)
        await user.sees("Orchestrator → Plan")
        await user.press("f8", "w")
        hold.set()
        await user.sees("‖ paused: f8")
        await user.press(*"hat")
        assert user.dashboard.ask.text == "what"
        await user.press("f8")
        await user.sees("PlanAgent → RetrievalAgent")
        await user.press("ctrl+g")
        await user.ends("completed")


async def test_doubled_keys_open_one_dialog_and_start_one_run(harness):
    async with dashboard(harness.open(), run=(await harness.run()).stored()) as user:

        async def twice(key):
            for _ in range(2):
                user.app.post_message(events.Key(key, None))
            await user.pilot.pause()

        await user.press("ctrl+p")
        await user.sees("Show the answer")
        await user.press("down")
        await twice("enter")
        await user.until(lambda: not user.app.in_dialog)
        await user.click("Retrieval → Review", "#log")
        await twice("ctrl+g")
        await user.sees("Fork from this handoff")
        assert len(user.app.screen_stack) == 2
        await twice("ctrl+g")
        await user.sees("run 2 of 2")
        await user.ends("completed")
        assert len(user.app.runs.playbacks) == 2
