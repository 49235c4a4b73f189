"""Marks a conversation for the prompt cache only when another call is likely to read it.

A write to the cache costs a quarter more than plain input, and Strands writes on every call. But the
largest inputs, the reviewer's and the writer's, are sent once. Tools and system prompts are always marked.
"""

from typing import Any

from strands.types.content import Messages


def sparing_cache(messages: Messages, leads: bool, options: dict[str, Any]) -> dict[str, Any]:
    """The options of `Model.stream`. An agent that is on its second call is looping, unless it leads."""
    if messages and (leads or len(messages) == 1):
        return options | {"dynamic_trailing_blocks": len(messages[-1]["content"])}
    return options
