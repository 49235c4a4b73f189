"""An ordinary Strands program to try `watch` on. It needs no account, because its model is scripted.

research-tui watch -- python examples/scripted_newsroom.py

The writer's article never reaches the editor. docs/guides/lost-handoff.md shows how to find that and fix it.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from typing import Any

from newsroom import share_prose  # noqa: F401
from strands import Agent
from strands.models import Model
from strands.multiagent import Swarm

# The scripted model ignores these prompts, but they are part of each request, as a real model's would be.
PROMPTS = {
    "researcher": "Find the key facts, then hand off to the writer.",
    "writer": "Write a short article, then hand off to the editor.",
    "editor": "Polish the article.",
}
FACTS = "Message queues hold work until a worker is free, and deliver it again if that worker fails."
ARTICLE = (
    "A queue is a waiting room for work. A sender leaves a message and carries on, and a worker takes it up "
    "once it has the time. When orders arrive faster than they can be packed, the line grows and nothing "
    "breaks. If a worker dies halfway through, the message comes back for another one to finish. The price "
    "is that a message may arrive twice, so every worker must be able to repeat a job without doing harm."
)


class ScriptedModel(Model):
    """Stands in for a language model. It types out a fixed reply, then hands off if it has a target."""

    def __init__(self, reply: Callable[[str], str], target: str = "", message: str = "") -> None:
        self.reply = reply
        self.handoff = {"agent_name": target, "message": message}

    def get_config(self) -> dict[str, str]:
        return {"model_id": "scripted"}

    def update_config(self, **config: Any) -> None:
        raise NotImplementedError

    def structured_output(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    async def stream(self, messages: Any, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        first = len(messages) == 1
        text = self.reply(str(messages)) if first else "Done."
        yield {"messageStart": {"role": "assistant"}}
        for word in text.split():
            await asyncio.sleep(0.03)
            yield {"contentBlockDelta": {"delta": {"text": f"{word} "}}}
        yield {"contentBlockStop": {}}
        hands_off = first and self.handoff["agent_name"]
        if hands_off:
            use = {"name": "handoff_to_agent", "toolUseId": "handoff"}
            yield {"contentBlockStart": {"start": {"toolUse": use}}}
            yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(self.handoff)}}}}
            yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "tool_use" if hands_off else "end_turn"}}
        # A real model counts its tokens. This one counts four characters as a token.
        read, written = len(str(messages)) // 4, len(text) // 4
        usage = {"inputTokens": read, "outputTokens": written, "totalTokens": read + written}
        yield {"metadata": {"usage": usage, "metrics": {"latencyMs": 0}}}


def edit(given: str) -> str:
    return ARTICLE if ARTICLE in given else "I was asked to polish an article, but I was never given one."


def newsroom() -> Swarm:
    models = {
        "researcher": ScriptedModel(lambda _: "I have the key facts.", "writer", FACTS),
        "writer": ScriptedModel(lambda _: ARTICLE, "editor", "Please polish my article."),
        "editor": ScriptedModel(edit),
    }
    swarm = Swarm([Agent(model, name=name, system_prompt=PROMPTS[name]) for name, model in models.items()])
    # swarm.add_hook(share_prose)
    return swarm  # noqa: RET504


if __name__ == "__main__":
    print("This example's model is scripted: every reply is fixed text.")
    newsroom()("Write about queues. (The model is scripted.)")
