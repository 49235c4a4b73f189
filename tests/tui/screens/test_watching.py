"""A real program under the dashboard."""

import subprocess
import sys

from research.run import events as ev
from research.run.event_source import EventSource
from research.run.playback import RUNS_LISTED, FeedPlayer
from tests.support.programs import has_ended, outline
from tests.support.screen import SMALL, watching
from tests.support.scripted import ROOT


async def test_the_readmes_example():
    async with watching([sys.executable, str(ROOT / "examples" / "scripted_newsroom.py")], SMALL) as user:
        await user.sees("⚠ not_forwarded", "#log")
        await user.sees("never given one", "#answer")
        await user.sees("exit code 0", "#header")
        assert "incomplete" not in user.text("#header")
        await user.press("f9")
        await user.sees("exit code 0", "#output")
        assert "model is scripted" in user.dashboard.results.plain
        await user.press("ctrl+l")
        await user.sees("Not forwarded to editor", "#inspector")


async def test_a_secret_in_any_file_that_dotenv_reads_is_hidden_before_strands_is_imported(project):
    project.write("config/prod", "\ufeffexport SHOP_TOKEN='first-9f8e7d6c'\r\n", prelude="")
    source = """
        from dotenv import dotenv_values
        while True:
            input(f"Using {dotenv_values('config/prod', encoding='utf-8-sig')['SHOP_TOKEN']}, go on? ")
    """
    async with watching([sys.executable, project.write("app.py", source, prelude="")]) as user:
        await user.sees("Using [redacted]", "#ask")
        project.write("config/prod", "SHOP_TOKEN=second-9f8e7d6c", prelude="")
        await user.answer("go on?", "yes")
        await user.until(lambda: user.dashboard.results.plain.count("Using") == 2)
        assert "9f8e" not in user.text()


async def test_text_shows_as_it_streams_and_the_graph_grows(project):
    source = """
        class Halting(ScriptedModel):
            async def stream(self, *args, **kwargs):
                async for event in super().stream(*args, **kwargs):
                    yield event
                    if "contentBlockDelta" in event:
                        await asyncio.to_thread(wait_for, "go")

        model = Halting("The first words come early".ljust(40) + "and these late.")
        draft = Agent(name="drafter", model=model)("Go.")
        echo("polisher")(f"Polish: {draft}")
    """
    async with watching(project.script(source)) as user:
        await user.sees("The first words come early", "#answer")
        assert "late" not in user.text()
        assert "polisher" not in user.text("#graph")
        project.touch("go")
        await user.sees("polisher", "#graph")
        await user.sees("drafter ⇒ polisher", "#log")


async def test_questions_are_listed_as_runs_until_their_answers_are_merged(project):
    source = """
        notes = [str(echo("reader")(f"Page {number}")) for number in range(3)]
        wait_for("go")
        echo("merger")("".join(notes))
    """
    async with watching(project.script(source)) as user:
        await user.sees("Runs (3")
        project.touch("go")
        await user.sees("reader (3) ⇒ merger", "#log")

        assert [each.question for each in user.dashboard.player.playbacks] == ["Page 0"]


async def test_the_box_answers_prompts_as_a_terminal_would(project):
    source = """
        import getpass
        lines = [input("Name [bold]: "), input("Nothing: "), len(input("Long: ")), getpass.getpass("Key: ")]
        try:
            input("Interrupt me: ")
        except KeyboardInterrupt:
            print("Until the end:", end=" ", flush=True)
        echo("a")(f"{lines} {sys.stdin.read()!r} {len(lines[3])}")
    """
    async with watching(project.script(source)) as user:
        await user.answer("Name [bold]:", " 太郎 ")
        await user.answer("Nothing:", "")
        await user.answer("Long:", "x" * 9000)
        await user.sees("Key:", "#ask")
        await user.paste("open-sesame")
        await user.sees("•" * 11, "#ask")
        await user.press("enter")
        await user.sees("Interrupt me:", "#ask")
        await user.press("up")
        assert "sesame" not in user.dashboard.question_box.text + user.text()
        await user.press("ctrl+c", "ctrl+c")  # The first clears the box.
        await user.sees("Until the end:", "#ask")
        await user.press("ctrl+d")
        await user.ends("completed")

        assert user.playback.question == "[' 太郎 ', '', 9000, '[redacted]'] '' 11"


