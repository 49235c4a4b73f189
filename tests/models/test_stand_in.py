"""Other tests count on the Bedrock stand-in to refuse what Bedrock refuses."""

import boto3
import pytest
from botocore.exceptions import ClientError

from tests.support.bedrock import Reply

TOOLS = {"toolConfig": {"tools": [{"toolSpec": {"name": "ping", "inputSchema": {"json": {}}}}]}}
ASKING = {"role": "user", "content": [{"text": "Hi"}]}
CALLING = {"role": "assistant", "content": [{"toolUse": {"toolUseId": "a", "name": "ping", "input": {}}}]}
ONE_AT_A_TIME = {"additionalModelRequestFields": {"tool_choice": {"disable_parallel_tool_use": True}}}


def result(**fields):
    return {"role": "user", "content": [{"toolResult": {"toolUseId": "a", **fields}}]}


@pytest.mark.parametrize(
    ("messages", "options", "refusal"),
    [
        ([{"role": "user", "content": [{"text": " "}]}], {}, "is blank"),
        ([ASKING, ASKING], {}, "alternate"),
        ([ASKING, CALLING, ASKING], TOOLS, "Expected toolResult"),
        ([ASKING, CALLING, result(status="error", content=[])], TOOLS, "cannot be empty"),
        ([ASKING, CALLING, result(content=[{"text": "pong"}])], {}, "toolConfig"),
        ([ASKING], ONE_AT_A_TIME, "while providing tools"),
    ],
)
def test_a_malformed_conversation_is_refused(serve, messages, options, refusal):
    serve("bedrock", lambda request: Reply("Unused"))
    client = boto3.Session().client("bedrock-runtime")
    with pytest.raises(ClientError, match=f"ValidationException.*{refusal}"):
        client.converse_stream(modelId="claude", messages=messages, **options)
