"""A plain Strands swarm on Amazon Bedrock, which needs AWS credentials.

research-tui --team examples/newsroom.py:newsroom

The writer's article never reaches the editor. docs/guides/lost-handoff.md shows how to find that and fix it.
"""

from strands import Agent
from strands.hooks import AfterNodeCallEvent
from strands.multiagent import Swarm


def newsroom() -> Swarm:
    researcher = Agent(
        name="researcher",
        system_prompt="Hand off to the writer, with the key facts about the topic in your message.",
    )
    writer = Agent(
        name="writer",
        system_prompt="Write a 300-word article as your reply. Then hand off to the editor in one sentence.",
    )
    editor = Agent(
        name="editor",
        system_prompt="Polish the writer's article and reply with it. If you have none, say so and stop.",
    )
    swarm = Swarm([researcher, writer, editor], entry_point=researcher)
    # swarm.add_hook(share_prose)
    return swarm  # noqa: RET504


def share_prose(event: AfterNodeCallEvent) -> None:
    """Puts what an agent wrote into the swarm's shared context, which every later agent is given."""
    swarm = event.source
    node = swarm.nodes[event.node_id]
    replies = [message["content"] for message in node.executor.messages if message["role"] == "assistant"]
    prose = "\n\n".join(block["text"] for reply in replies for block in reply if "text" in block)
    swarm.shared_context.add_context(node, "prose", prose)
