"""What the openai provider makes of other servers' replies, and what it sends back."""

import json

import pytest
from strands import Agent
from strands.models.openai import OpenAIModel

from research.config.settings import Settings
from research.models.providers import Models
from research.observe.forking import Fork
from research.run import events as ev
from tests.support import openai_servers as servers
from tests.support.aws_team import ORCHESTRATOR, AwsTeam, agent_of
from tests.support.harness import happens
from tests.support.model_calls import call, greet, look_up
from tests.support.model_server import Reply
from tests.support.openai_servers import delta, replies_in
from tests.support.providers import OpenAIServer, sent

compatible = servers.compatible
SQS, SNS = (json.dumps({"topic": topic}) for topic in ("SQS", "SNS"))
THINKING = [servers.DeepSeekServer, servers.OpenRouterServer, servers.GeminiServer, servers.ResponsesServer]


def model(name="m"):
    return Models(Settings(provider="openai", model=name)).model("fast")


def look_up_twice(request):
    looking = Reply(tools=[("look_up", {"topic": "SQS"}), ("look_up", {"topic": "SNS"})])
    return greet(request) if "All about" in request.text else looking


def piece(arguments, name="look_up", **fields):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


@pytest.mark.parametrize("kind", THINKING)
async def test_reasoning_goes_back_to_the_server_in_a_run_and_in_a_fork_after_a_restart(
    harness, compatible, kind
):
    server = compatible(kind, AwsTeam())
    settings = {"provider": "openai", "model": "m"}
    parent = await harness.run(question="Tell me more", **settings)
    harness.open(**settings)
    fork = await harness.fork(Fork.of(parent.stored(), 4)).finish()

    assert (parent.end.status, fork.end.status, fork.end.answer) == ("completed",) * 2 + (parent.end.answer,)
    assert "toolUse" in json.dumps(
        [each for each in server.requests if agent_of(each) == ORCHESTRATOR][-1].messages
    )
    refusals = [request.reply.error[1] for request in server.requests if request.reply.error]
    assert [words for words in refusals if "tool_choice" not in words and "v1/responses" not in words] == []


async def test_strands_alone_drops_the_reasoning(compatible):
    compatible(servers.DeepSeekServer, look_up_twice)
    with pytest.raises(Exception, match="must be passed back"):
        await call(OpenAIModel(model_id="m"), look_up)


async def test_a_server_that_sent_no_reasoning_gets_none(compatible):
    server = compatible(OpenAIServer, look_up_twice)
    await call(model(), look_up)
    [reply] = replies_in(server.requests[1])
    assert ({*reply}, {*reply["tool_calls"][0]}) == ({"role", "tool_calls"}, {"id", "type", "function"})


async def test_another_model_goes_on_without_the_first_ones_signatures(compatible):
    compatible(servers.GeminiServer, look_up_twice)
    agent = Agent(model("flash"), tools=[look_up], callback_handler=None)
    await agent.invoke_async("Hi")
    agent.model = model("pro")
    assert str(await agent.invoke_async("Again")) == "Hello\n"


async def test_a_follow_up_is_accepted_though_earlier_answers_are_kept_without_reasoning(compatible):
    compatible(servers.DeepSeekServer, look_up_twice)
    earlier = [{"role": role, "content": [{"text": "Hi"}]} for role in ("user", "assistant")]
    agent = Agent(model(), earlier, [look_up], callback_handler=None)
    assert str(await agent.invoke_async("Again")) == "Hello\n"


CALLS = {
    "no index": [piece(SQS, id="a"), piece(SNS, id="b")],
    "no index, in pieces": [piece("", id="a"), piece(SQS, None), piece("", id="b"), piece(SNS, None)],
    "no index, interleaved": [piece("", id="a"), piece("", id="b"), piece(SQS, id="a"), piece(SNS, id="b")],
    "one index": [piece(SQS, id="a", index=0), piece(SNS, id="b", index=0)],
    "no id": [piece("", index=0), piece("", index=1), piece(SQS, None, index=0), piece(SNS, None, index=1)],
    "neither": [piece(SQS, id=""), piece(""), piece(SNS, None)],
    "one id": [piece(SQS, id="a", index=0), piece(SNS, id="a", index=1)],
    "one id and index": [piece(SQS, id="a", index=0), piece(SNS, id="a", index=0)],
    "repeated names": [piece(SQS[:4], id="a"), piece(SQS[4:], id="a"), piece("", id="a"), piece(SNS, id="b")],
    "a late name": [piece("", None, id="a", index=0), piece(SQS, index=0), piece(SNS, id="b", index=1)],
    "objects": [piece(json.loads(SQS), id="a", index=0), piece(json.loads(SNS), id="b", index=1)],
    "a finish for each": [piece(SQS, id="a", index=0), delta("tool_calls"), piece(SNS, id="b", index=1)],
}


@pytest.mark.parametrize("form", CALLS)
async def test_two_streamed_calls_stay_two(compatible, form):
    calling = Reply(b"".join([*CALLS[form], delta("stop")]))
    server = compatible(servers.RawServer, lambda request: greet(request) if replies_in(request) else calling)
    assert await call(model(), look_up) == "Hello"
    *_, reply, first, second = server.requests[1].body["messages"]
    assert (first["content"], second["content"]) == ("All about SQS", "All about SNS")
    assert [each["id"] for each in reply["tool_calls"]] == [first["tool_call_id"], second["tool_call_id"]]
    assert first["tool_call_id"] != second["tool_call_id"]


async def test_usage_is_kept_when_a_chunk_without_a_delta_follows_it(compatible):
    usage = {"prompt_tokens": 5, "completion_tokens": 2, "total_tokens": 7}
    stream = delta("stop", content="Hi") + sent({"usage": usage}) + sent({"choices": [{"index": 0}]})
    compatible(servers.RawServer, lambda request: Reply(stream))
    result = await Agent(model(), callback_handler=None).invoke_async("Hi")
    assert result.metrics.accumulated_usage["totalTokens"] == 7


async def test_a_switch_to_the_responses_api_is_one_call_with_its_usage_and_stores_nothing(
    harness, compatible
):
    server = compatible(servers.ResponsesServer, greet)
    run = await harness.run(team="chat", provider="openai", model="m")
    _, request = server.requests
    [started], [finished] = run.of(ev.ModelStarted), run.of(ev.ModelFinished)
    assert (run.end.answer, started.model) == ("Hello", "m")
    assert finished.usage.input_tokens == request.usage["inputTokens"]
    assert (request.body["store"], request.body["max_output_tokens"]) == (False, 8192)


@pytest.mark.parametrize("kind", [OpenAIServer, servers.ResponsesServer])
async def test_cancelling_hangs_up(harness, compatible, kind):
    server = compatible(kind, lambda request: Reply("A long reply. " * 20, pause=60))
    harness.open(team="chat", provider="openai", model="m")
    run = harness.start()
    await run.until(ev.Text)
    run.cancel()
    await run.finish()
    assert await happens(server.requests[-1].hung_up)


@pytest.mark.parametrize("proxy", ["socks5://127.0.0.1:{port}", "http://127.0.0.1:{port}", "ftp://127.0.0.1"])
async def test_a_proxy_for_other_programs_is_not_used_for_loopback(compatible, monkeypatch, proxy):
    compatible(OpenAIServer, greet)
    with OpenAIServer(greet) as other:
        for name in ("ALL_PROXY", "HTTP_PROXY"):
            monkeypatch.setenv(name, proxy.format(port=other.url.rpartition(":")[2]))
        assert (await call(model()), other.connections) == ("Hello", 0)
