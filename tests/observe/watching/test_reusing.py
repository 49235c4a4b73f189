"""A watched program runs again with reuse, on both versions of Strands."""

import subprocess
from contextlib import closing

import pytest

from research.observe.reuse import Reuse
from research.observe.reuse_plan import ReusePlan
from research.observe.watching.launch import Launch
from research.observe.watching.listener import Listener
from research.run import events as ev
from research.store.history import find_runs
from tests.support import scripted
from tests.support.bedrock import BedrockServer
from tests.support.counted_programs import HELPERS, calls_paid_for
from tests.support.openai_servers import ResponsesServer
from tests.support.providers import OpenAIServer
from tests.support.scripted import Reply, command, of_type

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
    program = project.warm_script(HELPERS + TWO_QUESTIONS, python)
    # In a new interpreter, so that nothing which differs between processes, such as a hash, can match.
    first = project.record([python, "app.py", "Be plain."])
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


WITH_OPENAI = ("strands.multiagent", "strands.models.openai", "strands.models.openai_responses")
REUSING = ["--reuse", "recording", "--reuse-tools"]


@pytest.mark.parametrize(
    ("kind", "model"),
    [
        (BedrockServer, "models.BedrockModel(endpoint_url=sys.argv[1])"),
        (OpenAIServer, "models.OpenAIModel(client_args={'base_url': sys.argv[1] + '/v1'}, model_id='m')"),
    ],
    ids=["Bedrock", "OpenAI"],
)
def test_another_server_is_asked_afresh(project, monkeypatch, kind, model):
    program = project.warm_script(
        f"from strands import models\nAgent(model={model})('Who?')", modules=WITH_OPENAI
    )
    with kind(lambda _: Reply("One.")) as one, kind(lambda _: Reply("Other.")) as other:
        for name, value in one.environment().items():
            monkeypatch.setenv(name, value)
        project.record([*program, one.url])
        printed = [project.record([*program, server.url], flags=REUSING).stdout for server in (one, other)]

    assert ([text.strip() for text in printed], len(one.requests)) == (["One.", "Other."], 1)


class RememberingServer(ResponsesServer):
    """The id of each response is the place of its request."""

    def events(self, request, reply):
        for data in super().events(request, reply):
            yield data and data.replace(b"resp_1", b"%d" % (len(self.requests) - 1))


def test_a_server_that_keeps_the_conversation_hears_every_turn(project, monkeypatch):
    def recall(request):
        earlier = request.body.get("previous_response_id")
        return Reply(server.requests[int(earlier)].text if earlier else "Hello.")

    source = """
        from strands.models.openai_responses import OpenAIResponsesModel
        for name in sys.argv[1:]:
            clerk = Agent(model=OpenAIResponsesModel(model_id="m", stateful=True), callback_handler=None)
            clerk(f"I am {name}")
            print(clerk("Who am I?"), end="")
    """
    with RememberingServer(recall) as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        project.record([*project.warm_script(source, modules=WITH_OPENAI), "Ann"])
        again = project.record(
            [*project.warm_script(source, modules=WITH_OPENAI), "Bob", "Ann"], flags=REUSING
        )

    assert (again.stdout, len(server.requests)) == ("I am Bob\nI am Ann\n", 6)
    assert "state that its server holds" in of_type(project.runs()[-1], ev.Notice)[-1].text


def test_other_calls_of_a_model_give_what_they_would_without_reuse(project):
    source = """
        from strands.middleware import InvokeModelStage, ModelStopReason

        async def ask(reply):
            chunks = ScriptedModel(reply).stream([{"role": "user", "content": [{"text": "Go."}]}])
            deltas = [it["contentBlockDelta"] async for it in chunks if "contentBlockDelta" in it]
            return deltas[0]["delta"]["text"]

        async def judging(context, proceed):
            async for event in proceed(context):
                if isinstance(event, ModelStopReason):
                    print("judged", await ask("Sound."))
                yield event

        async def signing(context, proceed):
            async for event in proceed(context):
                if isinstance(event, ModelStopReason):
                    event["stop"][1]["content"][0]["text"] += " Signed."
                yield event

        for middleware in (judging, signing):
            solo = agent("solo", "Done.", system_prompt=middleware.__name__, callback_handler=None)
            solo.add_middleware(InvokeModelStage, middleware)
            print(solo("Go."), end="")
        print(asyncio.run(ask("Outside any turn.")))
    """
    first = project.record(project.warm_script(source))
    again = project.record(project.warm_script(source), flags=REUSING)

    assert first.stdout == again.stdout == "judged Sound.\nDone.\nDone. Signed.\nOutside any turn.\n"
    assert "Reused 4 of 4 model calls" in again.stderr


