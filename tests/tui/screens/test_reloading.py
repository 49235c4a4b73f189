"""One key loads an edit and runs the question again, and a fork works in a watched program."""

import pytest

from tests.support.counted_programs import HELPERS, calls_paid_for
from tests.support.screen import dashboard, watching
from tests.support.scripted import opened

CHAT = """
    @tool
    def consent() -> str:
        '''Asks.'''
        return input("May I? ")

    greeter = paid("greeter")
    while question := input("You: "):
        greeting = greeter(question)
        paid("closer", system_prompt="PROMPT")(f"Close: {greeting}")
        if question == "risky":
            paid("lead", then(calls("consent")), tools=[consent])("Act.")
"""


async def next_run(user, *keys, count=1):
    player = user.dashboard.player
    before = len(player.playbacks)
    await user.press(*keys)
    await user.until(lambda: len(player.playbacks) == before + count and player.playbacks[-1].status)
    return player.playbacks[-1].state


async def test_a_team_file_is_reloaded_and_a_syntax_error_keeps_the_old_one(project):
    def write(team):
        return project.folder / project.write("app.py", f"{HELPERS}    team = {team}")

    with opened(f"{write('''paid('a')''')}:team") as session:
        async with dashboard(session) as user:
            await user.sees("its own models")
            write("graph")
            await user.press("f12")
            await user.until(lambda: len(user.app.controller.team.shape.agents) == 3)
            await user.ask("Go.")
            await user.ends("completed")
            assert calls_paid_for() == ["a", "b", "c"]

            write("graph(")
            await user.press("f12")
            await user.sees("SyntaxError")
            write("graph()")
            assert ((await next_run(user, "f12")).finished.answer, calls_paid_for()) == ("c(b(a(Go.)))", [])
            await user.sees("3 reused", "#header")


async def test_a_prompt_loop_is_restarted_and_asked_the_same_questions_but_consent_is_not_repeated(project):
    async with watching(project.script(HELPERS + CHAT)) as user:
        await user.answer("You:", "hello")
        await user.ends("completed")
        await user.answer("You:", "risky")
        await user.answer("May I?", "yes")
        await user.sees("lead(yes)")
        await user.answer("You:", "bye")
        await user.sees("closer(greeter(bye))")
        await user.ends("completed")
        calls_paid_for()

        project.script(HELPERS + CHAT.replace("PROMPT", "Be brief."))
        await user.press("f12")
        await user.click("Run them again")
        await user.answer("May I?", "no")
        await user.until(lambda: len(user.dashboard.player.playbacks) == 6 and user.playback.status)

        assert calls_paid_for() == ["closer", "closer", "lead", "closer"]
        assert user.playback.question == "bye"


@pytest.mark.parametrize(
    ("script", "number", "paid", "answer"),
    [
        ("paid('b')(str(paid('a')('Go.')))", 1, "b", "b(EDIT)"),
        (
            "paid('c')(f\"{paid('first')('A')}and {paid('second')('B')}\".replace('\\n', ' '))",
            1,
            "c",
            "c(EDIT and second(B))",
        ),
        ("graph()('Go.')", 2, "c", "c(EDIT)"),
        ("calling(swarm())('Go.')", 2, "b lead", "lead(b(EDIT))"),
        ("calling(paid('inner'))('Go.')", 2, "lead", "lead(EDIT)"),
    ],
)
async def test_a_watched_program_is_forked(project, python, script, number, paid, answer):
    async with watching(project.script(f"{HELPERS}    {script}", python)) as user:
        await user.ends("completed")
        calls_paid_for()
        await user.press("ctrl+l")
        user.dashboard.handoffs.rows.select(number - 1)
        await user.press("ctrl+g")
        await user.sees("Fork from this handoff")
        user.app.screen.query_one("#message").text = "EDIT"
        if "calling" in script:  # A tool that runs agents has no result to reuse.
            await user.press("ctrl+g")
            await user.sees("Run tools again?")
        fork = await next_run(user, "ctrl+y" if "calling" in script else "ctrl+g")

        assert (fork.finished.answer, calls_paid_for()) == (answer, paid.split())
        assert (fork.started.parent.handoff, fork.handoffs[number - 1].event.made_by) == (number, "user")


async def test_a_watched_run_that_is_replayed_says_how_to_fork_it(project):
    [run] = project.runs_of("echo('b')(str(echo('a')('Go.')))")
    with opened("chat", provider="extractive") as session:
        async with dashboard(session, run=run) as user:
            await user.sees("a ⇒ b", "#log")
            await user.press("ctrl+l", "ctrl+g")
            await user.sees("Only its program can run this again")
