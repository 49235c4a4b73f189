"""A reload, a fork and a retry ask before a tool that has run is run again."""

from contextlib import asynccontextmanager

import pytest

from tests.support.counted_programs import HELPERS, calls_paid_for
from tests.support.screen import SMALL, dashboard, watching
from tests.support.scripted import opened

SHOP = """
    @tool
    def pay(euros: int) -> str:
        '''Pays.'''
        open("paid", "a").write(f"€{euros} ")
        return "receipt"

    def team():
        cashier = paid("cashier", then(calls("pay", euros=EUROS)), tools=[pay], system_prompt=str(EUROS))
        return Swarm([paid("greeter", then(hands("cashier"))), cashier])

    if __name__ == "__main__":
        team()("Buy.")
"""


def shop(project, euros=5):
    return project.script(HELPERS + SHOP.replace("EUROS", str(euros)))


def payments():
    return [each for each in calls_paid_for() if each.startswith("€")]


@asynccontextmanager
async def after_a_payment(project, how):
    command = shop(project)
    if how == "watch":
        async with watching(command, SMALL) as user:
            await user.ends("completed")
            assert payments() == ["€5"]
            yield user
    else:
        with opened("app.py:team") as session:
            async with dashboard(session, SMALL) as user:
                await user.ask("Buy.")
                await user.ends("completed")
                assert payments() == ["€5"]
                yield user


async def test_the_dialog_says_what_becomes_of_a_session(project):
    source = """
    from strands.session import FileSessionManager
    team = agent("clerk", "Hello.", session_manager=FileSessionManager("chat", "store"))
    """
    with opened(f"{project.write('app.py', source)}:team") as session:
        async with dashboard(session, SMALL) as user:
            await user.ask("Hi.")
            await user.ends("completed")
            await user.press("f12")
            await user.sees("the session manager FileSessionManager", "#tools")
            assert "keeps its first answer" in " ".join(user.text(".dialog").replace("│", "").split())


async def run_number(user, number):
    await user.until(lambda: len(user.dashboard.player.playbacks) == number)
    playbacks = user.dashboard.player.playbacks
    await user.until(lambda: playbacks[-1].status)
    return playbacks[-1].state


@pytest.mark.parametrize("how", ["watch", "--team"])
async def test_a_reload_names_the_tool_and_runs_it_again_only_if_told_to(project, how):
    async with after_a_payment(project, how) as user:
        await user.press("f12")
        await user.sees("pay", "#tools")
        await user.press("escape", "f12")
        await user.sees("Run tools again?")
        await user.press("enter")
        assert ((await run_number(user, 2)).finished.status, payments()) == ("completed", [])

        await user.press("f12")
        await user.sees("Run tools again?")
        await user.press("ctrl+r", "ctrl+y")
        await run_number(user, 3)
        await user.press("f12")
        await run_number(user, 4)
        assert payments() == ["€5", "€5"]


@pytest.mark.parametrize("how", ["watch", "--team"])
async def test_a_call_that_has_changed_waits_for_consent(project, how):
    async with after_a_payment(project, how) as user:
        shop(project, 7)
        await user.press("f12")
        await user.sees("Run tools again?")
        await user.press("ctrl+r", "enter")
        await user.sees('"euros": 7', "#tools")
        await user.press("y", "enter")
        refused = await run_number(user, 2)
        assert (refused.finished.status, payments()) == ("partial", [])
        assert refused.finished.reason == "You did not let pay run."
        assert not refused.tool_calls[-1].finished.reused

        await user.press("f12")
        await user.click("Run it")
        assert ((await run_number(user, 3)).finished.status, payments()) == ("completed", ["€7"])


@pytest.mark.parametrize("how", ["watch", "--team"])
async def test_a_fork_does_not_pay_again_and_keeps_its_edit_if_the_question_is_cancelled(project, how):
    async with after_a_payment(project, how) as user:
        await user.press("ctrl+l", "ctrl+g")
        await user.sees("Fork from this handoff")
        user.app.screen.query_one("#message").text = "EDIT"
        await user.press("ctrl+g")
        await user.sees("Run tools again?")
        await user.press("escape")
        await user.sees("EDIT", "#message")
        await user.press("ctrl+g")
        await user.click("Reuse results")
        fork = await run_number(user, 2)

        assert (fork.finished.status, fork.handoffs[0].event.message) == ("completed", "EDIT")
        assert calls_paid_for().count("cashier") >= 1 and fork.tool_calls[-1].finished.reused


