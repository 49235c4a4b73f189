"""A run's total is what the model's server billed. Where it cannot be, the run says so."""

import sys

import pytest

from research.run import events as ev
from tests.support.billing import MODEL, billed_dollars, billed_tokens, tool_then_text, with_helpers
from tests.support.model_server import Reply
from tests.support.programs import run_warm
from tests.support.providers import serve  # noqa: F401
from tui.rendering.calls import about_calls

pytestmark = pytest.mark.usefixtures("project")


@pytest.fixture
def bedrock(serve):  # noqa: F811
    return serve("bedrock", tool_then_text)


def runs_of(project, source, python=sys.executable):
    return project.runs_of(with_helpers(source), python)


def assert_is_the_bill(runs, server):
    total = sum((run.events[-1].usage for run in runs), ev.Usage())
    assert (total.tokens, total.incomplete) == (billed_tokens(server), ev.UNSET)
    assert total.cost_usd == pytest.approx(billed_dollars(server))
    assert {run.status for run in runs} == {"completed"}
    assert not [text for run in runs for text in warnings(run)]


def warnings(run):
    return [event.text for event in run.events if isinstance(event, ev.Notice) and event.warning]


def purposes(runs):
    return [call.started.purpose for run in runs for call in run.state().side_calls.values()]


SUMMARISING = """
    from strands.agent.conversation_manager import SummarizingConversationManager

    roles = enumerate(["user", "assistant"] * 4)
    past = [{"role": role, "content": [{"text": f"Old {number}."}]} for number, role in roles]
    manager = SummarizingConversationManager(summary_ratio=0.4, preserve_recent_messages=2)
    print(paid("clerk", messages=past, conversation_manager=manager)("And now?"))
"""


def overflow(server):
    def reply(request):
        if request.system == "clerk" and "Old 0." in request.text:
            return Reply(error=("ValidationException", "Input is too long for requested model"))
        return Reply("Now this." if request.system == "clerk" else "They spoke of old things.")

    # Strands asks for a summary with two user messages in a row, which the stand-in would refuse.
    server.script, server.refusal = reply, lambda request: None


def test_a_summary_is_counted_and_is_no_turn_of_the_conversation(project, python, bedrock):
    overflow(bedrock)
    [run] = runs_of(project, SUMMARISING, python)

    assert_is_the_bill([run], bedrock)
    state = run.state()
    [visit] = state.visits
    [summary] = visit.side_calls
    assert (summary.started.purpose, state.reply(summary)) == (
        "summary",
        [{"text": "They spoke of old things."}],
    )
    assert ([call.text for call in visit.calls], run.events[-1].written) == (["", "Now this."], "Now this.")
    assert state.request(visit.last_call).messages == bedrock.requests[-1].messages
    shown = "\n".join(str(each) for each in about_calls(state, visit))
    assert shown.index("Call 1 of 2") < shown.index("Summary of its history") < shown.index("Call 2 of 2")


def test_a_summary_is_reused_like_any_other_reply(project, bedrock):
    overflow(bedrock)
    runs_of(project, SUMMARISING)
    paid = billed_tokens(bedrock)
    again = project.record(project.warm_script(with_helpers(SUMMARISING)), flags=["--reuse", "last"])

    assert (again.stdout.strip(), billed_tokens(bedrock)) == ("Now this.", paid)


OTHER_CALLS = {
    "a hook": """
        from strands.hooks import BeforeInvocationEvent

        async def screen(event):
            await text_of(event.agent.model.stream(HELLO))

        solo = paid("solo")
        solo.hooks.add_callback(BeforeInvocationEvent, screen)
        solo("Go.")
    """,
    "a tool, three times at once": """
        @tool
        async def poll() -> str:
            '''Poll.'''
            model = BedrockModel(model_id=MODEL)
            return str(await asyncio.gather(*(text_of(model.stream(HELLO)) for _ in range(3))))

        paid("solo", tools=[poll])("Go.")
    """,
    "a tool, through boto3": """
        @tool
        def ask() -> str:
            '''Ask.'''
            return str(boto3.client("bedrock-runtime").converse(modelId=MODEL, messages=HELLO)["output"])

        paid("solo", tools=[ask])("Go.")
    """,
    "a custom node, through boto3": """
        def work():
            boto3.client("bedrock-runtime").converse(modelId=MODEL, messages=HELLO)
            return MultiAgentResult(status=Status.COMPLETED)

        builder = GraphBuilder().set_max_node_executions(9)
        builder.add_node(paid("writer"), "writer"), builder.add_node(node(work), "archive")
        builder.build()("Go.")
    """,
    "the script": """
        asyncio.run(text_of(BedrockModel(model_id=MODEL).stream(HELLO)))
        paid("solo")("Go.")
    """,
    "a model that asks another before it passes the call on": """
        class Guarded(ScriptedModel):
            def __init__(self):
                self.inner = BedrockModel(model_id=MODEL)

            async def stream(self, *args, **kwargs):
                await text_of(self.inner.stream(HELLO))
                async for chunk in self.inner.stream(*args, **kwargs):
                    yield chunk

        paid("solo", model=Guarded())("Go.")
    """,
}