async def test_the_view_follows_the_newest_run_unless_one_is_picked(project):
    project.write("child.py", "lead(lambda: wait_for('go'))(sys.argv[1])")
    source = """
        while line := input("Next: "):
            subprocess.Popen([sys.executable, "child.py", line], stdout=subprocess.DEVNULL)
    """
    async with watching(project.script(source)) as user:
        for question in ("alpha", "beta"):
            await user.answer("Next:", question)
            await user.sees(f"❯ {question}", "#answer")
        await user.sees("Runs (2, 2 going)")
        await user.click("alpha", "#program-runs")
        await user.answer("Next:", "gamma")
        await user.sees("gamma", "#program-runs")
        assert user.playback.question == "alpha"

        await user.press("escape")
        await user.sees("❯ gamma", "#answer")
        project.touch("go")
        await user.sees("Runs (3)")


def test_the_list_keeps_the_latest_runs_and_those_that_are_going_or_shown():
    player, sources = FeedPlayer(ev.TeamShape()), [EventSource(str(n), ev.TeamShape()) for n in range(300)]
    for number, source in enumerate(sources):
        source.status = "" if number == 3 else "completed"
        player.add(source)
        player.picked = number >= 7

    assert [each.source for each in player.playbacks] == [sources[3], sources[7], *sources[-RUNS_LISTED:]]
    assert player.playback.source is sources[7]


async def test_a_swarms_handoff_is_paused_and_edited(project, python):
    source = """
        input("Ready? ")
        first = agent("first", hands("second", "Original.", {"old": "stale"}), "Sent.")
        third = agent("third", lambda request: print("GIVEN", repr(request.text)) or "Third is done.")
        Swarm([first, agent("second"), third])("Go.")
    """
    async with watching(project.script(source, python)) as user:
        await user.press("f8")
        await user.answer("Ready?", "")
        await user.sees("Paused before a handoff")
        editor = user.app.screen
        assert "Stop the run" not in user.text()
        editor.query_one("#message").text = "Edited."
        editor.query_one("#context-json").text = '{"new": "fresh"}'
        editor.query_one("#target").value = "third"
        await user.press("ctrl+g")
        await user.ends("completed")
        await user.sees("first ✎ third", "#log")
        await user.press("f9")
        await user.sees("exit code 0", "#output")

        given = user.dashboard.results.plain.partition("GIVEN")[2]
        assert [word in given for word in ("Edited.", "fresh", "Original.", "stale")] == [1, 1, 0, 0]


async def test_after_a_crash_the_traceback_is_shown_and_one_key_runs_it_again(project):
    async with watching(project.script("echo('a')('First try.')\n{}['missing']"), SMALL) as user:
        await user.sees("KeyError: 'missing'", "#output")
        await user.sees("exit code 1", "#header")
        await user.sees("Traceback", "#output")

        project.script("echo('a')('Second try.')")
        await user.press("ctrl+t", "ctrl+t")
        await user.sees("❯ Second try.", "#answer")
        await user.sees("exit code 0", "#header")
    assert [run.status for run in project.runs()] == ["partial", "completed"]


async def test_a_program_that_is_killed_shows_an_interrupted_run(project):
    async with watching(project.script("lead(lambda: os.kill(os.getpid(), 9))('Do it.')")) as user:
        await user.sees("ended by SIGKILL", "#header")
        await user.ends("interrupted")


async def test_a_command_with_no_agent_gets_the_reason(project):
    async with watching(["echo", "\x1b[31m[red]hello"]) as user:
        await user.sees("No agent has been seen", "#output")
        assert "does not seem to run Python" in user.dashboard.results.plain
        assert "\n│ [red]hello" in user.text("#results")


async def test_quitting_stops_the_program_and_its_children_and_nothing_else(project):
    source = """
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        open("program", "w").write(str(os.getpid()))
        open("child", "w").write(str(subprocess.Popen(["sleep", "100"], env={}).pid))
        subprocess.run("sleep 100 & echo $! > orphan", shell=True, start_new_session=True)
        agent("stuck", HANG)("Wait.")
    """
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        async with watching(project.script(source)) as user:
            await user.sees("stuck", "#graph")
            family = [project.process_in(name) for name in ("program", "child", "orphan")]

        assert ([has_ended(each) for each in family], bystander.poll()) == ([True] * 3, None)
        bystander.kill()
    assert (outline(runs := project.runs()), runs[0].status) == ([("Wait.", "stuck")], "cancelled")


async def test_a_stored_run_of_a_program_can_be_replayed_beside_the_live_ones(project):
    project.runs_of("echo('second')(str(echo('first')('From before.')))")
    async with watching(["sleep", "100"]) as user:
        await user.press("ctrl+r")
        await user.sees("From before.")
        await user.press("enter")
        await user.sees("first ⇒ second", "#log")

        assert user.offered & {"Play", "Retry", "Doctor"} == {"Play"}