async def test_a_retry_does_not_pay_again(project):
    source = SHOP.replace("then(calls", "flaky(calls").replace("EUROS", "5")
    source += """
    def flaky(first):
        return lambda it: first if len(it.messages) == 1 else "Paid." if os.path.exists("up") else OSError()
    """
    project.script(HELPERS + source.replace("Swarm([", "([").replace("cashier])", "cashier])[1]"))
    with opened("app.py:team") as session:
        async with dashboard(session) as user:
            await user.ask("Buy.")
            await user.ends("failed")
            project.touch("up")
            await user.press("ctrl+t")
            await user.click("Reuse results")

            assert ((await run_number(user, 2)).finished.answer, payments()) == ("Paid.", ["€5"])


async def test_a_payment_made_while_the_team_loads_is_not_made_again(project):
    project.script(f"{HELPERS}{SHOP.replace('EUROS', '5')}\n    team()('At import.')\n    team = paid('a')")
    with opened("app.py:team") as session:
        async with dashboard(session) as user:
            await user.ask("Hello.")
            await user.ends("completed")
            await user.press("f12")
            await user.click("Reuse results")

            assert ((await run_number(user, 2)).finished.status, payments()) == ("completed", ["€5"])


async def test_an_old_result_never_answers_a_new_question(project):
    loop = SHOP.replace("EUROS", "5").replace('team()("Buy.")', 'while True: team()(input("You: "))')
    async with watching(project.script(HELPERS + loop)) as user:
        await user.answer("You:", "Buy.")
        await user.ends("completed")
        await user.press("f12")
        await user.click("Reuse results")
        await run_number(user, 2)
        await user.answer("You:", "Buy another.")
        await user.click("Run it")
        await run_number(user, 3)

        assert payments() == ["€5", "€5"]


async def test_the_searches_of_a_team_file_are_repeated_without_a_question(harness):
    async with dashboard(harness.open()) as user:
        await user.ask("How long can SQS keep a message?")
        await user.ends("completed")
        await user.press("f12")

        assert (await run_number(user, 2)).finished.status == "completed"


async def test_a_tool_that_the_program_calls_by_itself_is_not_run_again_unasked(project):
    direct = 'till = paid("till", tools=[pay]); till.tool.pay(euros=3); paid("a")("Thank them.")'
    source = SHOP.replace("EUROS", "5").replace('team()("Buy.")', direct)
    async with watching(project.script(HELPERS + source)) as user:
        await user.ends("completed")
        await user.press("f12")
        await user.click("Reuse results")
        await user.click("Don't run it")
        await run_number(user, 2)

        assert payments() == ["€3"]


async def test_running_a_watched_program_again_asks_too_and_a_doubled_key_does_not_answer(project):
    async with after_a_payment(project, "watch") as user:
        await user.sees("exit code 0", "#header")
        await user.press("ctrl+t")
        await user.sees("pay", "#tools")
        await user.press("ctrl+t", "enter", "ctrl+t")
        await user.click("Run them again")
        await run_number(user, 2)

        assert payments() == ["€5"]


async def test_a_reload_names_a_session_manager_and_asks_before_a_new_session_is_written(project):
    source = """
    from strands.session import FileSessionManager
    team = paid("clerk", session_manager=FileSessionManager(str(os.getpid()), "store"))
    """
    project.write("app.py", HELPERS + source)
    with opened("app.py:team") as session:
        async with dashboard(session, SMALL) as user:
            await user.ask("Hi.")
            await user.ends("completed")
            await user.press("f12")
            await user.sees("FileSessionManager", "#tools")
            await user.press("enter")
            await user.sees("Store this turn?")
            await user.press("enter")
            assert (await run_number(user, 2)).finished.status == "completed"
    assert len([*project.folder.rglob("message_0.json")]) == 1
