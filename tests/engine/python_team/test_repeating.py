"""A `--team` file runs again with reuse: after an edit, or as a fork that cannot be resumed."""

import pytest

from research.config.errors import UsageError
from research.run import events as ev
from research.run.controls import Edit
from research.run.side_effects import ToolRule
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
        edit = Edit(parent.state().handoffs[number - 1].event.target, "EDIT", {})
        fork = await follow(session.rerun(parent, number, edit, "never"))

    assert (fork.status, fork.events[-1].answer, calls_paid_for()) == ("completed", answer, paid.split())
    assert [handoff.number for handoff in fork.state().handoffs if handoff.event.made_by == "user"] == [
        number
    ]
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


async def test_a_fork_of_a_fork_keeps_the_first_edit_and_a_reload_says_that_it_does_not(project):
    with opened(team_in(project, "lambda: calling(graph())")) as session:
        run = await follow(session.ask("Go."))
        for number, edit in ((1, Edit("a", "ONE", {})), (2, Edit("b", "TWO", {})), (3, None)):
            calls_paid_for()
            run = await follow(session.rerun(run, number, edit, "never"))
        assert (run.events[-1].answer, calls_paid_for()) == ("lead(c(b(TWO)))", ["c"])
        assert [handoff.event.message for handoff in run.state().handoffs[:2]] == ["ONE", "TWO"]

        assert "not made again" in of_type(await follow(session.repeat(run)), ev.Notice)[0].text


SIDE_BY_SIDE = """
    @tool
    async def ask(city: str) -> str:
        'Ask.'
        await asyncio.sleep(0.3 * ((city == "paris") == os.path.exists("flip")))
        return str(await paid("inner").invoke_async(city)).strip()

    from tests.support.model_server import Reply
    both = Reply(tools=[("ask", {"city": city}) for city in ("quito", "paris")])
    team = lambda: paid("lead", then(both), tools=[ask])
"""


async def test_a_fork_edits_its_own_call_whichever_comes_first(project):
    with opened(f"{project.folder / project.write('app.py', HELPERS + SIDE_BY_SIDE)}:team") as session:
        parent = await follow(session.ask("Go."))
        project.touch("flip")
        [paris] = [handoff.number for handoff in parent.state().handoffs if handoff.event.message == "paris"]
        fork = await follow(session.rerun(parent, paris, Edit("inner", "lyon", {}), "never"))
    assert {event.result for event in of_type(fork, ev.ToolFinished)} == {"inner(lyon)", "inner(quito)"}


@pytest.mark.parametrize("reuses", [False, True])
async def test_the_tools_before_a_fork_run_again_unless_they_are_to_be_reused(project, reuses):
    noting = "tool(name='note', description='Note.')(lambda: str(open('paid', 'a').write('tool ')))"
    with opened(
        team_in(project, f"lambda: calling(paid('inner', then(calls('note')), tools=[{noting}]))")
    ) as session:
        parent = await follow(session.ask("Go."))
        calls_paid_for()
        rule = ToolRule(frozenset(), frozenset(["note"] * reuses), consent=None)
        await follow(session.rerun(parent, 2, Edit("lead", "EDIT", {}), "never", rule))
    assert calls_paid_for() == ["tool"] * (not reuses) + ["lead"]


@pytest.mark.parametrize(
    "team",
    [
        "graph()",
        "calling(paid('inner'))",
        "Swarm([paid('a', then(hands('b', context={'k': 1}))), paid('b')])",
    ],
)
async def test_a_reloaded_object_repeats_a_follow_up_with_what_it_carried(project, team):
    with opened(team_in(project, team)) as session:
        run = await follow(session.ask("More.", (await follow(session.ask("Go."))).state()))
        calls_paid_for()
        for _ in range(2):
            run = await follow(session.repeat(run))
            assert (run.status, calls_paid_for()) == ("completed", [])


async def test_a_stored_run_is_repeated_on_its_own_team(project):
    with opened(team_in(project, "graph")) as session:
        run = await follow(session.ask("Go."))
    with opened("chat", offline=True) as session:
        again = await follow(session.repeat(run))
    assert (again.started.team, again.events[-1].answer) == (run.started.team, "c(b(a(Go.)))")


async def test_an_object_that_was_left_at_an_interrupt_takes_the_next_question(project):
    source = """
    @tool(context=True)
    def approve(tool_context) -> str:
        'Ask.'
        return tool_context.interrupt("approval")

    team = paid("a", lambda it: calls("approve") if it.text.endswith("it.") else "Hello.", tools=[approve])
    """
    with opened(f"{project.folder / project.write('app.py', HELPERS + source)}:team") as session:
        first = await follow(session.ask("Delete it."))
        statuses = [first.status, (await follow(session.ask("Hi.", first.state()))).status]
    assert statuses == ["failed", "completed"]


@pytest.mark.parametrize(("fails_at", "loads"), [("BeforeModelCallEvent", 1), ("BeforeInvocationEvent", 2)])
async def test_a_failed_resume_loads_the_team_again_only_if_it_is_still_interrupted(project, fails_at, loads):
    source = f"""
    from itertools import count
    from strands.hooks import {fails_at}

    @tool(context=True)
    def approve(tool_context) -> str:
        'Ask.'
        return tool_context.interrupt("approval")

    def fail_the_second(event, numbers=count(1)):
        assert next(numbers) != 2

    open("paid", "a").write("load\\n")
    team = paid("a", lambda it: calls("approve") if it.text.endswith("it.") else "Hello.", tools=[approve])
    team.hooks.add_callback({fails_at}, fail_the_second)
    """
    with opened(f"{project.folder / project.write('app.py', HELPERS + source)}:team") as session:
        session.console.has_user = True
        session.listener = lambda status: status.prompt and session.answer("yes\n")
        first = await follow(session.ask("Delete it."))
        statuses = [first.status, (await follow(session.ask("Hi.", first.state()))).status]
    assert (statuses, calls_paid_for().count("load")) == (["failed", "completed"], loads)
