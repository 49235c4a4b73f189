"""A watched program runs again with reuse, on both versions of Strands."""

from research.run import events as ev
from research.run.history import find_runs
from tests.support.counted_programs import HELPERS, calls_paid_for
from tests.support.scripted import command, of_type

TWO_QUESTIONS = """
    @tool
    def stock() -> str:
        '''Stock.'''
        open("paid", "a").write("tool\\n")
        return "seven"

    for question in ("One?", "Two?"):
        counted = paid("clerk", then(calls("stock")), tools=[stock])(question)
        print(paid("writer", system_prompt=sys.argv[1])(f"Say: {counted}"))
"""


def test_a_recording_is_repeated_and_only_what_changed_is_paid_for(project, python):
    program = project.script(HELPERS + TWO_QUESTIONS, python)
    first = project.record([*program, "Be plain."])
    assert len(calls_paid_for()) == 8

    edited = project.record([*program, "Be brief."], flags=["--reuse", "recording"])
    assert calls_paid_for() == ["tool", "writer"] * 2
    assert "Reused 4 of 6 model calls, and tools ran again." in edited.stderr

    again = project.record([*program, "Be brief."], flags=["--reuse", "recording", "--reuse-tools"])
    assert (calls_paid_for(), again.stdout) == ([], first.stdout)
    runs = project.runs()
    assert [path.stem for path in find_runs("recording")] == [run.started.run_id for run in runs[4:]]
    assert [run.started.reuses for run in runs[4:]] == [run.started.run_id for run in runs[2:4]]


def test_a_recording_with_no_runs_does_not_pass_for_the_one_before(project):
    project.runs_of("echo('a')('Go.')")
    project.record(["true"])
    checked = command("check", "recording")
    assert (checked.returncode, "has no stored runs" in checked.stderr) == (2, True)


def test_a_failed_tool_keeps_its_traceback(project, python):
    source = """
        def look_up():
            return {}["order"]
        lead(lambda: look_up())("Go.")
    """
    [failed] = of_type(project.runs_of(source, python)[0], ev.ToolFinished)
    lines = failed.traceback.splitlines()
    assert ("app.py" in lines[1], "in look_up" in failed.traceback, lines[-1]) == (1, 1, "KeyError: 'order'")