@pytest.mark.parametrize("caller", OTHER_CALLS)
def test_a_call_outside_the_agents_loop_is_counted_once(project, python, bedrock, caller):
    runs = runs_of(project, OTHER_CALLS[caller], python)

    assert_is_the_bill(runs, bedrock)
    assert purposes(runs) == ["other"] * sum(request.text == "Hello." for request in bedrock.requests) != []


def test_middleware_that_judges_a_reply_as_it_streams_is_counted_apart(project, bedrock):
    source = """
        from strands.middleware import InvokeModelStage

        async def judging(context, proceed):
            await text_of(context.model.stream(HELLO))
            async for event in proceed(context):
                if "messageStop" in event.get("event", {}):
                    await text_of(context.model.stream(HELLO))
                yield event

        solo = paid("solo")
        solo.add_middleware(InvokeModelStage, judging)
        solo("Go.")
    """
    [run] = runs_of(project, source)

    assert_is_the_bill([run], bedrock)
    assert (purposes([run]), [call.text for call in run.state().visits[0].calls]) == (
        ["other", "other"],
        ["The reply of solo."],
    )


def test_the_tasks_of_a_workflow_are_counted(project, bedrock, monkeypatch):
    monkeypatch.setenv("STRANDS_WORKFLOW_DIR", str(project.folder / "workflows"))
    bedrock.script = lambda request: Reply("Done.")
    source = """
        from strands_tools import workflow

        tasks = [{"task_id": name, "description": "Work.", "dependencies": []} for name in "ab"]
        solo = paid("solo", tools=[workflow])
        solo.tool.workflow(action="create", workflow_id="w", tasks=tasks)
        solo.tool.workflow(action="start", workflow_id="w")
    """
    runs = runs_of(project, source)

    assert len(bedrock.requests) == 2
    assert_is_the_bill(runs, bedrock)


TYPED = """
    from pydantic import BaseModel

    class Rating(BaseModel):
        stars: int

    print(Agent(model=model).structured_output(Rating, "Rate it.").stars)
"""


def test_a_structured_output_is_counted_although_strands_drops_its_usage(project, serve):  # noqa: F811
    server = serve("openai", lambda request: Reply('{"stars": 4}', usage={"cacheReadInputTokens": 50}))
    model = '\n    from strands.models.openai import OpenAIModel\n    model = OpenAIModel(model_id="gpt-5")'
    [run] = runs_of(project, model + TYPED)

    usage = run.events[-1].usage
    assert (usage.tokens, usage.cache_read_tokens, usage.incomplete) == (billed_tokens(server), 50, ev.UNSET)
    assert (run.status, len(run.state().visits[0].calls)) == ("completed", 1)


def test_a_structured_output_that_does_not_fit_its_class_is_still_counted(project, bedrock):
    bedrock.script = lambda request: Reply(tools=[("Rating", {"stars": "many"})])
    project.record(project.warm_script(with_helpers("\n    model = MODEL" + TYPED)))

    [run] = project.runs()
    assert (run.status, run.events[-1].usage.tokens) == ("failed", billed_tokens(bedrock))


def test_a_litellm_model_is_counted_and_priced(project, serve, extras_python, monkeypatch):  # noqa: F811
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    usage = {"inputTokens": 100_000, "outputTokens": 10_000}
    server = serve("openai", lambda request: Reply('{"stars": 4}', usage=usage))
    model = """
    from strands.models.litellm import LiteLLMModel
    model = LiteLLMModel(model_id="openai/gpt-4o")
    Agent(model=model)("Go.")"""
    runs = runs_of(project, model + TYPED, extras_python)

    total = sum((run.events[-1].usage for run in runs), ev.Usage())
    assert (total.tokens, total.cost_usd) == (billed_tokens(server), pytest.approx(2 * 0.35))