def test_a_typed_reply_is_never_one_for_another_class(project, python, monkeypatch):
    def fill_in(request):
        [spec] = (tool["toolSpec"] for tool in request.body["toolConfig"]["tools"])
        return Reply(
            tools=[(spec["name"], {name: name for name in spec["inputSchema"]["json"]["properties"]})]
        )

    source = """
        from pydantic import create_model
        from strands.models import BedrockModel
        Order = create_model("Order", **{sys.argv[1]: (str, "missing")})
        new = lambda: Agent(model=BedrockModel(model_id="m"), callback_handler=None)
        typed = new()("Go.", structured_output_model=Order).structured_output
        print(typed, new().structured_output(Order, "Go."))
    """
    with BedrockServer(fill_in) as bedrock:
        for name, value in bedrock.environment().items():
            monkeypatch.setenv(name, value)
        project.record([*project.warm_script(source, python), "item"])
        for field in ("item", "price"):
            again = project.record([*project.warm_script(source, python), field], flags=REUSING)
            assert again.stdout == f"{field}='{field}' {field}='{field}'\n"


def test_a_reused_tool_does_not_run_after_the_recorder_was_killed(project, python):
    source = """
    payer = lead(lambda: open("payments", "a").write("x"))
    echo("first")("Hi.")
    if os.path.exists("kill"):
        os.kill(os.getppid(), signal.SIGKILL)
        time.sleep(0.3)
    payer("Pay.")
    open("results", "a").write(payer.messages[2]["content"][0]["toolResult"]["status"] + " ")
    """
    project.record(project.warm_script(source, python))
    project.touch("kill")
    project.record(project.script(source, python), flags=("--reuse", "recording", "--reuse-tools"))

    assert [(project.folder / name).read_text() for name in ("payments", "results")] == [
        "x",
        "success error ",
    ]


def test_a_tool_whose_result_cannot_be_given_back_is_not_run_again(project):
    source = """lead(lambda: str(open("payments", "a").write("x")) + " password=Tr0ub4dor3xKq")("Pay.")"""
    project.record(command := project.warm_script(source))
    project.record(command, flags=("--reuse", "recording", "--reuse-tools"))

    end = project.runs()[-1].events[-1]
    assert ((project.folder / "payments").read_text(), end.status) == ("x", "partial")
    assert "work was not run again" in end.reason


@pytest.mark.parametrize("way", ["record", "team"])
async def test_a_tool_does_not_run_again_if_its_call_cannot_be_answered(project, monkeypatch, way):
    source = """
    payer = lead(lambda: open("payments", "a").write("x"))
    if __name__ == "__main__":
        payer("Pay.")
    """
    command = project.warm_script(source)
    project.record(command)
    plan = ReusePlan(project.runs(), tools=True)
    answer = Reuse.answer

    async def failing(self, step):
        if step["fact"] == "tool_call":
            raise RuntimeError("A fault of ours.")
        return await answer(self, step)

    monkeypatch.setattr(Reuse, "answer", failing)
    if way == "team":
        with scripted.opened(f"{project.folder / 'app.py'}:payer", plan) as session:
            await scripted.follow(session.ask("Pay."))
    else:
        with (
            closing(Launch(command, plan)) as launch,
            closing(Listener(launch, lambda run: None, plan)) as it,
        ):
            it.start()
            subprocess.run(command, env=launch.environment, check=True)

    call = scripted.of_type(project.runs()[-1], ev.ToolFinished)[0]
    assert "The tool did not run" in call.result
    assert (project.folder / "payments").read_text() == "x"
