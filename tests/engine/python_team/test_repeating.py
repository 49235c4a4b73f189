"""A `--team` file runs again with reuse: after an edit, or as a fork that cannot be resumed."""

import pytest

from research.config.errors import UsageError
from research.run import events as ev
from research.run.controls import Edit
from tests.support.counted_programs import HELPERS, calls_paid_for
from tests.support.scripted import follow, of_type, opened


def team_in(project, team):
    return f"{project.folder / project.write('app.py', f'{HELPERS}    team = {team}')}:team"


@pytest.mark.parametrize(
    ("team", "number", "paid", "answer"),
    [
        ("graph", 1, "b c", "c(b(EDIT))"),
        ("graph()", 2, "c", "c(EDIT)"),
        ("lambda: calling(paid('inner'))", 1, "inner lead", "lead(inner(EDIT))"),
        ("calling(paid('inner'))", 2, "lead", "lead(EDIT)"),
        ("lambda: calling(swarm())", 2, "b lead", "lead(b(EDIT))"),
        ("lambda: calling(graph())", 3, "c lead", "lead(c(EDIT))"),
    ],
)
async def test_a_fork_works_at_any_handoff_and_pays_from_there(project, team, number, paid, answer):
    with opened(team_in(project, team)) as session:
        parent = await follow(session.ask("Go."))
        calls_paid_for()
        edit = Edit(parent.state().hops[number - 1].handoff.target, "EDIT", {})
        fork = await follow(session.rerun(parent, number, edit, "never"))

    assert (fork.status, fork.events[-1].answer, calls_paid_for()) == ("completed", answer, paid.split())
    assert [hop.number for hop in fork.state().hops if hop.handoff.made_by == "user"] == [number]
    assert fork.started.parent == ev.Parent(parent.started.run_id, number, 0)


async def test_an_unedited_fork_asks_the_receiver_again_and_reuses_what_comes_out_the_same(project):
    with opened(team_in(project, "graph")) as session:
        parent = await follow(session.ask("Go."))
        calls_paid_for()
        await follow(session.rerun(parent, 1, None, "never"))
    assert calls_paid_for() == ["b"]


async def test_a_fork_that_never_reaches_its_handoff_says_so(project):
    with opened(team_in(project, "graph")) as session:
        parent = await follow(session.ask("Go."))
        team_in(project, "paid('a')")
        fork = await follow(session.rerun(parent, 1, None, "never"))
    assert (fork.status, "never reached the handoff a → b" in fork.events[-1].reason) == ("partial", True)


async def test_where_no_fork_can_work_the_reason_is_given(project):
    two = "lead(lambda: str([paid('a')('One.'), paid('b')('Two.')][1]))"
    with opened(team_in(project, two)) as session:
        parent = await follow(session.ask("Go."))
        with pytest.raises(UsageError, match="did not return what a said"):
            session.rerun(parent, 3, None, "never")


async def test_a_reload_reads_the_teams_other_modules_too_and_keeps_the_conversation(project):
    source = "calling(paid('inner', lambda request: __import__('house_style').WORD, system_prompt=WORD))"
    project.write("house_style.py", "WORD = 'old'", prelude="")
    project.write("app.py", f"{HELPERS}    from house_style import WORD\n    team = lambda: {source}")
    with opened(f"{project.folder}/app.py:team") as session:
        first = await follow(session.ask("Go."))
        second = await follow(session.ask("More.", first.state()))
        calls_paid_for()
        same = await follow(session.repeat(second))
        assert (calls_paid_for(), same.started.history) == ([], second.started.history)

        project.write("house_style.py", "WORD = 'new'", prelude="")
        edited = await follow(session.repeat(first))
        assert (calls_paid_for(), edited.events[-1].answer) == (["inner", "lead"], "lead(new)")

        project.write("house_style.py", "WORD = 'new", prelude="")
        with pytest.raises(UsageError, match=r"house_style.py, line 1: SyntaxError.*stays as it was"):
            await follow(session.repeat(edited))
        assert (await follow(session.ask("Go."))).events[-1].answer == "lead(new)"
        assert session.status.problem == ""


@pytest.mark.parametrize("team", ["lambda: paid('a')", "graph", "swarm"])
async def test_a_team_that_a_function_builds_is_given_the_conversation(project, team):
    with opened(team_in(project, team)) as session:
        first = await follow(session.ask("My name is Hanako."))
        second = (await follow(session.ask("Who am I?", first.state()))).state()

    given = str(second.request(second.visits[0].calls[0]).messages)
    assert given.index("Hanako") < given.index(first.events[-1].written) < given.index("Who am I?")
    assert [event.task for event in of_type(first, ev.SwarmStarted)] in ([], ["My name is Hanako."])
