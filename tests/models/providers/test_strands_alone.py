"""Why two of Strands' model classes are extended. When one of these fails, delete that subclass."""

from strands.models.ollama import OllamaModel
from strands.models.openai import OpenAIModel

from tests.support.bedrock import Reply


def break_off(request):
    return Reply("Half a rep", no_stop=True)


async def test_strands_takes_half_a_reply_from_openai_for_a_whole_one(serve):
    serve("openai", break_off)
    assert await stop_reasons(OpenAIModel(model_id="m")) == ["end_turn"]


async def test_strands_takes_half_a_reply_from_ollama_for_a_whole_one(serve):
    server = serve("ollama", break_off)
    assert await stop_reasons(OllamaModel(server.url, model_id="m")) == ["end_turn"]


async def stop_reasons(model):
    events = model.stream([{"role": "user", "content": [{"text": "Hi"}]}])
    return [event["messageStop"]["stopReason"] async for event in events if "messageStop" in event]
