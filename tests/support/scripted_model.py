"""A scripted Strands model. It imports nothing of the product, so a watched program can use it too."""

import asyncio
import copy
import json

from strands import Agent, tool
from strands.models import Model

from tests.support.model_server import Reply, Request

HANG = object()
"""A reply that never comes."""


class ScriptedModel(Model):
    """Gives its replies in turn, and fails when they run out.

    A reply is a text, a `Reply`, an exception to raise, `HANG`, or a function of the request that gives one.
    """

    def __init__(self, *replies):
        self.replies = replies
        self.requests = []

    def get_config(self):
        return {"model_id": "scripted"}

    def update_config(self, **config):
        raise NotImplementedError

    def structured_output(self, *_, **__):
        raise NotImplementedError

    async def stream(self, messages, tool_specs=None, system_prompt=None, system_prompt_content=None, **_):
        messages = copy.deepcopy([{"role": each["role"], "content": each["content"]} for each in messages])
        body = {"system": system_prompt_content, "messages": messages, "tools": copy.deepcopy(tool_specs)}
        request = Request("scripted", body, messages, system_prompt, [t["name"] for t in tool_specs or ()])
        self.requests.append(request)
        assert len(self.requests) <= len(self.replies), "The script has run out"
        reply = self.replies[len(self.requests) - 1]
        reply = reply(request) if callable(reply) else reply
        if reply is HANG:
            await asyncio.Event().wait()
        if isinstance(reply, Exception):
            raise reply
        for event in _events(Reply(reply) if isinstance(reply, str) else reply, len(self.requests)):
            yield event
            await asyncio.sleep(0)


def _events(reply, call):
    yield {"messageStart": {"role": "assistant"}}
    if reply.text:
        yield from ({"contentBlockDelta": {"delta": {"text": piece}}} for piece in reply.pieces)
        yield {"contentBlockStop": {}}
    for index, (name, arguments) in enumerate(reply.tools):
        use = {"name": name, "toolUseId": f"use_{call}_{index}"}
        yield {"contentBlockStart": {"start": {"toolUse": use}}}
        yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(arguments)}}}}
        yield {"contentBlockStop": {}}
    yield {"messageStop": {"stopReason": reply.reason}}
    usage = {"inputTokens": 100, "outputTokens": 10, "totalTokens": 110}
    yield {"metadata": {"usage": usage, "metrics": {"latencyMs": 1}}}


def agent(name, *replies, **options):
    return Agent(name=name, model=ScriptedModel(*replies), **options)


def lead(work, *replies):
    """An agent whose one tool is this function."""
    return agent(
        "lead", *replies or (calls("work"), "All done."), tools=[tool(name="work", description="Work.")(work)]
    )


def calls(name, /, said="", **arguments):
    return Reply(said, [(name, arguments)])


def hands(target, message="Over to you.", context=None, said=""):
    return calls("handoff_to_agent", said, agent_name=target, message=message, context=context or {})