@pytest.mark.parametrize(
    ("provider", "ttl", "said", "dollars"),
    [
        ("bedrock", "1h", 100_000, 0.60),
        ("bedrock", "1h", None, 0.60),
        ("bedrock", "5m", None, 0.375),
        ("anthropic", "1h", 40_000, 0.465),
    ],
)
def test_a_cache_write_is_priced_by_its_lifetime(project, serve, provider, ttl, said, dollars):  # noqa: F811
    usage = {"inputTokens": 0, "outputTokens": 0, "cacheWriteInputTokens": 100_000}
    serve(provider, lambda request: Reply("Kept.", usage=usage, hour_tokens=said))
    model = {
        "bedrock": f"models.BedrockModel(model_id={MODEL!r}",
        "anthropic": "models.AnthropicModel(model_id='claude-sonnet-4-6', max_tokens=99",
    }[provider]
    source = f"""
        from strands import models
        paid("solo", model={model}, cache_config=models.CacheConfig(strategy="auto", ttl="{ttl}")))("Go.")
    """
    [run] = runs_of(project, source)

    assert run.events[-1].usage.cost_usd == pytest.approx(dollars)


def test_a_total_that_is_short_says_so_wherever_it_is_shown(project, bedrock):
    source = """
        @tool
        def ask() -> str:
            '''Ask.'''
            reply = boto3.client("bedrock-runtime").converse_stream(modelId=MODEL, messages=HELLO)
            return str([*reply["stream"]])

        paid("solo", tools=[ask])("Go.")
    """
    [run] = runs_of(project, source)

    assert (run.status, run.events[-1].usage.incomplete) == ("completed", True)
    [warning] = warnings(run)
    assert f"solo made a call to {MODEL} whose tokens could not be read" in warning
    assert "+  Go." in run_warm("runs").stdout
    assert "tokens (incomplete)" in run_warm("export", "last", "--format", "report").stdout


def test_a_side_call_that_outlives_its_run_leaves_the_total_short(project, bedrock):
    source = """
        import contextvars, threading

        begun = threading.Event()

        async def archive():
            async for _ in BedrockModel(model_id=MODEL).stream(HELLO):
                begun.set()
                threading.Event().wait()

        @tool
        def note() -> str:
            '''Note.'''
            threading.Thread(target=contextvars.copy_context().run, args=(asyncio.run, archive())).start()
            begun.wait()
            return "Noted."

        paid("solo", tools=[note])("Go.")
        os._exit(0)
    """
    [run] = runs_of(project, source)

    assert run.events[-1].usage.incomplete is True
    assert warnings(run) == [
        "A model call was still going when this run ended, so its total leaves that out."
    ]


def test_a_provider_that_reports_no_usage_is_estimated_and_named(project, bedrock):
    bedrock.script = lambda request: Reply("word " * 400, usage={"inputTokens": 0, "outputTokens": 0})
    [run] = runs_of(project, 'paid("solo")("Go.")')

    usage = run.events[-1].usage
    assert (usage.output_tokens, usage.incomplete, usage.cost_usd > 0) == (500, True, True)
    assert warnings(run) == [f"{MODEL} reported no usage, so its tokens are guessed from the text."]


def test_that_is_said_once_however_many_agents_use_the_model(project, bedrock):
    bedrock.script = lambda request: Reply("Noted.", usage={"inputTokens": 0, "outputTokens": 0})
    [run] = runs_of(project, 'paid("first")("Go.")\npaid("second")("Go on.")')

    assert (len(run.state().visits), len(warnings(run))) == (2, 1)


def test_a_custom_node_is_taken_at_its_word_only_if_none_of_its_calls_was_seen(project, bedrock):
    source = """
        used = {"inputTokens": 900, "outputTokens": 100, "totalTokens": 1000}

        def result(**results):
            return MultiAgentResult(Status.COMPLETED, results, accumulated_usage=used)

        chain(seen=node(lambda: result(it=NodeResult(paid("inner")("Go.")))), unseen=node(result))("Go.")
    """
    [run] = runs_of(project, source)

    assert (run.events[-1].usage.tokens, run.events[-1].usage.cost_usd) == (
        billed_tokens(bedrock) + 1000,
        None,
    )
    assert [text.partition(",000")[0] for text in warnings(run)] == ["unseen says that it used 1"]
