"""Programs that call a stand-in for Bedrock, and the bill that the stand-in would send for them."""

import textwrap

from tests.support.model_server import Reply

MODEL = "global.anthropic.claude-sonnet-4-6"
DIME = {"inputTokens": 30_000, "outputTokens": 1_000}
"""At that model's $3 and $15 a million, this usage costs $0.105."""
_HELPERS = f"""
import boto3
from strands.models import BedrockModel
from strands.multiagent import GraphBuilder
from strands.multiagent.base import MultiAgentBase, MultiAgentResult, NodeResult, Status

MODEL = "{MODEL}"
HELLO = [{{"role": "user", "content": [{{"text": "Hello."}}]}}]

def paid(name, **options):
    options.setdefault("model", MODEL)
    return Agent(name=name, system_prompt=name, callback_handler=None, **options)

def chain(**nodes):
    builder = GraphBuilder()
    for name, node in nodes.items():
        builder.add_node(node, name)
    for sender, receiver in zip(nodes, [*nodes][1:]):
        builder.add_edge(sender, receiver)
    return builder.set_max_node_executions(9).build()

def node(work):
    class Custom(MultiAgentBase):
        async def invoke_async(self, task, invocation_state=None, **_):
            return work()
    return Custom()

async def text_of(chunks):
    deltas = [it["contentBlockDelta"]["delta"] async for it in chunks if "contentBlockDelta" in it]
    return "".join(delta["text"] for delta in deltas)

"""


def with_helpers(source):
    return _HELPERS + textwrap.dedent(source)


def tool_then_text(request, **options):
    """Calls the first tool on offer, once, and then answers."""
    if request.tools and "toolResult" not in request.messages[-1]["content"][0]:
        return Reply(tools=[(request.tools[0], {})], **options)
    return Reply(f"The reply of {request.system[:20] or 'the model'}.", **options)


def billed_tokens(server):
    return sum(request.usage["totalTokens"] for request in server.requests if request.usage)


def billed_dollars(server):
    used = [request.usage for request in server.requests if request.usage]
    return sum(3 * each["inputTokens"] + 15 * each["outputTokens"] for each in used) / 1e6
