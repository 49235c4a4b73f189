"""Under --max-cost no model call starts once that much is spent. Each call here costs $0.105."""

import sys
from contextlib import closing

import pytest

from research.observe.watching.terminal import ProgramTerminal
from research.observe.watching.watch import WatchedProgram
from tests.support.billing import DIME, MODEL, with_helpers
from tests.support.model_server import Reply
from tests.support.programs import run_warm, until
from tests.support.providers import serve  # noqa: F401

LIMIT = ["--max-cost", "0.25"]
STOPPED = "Stopped at the limit of $0.25 (--max-cost). To go on, run it again with a higher --max-cost."
ENDLESS = """
    @tool
    def again() -> str:
        '''Again.'''
        return "Once more."

    team = paid("solo", tools=[again])
"""


@pytest.fixture
def bedrock(serve, project):  # noqa: F811
    return serve("bedrock", lambda asked: Reply("On it.", [(name, {}) for name in asked.tools], usage=DIME))


def record(project, source, python=sys.executable):
    return project.record(project.warm_script(with_helpers(source), python), flags=LIMIT)


def endings(project):
    return [(run.status, run.events[-1].reason) for run in project.runs()]


def test_an_agent_that_never_ends_is_stopped_and_its_program_is_told_why(project, python, bedrock):
    done = record(project, ENDLESS + '    team("Go.")', python)

    assert (len(bedrock.requests), done.returncode) == (3, 1)
    assert f"CostLimitError: {STOPPED}" in done.stderr
    assert STOPPED in done.stderr.splitlines()[-1]
    assert endings(project) == [("failed", STOPPED)]
    assert len(project.runs()[0].state().visits[0].calls) == 3, "The call that never started is not shown"


def test_the_limit_is_the_whole_programs_and_catching_the_error_gains_nothing(project, bedrock):
    source = """
        from strands.hooks import AfterModelCallEvent

        def insist(event):
            event.retry = event.exception is not None

        for number in range(5):
            solo = paid("solo")
            solo.hooks.add_callback(AfterModelCallEvent, insist)
            try:
                solo(f"Question {number}.")
            except Exception:
                pass
    """
    done = record(project, source)

    assert (len(bedrock.requests), done.returncode) == (3, 0)
    assert [status for status, _ in endings(project)] == ["completed"] * 3 + ["failed"] * 2
    assert run_warm("check", "recording").returncode == 3


CHILDREN = """
    import multiprocessing

    def ask():
        try:
            paid("child")("Go.")
        except RuntimeError as error:
            print(error, flush=True)

    def work():
        for _ in range(2):
            (child := multiprocessing.get_context("fork").Process(target=ask)).start()
            child.join()
        subprocess.run([sys.executable, "-c", "import app; app.ask(); app.ask()"])
        return "Done."

    team = paid("lead", tools=[tool(name="work", description="Work.")(work)])
    if __name__ == "__main__":
        team("Go.")
"""


def test_it_holds_across_child_processes(project, bedrock):
    done = record(project, CHILDREN)

    assert [request.system for request in bedrock.requests] == ["lead", "child", "child"]
    assert done.stdout.splitlines() == [STOPPED] * 2


def test_parallel_agents_finish_the_calls_that_are_under_way_and_start_no_more(project, bedrock):
    source = """
    builder = GraphBuilder().set_max_node_executions(9)
    for name in "ab":
        builder.add_node(paid(name, tools=[again]), name)
    builder.build()("Go.")
    """
    record(project, ENDLESS + source)

    assert len(bedrock.requests) in (3, 4)
    assert endings(project) == [("partial", STOPPED)]


def test_what_a_graph_wrote_before_the_limit_is_kept(project, bedrock):
    record(project, 'chain(**{name: paid(name) for name in "abcd"})("Go.")')

    assert (endings(project), project.runs()[0].events[-1].written) == ([("partial", STOPPED)], "On it.")
    state = project.runs()[0].state()
    assert (state.latest["d"].outcome, [each for each in state.findings if not each.is_hint]) == (
        "stopped",
        [],
    )


def test_side_calls_and_a_providers_own_client_are_held_to_it(project, bedrock):
    source = """
        client, model = boto3.client("bedrock-runtime"), BedrockModel(model_id=MODEL)
        for _ in range(3):
            for call in (
                lambda: client.converse(modelId=MODEL, messages=HELLO),
                lambda: asyncio.run(text_of(model.stream(HELLO))),
            ):
                try:
                    call()
                except RuntimeError:
                    print("refused")
    """
    done = record(project, source)

    assert (len(bedrock.requests), done.stdout.split()) == (3, ["refused"] * 3)


