"""What the openai provider does when a server refuses a request."""

import pytest
from strands.types.exceptions import ContextWindowOverflowException

from research.config.settings import ModelSettings, Settings
from research.models.failures import brief
from research.models.providers import Models
from tests.support import openai_servers as servers
from tests.support.model_calls import call, greet, look_up
from tests.support.model_server import Reply
from tests.support.openai_servers import refused, replies_in
from tests.support.providers import KEY, OpenAIServer, sent

compatible = servers.compatible
TOOLS = [look_up.tool_spec, look_up.tool_spec | {"name": "other"}]


def models(**settings):
    return Models(Settings(provider="openai", model="m", models=ModelSettings(**settings)))


async def ask(model, text="Hi", **more):
    return [event async for event in model.stream([{"role": "user", "content": [{"text": text}]}], **more)]


@pytest.mark.parametrize(
    ("url", "local"),
    [("", False), ("https://mine.openai.azure.com/openai/v1", False), ("http://127.0.0.1:8000/v1", True)],
)
def test_only_openais_and_azures_servers_are_not_local(monkeypatch, url, local):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    assert models().factory.is_local is local


@pytest.mark.parametrize("where", ["error", "stream_error"])
async def test_a_refused_tool_choice_is_left_out_from_then_on(compatible, where):
    refusal = Reply(**{where: (400, "This model does not support tool_choice")})
    server = compatible(
        OpenAIServer, lambda request: refusal if "tool_choice" in request.body else greet(request)
    )
    built = models()
    for cached in (False, True):
        model = built.model("fast", cache_conversation=cached)
        events = await ask(model, tool_specs=TOOLS, tool_choice={"any": {}})
        assert sum("messageStart" in event for event in events) == 1
    assert [request.body.get("tool_choice") for request in server.requests] == ["required", None, None]


async def test_a_form_that_did_not_help_is_not_remembered(compatible):
    server = compatible(OpenAIServer, lambda request: refused("Something about tool_choice"))
    model = models().model("fast")
    for _ in range(2):
        with pytest.raises(Exception, match="Something about"):
            await ask(model, tool_specs=TOOLS, tool_choice={"any": {}})
    assert [request.body.get("tool_choice") for request in server.requests] == ["required", None] * 2


@pytest.mark.parametrize(
    ("part", "words", "limit"),
    [
        ("max_tokens", "'max_tokens' is not supported with this model.", "max_completion_tokens"),
        ("stream_options", "stream_options: Extra inputs are not permitted", "max_tokens"),
    ],
)
async def test_a_refused_parameter_is_sent_only_once(compatible, part, words, limit):
    server = compatible(OpenAIServer, lambda request: refused(words) if part in request.body else Reply("Hi"))
    model = models().model("fast")
    assert [await call(model), await call(model)] == ["Hi", "Hi"]
    assert [request.body[limit] for request in server.requests[1:]] == [8192, 8192]


async def test_a_server_that_refuses_its_own_reasoning_gets_none(compatible):
    def script(request):
        if not replies_in(request):
            call = {"index": 0, "id": "a", "function": {"name": "look_up", "arguments": '{"topic": "SQS"}'}}
            return Reply(servers.delta("tool_calls", reasoning="Hm.", tool_calls=[call]))
        is_back = "reasoning" in replies_in(request)[0]
        return refused("property 'reasoning' is unsupported") if is_back else greet(request)

    server = compatible(servers.RawServer, script)
    assert (await call(models().model("fast"), look_up), len(server.requests)) == ("Hello", 3)


async def test_a_model_that_takes_tools_only_through_responses_stays_there(compatible):
    server = compatible(servers.ResponsesServer, greet)
    server.chat_refusal = refused(
        "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
    )
    model = models().model("fast")
    for _ in range(2):
        await ask(model, tool_specs=TOOLS, tool_choice={"any": {}})
    assert ["input" in request.body for request in server.requests] == [False, True, True]
    body = server.requests[-1].body
    assert (body["tool_choice"], body["tools"][0]["strict"]) == ("required", False)


async def test_a_gateway_without_the_responses_api_is_not_said_to_lack_the_model(compatible):
    compatible(OpenAIServer, lambda request: refused("To use function tools, use /v1/responses."))
    with pytest.raises(Exception, match="To use function tools"):
        await call(models().model("fast"))


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply("Half a rep", no_stop=True), "connection cut"),
        (Reply("Half a rep", cut=True), "connection cut"),
        (Reply(stream_error=("server_error", "Oops")), "service error"),
        (Reply(stream_error=("rate_limit_exceeded", "Slow down")), "throttled"),
        (Reply(stream_error=("context_length_exceeded", "No")), "the input is too long for the model"),
    ],
)
async def test_a_failure_of_the_responses_api_is_named(compatible, reply, cause):
    compatible(servers.ResponsesServer, lambda request: reply)
    with pytest.raises(Exception) as failure:
        await ask(models().model("fast"))
    assert brief(failure.value) == cause


@pytest.mark.parametrize(
    "words",
    [
        "request (9000 tokens) exceeds the available context size (4096 tokens), try increasing it",
        "Context size has been exceeded.",
        "Cannot truncate prompt with n_keep (9000) >= n_ctx (4096)",
        "the model is loaded with context length of only 4096 tokens",
        "The decoder prompt (length 9000) is longer than the maximum model length of 4096.",
        "Your input exceeds the context window of this model.",
        "The input token count (9000) exceeds the maximum number of tokens allowed (4096).",
        "Your request exceeded model token limit: 4096",
        "prompt is too long: 9000 tokens > 4096 maximum",
    ],
)
async def test_an_overflow_is_named_in_the_servers_words_however_it_comes(compatible, words):
    replies = [refused(words), Reply("Hal", stream_error=(500, words)), Reply(sent({"error": words}))]
    compatible(servers.RawServer, lambda request: replies.pop())
    model = models().model("fast")
    while replies:
        with pytest.raises(ContextWindowOverflowException) as failure:
            await ask(model)
        assert words in str(failure.value)


@pytest.mark.parametrize(("limit", "limit_after"), [(8192, None), (3500, 3500)])
async def test_a_prompt_that_fits_a_small_context_is_answered_whatever_the_limit(
    compatible, limit, limit_after
):
    server = compatible(servers.VllmServer, greet)
    model = models(max_tokens=limit).model("fast")
    await ask(model, "word " * 2000)
    await ask(model)
    answered = [request for request in server.requests if not request.reply.error]
    assert [request.body.get("max_tokens") for request in answered] == [None, limit_after]


@pytest.mark.parametrize("words", [3000, 4000])
async def test_a_prompt_that_leaves_no_room_for_the_reply_is_an_overflow(compatible, words):
    compatible(servers.VllmServer, lambda request: Reply("Hal", stop_reason="max_tokens"))
    with pytest.raises(ContextWindowOverflowException, match="4096"):
        await ask(models().model("fast"), "word " * words)
