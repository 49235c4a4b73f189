"""Describes an agent or a team, and finds a name for an agent that was given none."""

import dis
import sys
import weakref
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any, Literal

from . import facts
from .models import describe_model
from .scope import TICKS, current_scope
from .wording import UNNAMED_AGENT

_GENERIC_NAMES = ("", "agent", "default")
_PROMPT_CHARACTERS = 32
_KINDS: tuple[Literal["agent", "swarm", "graph"], ...] = ("agent", "swarm", "graph")


@dataclass
class _Creation:
    """Where and when the program made an agent."""

    key: str
    """What tells it from other agents of its name."""
    variable: str = ""
    """The variable or attribute that it was assigned to."""
    function: str = ""
    task: str = ""
    """The task of a workflow for which it was made."""
    tick: int | None = None
    prompt_hash: int | None = None
    messages: frozenset[int] = frozenset()
    """The hashes of the texts that its messages held when it last ended."""


_creations: dict[int, _Creation] = {}
"""By each agent's id."""


def kind_of(subject: Any) -> Literal["agent", "swarm", "graph", "other"]:
    """By the names of its classes, so that no module of Strands has to be imported to ask."""
    names = {cls.__name__.lower() for cls in type(subject).__mro__ if cls.__module__.startswith("strands.")}
    return next((kind for kind in _KINDS if kind in names), "other")


def is_remote(subject: Any) -> bool:
    return any(cls.__module__ == "strands.agent.a2a_agent" for cls in type(subject).__mro__)


def describe(subject: Any, node: str | None = None) -> facts.Subject:
    """A team's member goes by the id of its `node`."""
    kind = kind_of(subject)
    if kind == "agent":
        return describe_agent(subject, node)
    if kind == "other":
        return {
            "kind": kind,
            "name": node or (is_remote(subject) and subject.name) or type(subject).__name__,
            "key": str(id(subject)),
            "prompt_hash": None,
            "model": type(subject).__name__,
            "tools": [],
            "description": "",
        }
    edges = None
    if kind == "swarm":
        nodes = sorted(subject.nodes.values(), key=lambda each: each.executor is not subject.entry_point)
    else:
        nodes = sorted(subject.nodes.values(), key=lambda each: each not in subject.entry_points)
        order = list(subject.nodes)
        pairs = {(edge.from_node.node_id, edge.to_node.node_id) for edge in subject.edges}
        edges = sorted(map(list, pairs), key=lambda pair: [*map(order.index, pair)])
    described = {each.node_id: describe(each.executor, each.node_id) for each in nodes}
    return {"kind": kind, "nodes": described, "edges": edges}


def describe_agent(agent: Any, node: str | None = None) -> facts.Agent:
    creation = _creations.get(id(agent)) or _Creation(str(id(agent)))
    name, key, prompt_hash = agent.name, creation.key, None
    if name == UNNAMED_AGENT and creation.task:
        name = creation.task
    elif name == UNNAMED_AGENT:
        name = _recognisable_name(agent, creation.variable, creation.function)
        prompt_hash = hash(agent.system_prompt)
        key = f"{key} {prompt_hash}"
    return {
        "kind": "agent",
        "name": node or name,
        "key": key,
        "prompt_hash": prompt_hash,
        "model": describe_model(agent.model)["id"],
        "tools": agent.tool_names,
        "description": agent.description or "",
    }


def task_text(task: Any) -> str:
    """Strands takes a text, content blocks or whole messages."""
    if isinstance(task, list):
        return "\n".join(filter(None, map(task_text, task)))
    if isinstance(task, dict):
        return task_text(task.get("text") or task.get("content"))
    return task if isinstance(task, str) else ""


def given_to(agent: Any, task: str) -> facts.Given:
    """What it remembers of its own earlier calls is left out, since nobody has handed it that."""
    creation = _creations.get(id(agent)) or _Creation("")
    prompt = agent.system_prompt or ""
    texts = (text for text in _texts_in(agent.messages) if hash(text) not in creation.messages)
    return {
        "system_prompt": prompt,
        "prompt_tick": creation.tick if creation.prompt_hash == hash(prompt) else None,
        "messages": [text for text in texts if text != task],
    }


def note_messages(agent: Any) -> None:
    if creation := _creations.get(id(agent)):
        creation.messages = frozenset(map(hash, _texts_in(agent.messages)))


def _texts_in(messages: Any) -> Iterator[str]:
    """The program may have put anything there. Strands will tell it so."""
    with suppress(LookupError, TypeError, AttributeError):
        texts = (block.get("text") for message in messages for block in message["content"])
        yield from (text for text in texts if isinstance(text, str))


def structured_output(result: Any) -> Any:
    """The older `Agent.structured_output` returns the object itself."""
    with suppress(Exception):
        return getattr(result, "structured_output", result).model_dump(mode="json", warnings=False)
    return None


def note_creation(agent: Any) -> None:
    """Call it from the wrapper of `Agent.__init__`. It follows the new agent out through each `return`."""
    frame: FrameType | None = sys._getframe(1)
    places, variable, function, task = [], "", "", ""
    while frame:
        code = frame.f_code
        is_ours = frame.f_globals.get("__package__") == __package__
        if not is_ours and frame.f_locals.get("self") is not agent:  # Else it is a subclass's __init__.
            places.append(f"{code.co_filename}:{code.co_firstlineno}:{frame.f_lasti}")
            function = function or (code.co_name if code.co_name.isidentifier() else "")
            if (target := _assigned_to(code, frame.f_lasti)) is not None:
                # The variables of Strands' own tools, such as `new_agent`, mean nothing to their user.
                module = str(frame.f_globals.get("__name__"))
                variable = "" if module.partition(".")[0] in ("strands", "strands_tools") else target
                if module == "strands_tools.workflow":
                    task = str(frame.f_locals.get("task", {}).get("task_id", ""))
                break
        frame = frame.f_back
    scope = current_scope()
    # A tool or a hook makes its agent anew for each call. To its author that is one agent.
    tick = next(TICKS)
    key = " ".join(places) if scope and scope.invocation else f"#{tick}"
    _creations[id(agent)] = _Creation(key, variable, function, task, tick, hash(agent.system_prompt or ""))
    weakref.finalize(agent, _creations.pop, id(agent), None)


@lru_cache(maxsize=256)
def _assigned_to(code: CodeType, offset: int) -> str | None:
    """The variable or attribute that takes the result of the call at this offset. None if it is returned."""
    after = (op for op in dis.get_instructions(code) if op.offset > offset and op.opname != "EXTENDED_ARG")
    first, second = next(after), next(after, None)
    if first.opname == "RETURN_VALUE":
        return None
    store = second if second and second.opname == "STORE_ATTR" and first.opname.startswith("LOAD") else first
    if not store.opname.startswith("STORE"):
        return ""
    # Python 3.13 joins a store with the instruction after it.
    return str(store.argval[0] if isinstance(store.argval, tuple) else store.argval or "")


def _recognisable_name(agent: Any, variable: str, function: str) -> str:
    """The best of the names that its author may know it by."""
    scope = current_scope()
    tool = getattr(scope.invocation, "tools", {}).get(scope.tool, "") if scope else ""
    words = (agent.system_prompt or "")[:200].split()
    prompt = " ".join(words)
    if len(prompt) > _PROMPT_CHARACTERS:
        prompt = f"{prompt[:_PROMPT_CHARACTERS].rsplit(' ', 1)[0]}…"
    names = agent.agent_id, variable, function if function == tool else "", prompt, tool, variable or function
    return next((name for name in names if name.strip("_") not in _GENERIC_NAMES), "agent")