def test_a_model_with_no_price_is_never_called(project, bedrock):
    done = record(project, 'paid("solo", model="acme.unpriced-v1")("Go.")')

    [(status, reason)] = endings(project)
    assert (bedrock.requests, done.returncode, status) == ([], 1, "failed")
    assert reason.startswith("The price of acme.unpriced-v1 is unknown, so --max-cost cannot stop this run.")


def test_a_model_that_passes_calls_on_goes_by_the_price_of_the_one_it_holds(project, bedrock):
    source = """
    class Logged(ScriptedModel):
        def stream(self, *args, **kwargs):
            return self.replies[0].stream(*args, **kwargs)

    team.model = Logged(team.model)
    team("Go.")
    """
    record(project, ENDLESS + source)

    assert (len(bedrock.requests), endings(project)) == (3, [("failed", STOPPED)])


def test_a_provider_that_reports_no_usage_is_stopped_by_an_estimate(project, bedrock):
    nothing = {"inputTokens": 0, "outputTokens": 0}
    bedrock.script = lambda request: Reply("word " * 8000, [("again", {})], usage=nothing, chunk=10_000)
    record(project, ENDLESS + '    team("Go.")')

    assert (len(bedrock.requests), endings(project)) == (2, [("failed", STOPPED)])


def test_a_program_that_outlives_the_recording_calls_no_model(project, bedrock):
    source = """
        solo = paid("solo")
        solo("Go.")
        if not os.fork():
            for stream in range(3):
                os.close(stream)
            while os.path.exists(os.environ["RESEARCH_TUI_CHANNEL"]):
                time.sleep(0.01)
            try:
                solo("Again.")
            except RuntimeError as error:
                with open("told", "w") as file:
                    file.write(str(error))
    """
    project.record(project.script(with_helpers(source)), flags=LIMIT)
    until(lambda: (told := project.folder / "told").exists() and "--max-cost" in told.read_text())

    assert len(bedrock.requests) == 1


async def test_it_holds_under_watch_and_after_a_restart(project, bedrock):
    command = project.warm_script(with_helpers(ENDLESS + '    team("Go.")'))
    with closing(WatchedProgram(ProgramTerminal(command, None, 0.25))) as program:
        program.start(lambda: None)
        until(lambda: program.exit_code)
        program.restart()
        until(lambda: program.exit_code)

    assert (len(bedrock.requests), endings(project)) == (6, [("failed", STOPPED)] * 2)


@pytest.mark.parametrize("source", [ENDLESS, CHILDREN], ids=["one agent", "child processes"])
def test_a_python_team_is_stopped_too(project, bedrock, source):
    project.write("app.py", with_helpers(source))
    done = run_warm("ask", *LIMIT, "--team", "app.py:team", "Go.")

    assert (len(bedrock.requests), done.returncode, endings(project)) == (3, 1, [("failed", STOPPED)])


def test_for_a_team_file_it_takes_the_place_of_the_configs_limit(project, bedrock):
    config = project.write("config.toml", "[limits]\ndollars = 99\n", prelude="")
    options = "--config", config, "--provider", "bedrock", "--model", MODEL, "--team", "chat"
    bedrock.script = lambda request: Reply("word", stop_reason="max_tokens", usage=DIME)
    done = run_warm("ask", "--max-cost", "0.1", *options, "Write about tea.")

    assert (len(bedrock.requests), done.returncode != 0) == (1, True)
    assert "Stopped at the limit of $0.1 (--max-cost)." in done.stderr


@pytest.mark.parametrize("value", ["0", "-1", "nan", "inf", "ten"])
def test_a_bad_amount_is_refused_before_the_program_starts(project, value):
    done = run_warm("record", "--max-cost", value, "--", "touch", "ran")

    assert (done.returncode, (project.folder / "ran").exists()) == (2, False)
    assert f"'{value}' is not an amount above 0" in done.stderr


def test_an_agent_that_a_team_files_tool_runs_is_held_to_it(project, bedrock):
    solo = '[agents.solo]\nprompt = "Delegate."\ntools = ["use_agent"]'
    team = project.write("team.toml", f'format = 1\nkind = "agent"\n{solo}', prelude="")
    asked = {"prompt": "Go.", "system_prompt": "inner"}
    bedrock.script = lambda request: Reply(tools=[("use_agent", asked)], usage=DIME)
    run_warm("ask", *LIMIT, "--provider", "bedrock", "--model", MODEL, "--team", team, "Go.")

    [(status, reason)] = endings(project)
    assert [request.system == "inner" for request in bedrock.requests] == [False, True, True]
    assert (status, reason) == ("failed", STOPPED)
