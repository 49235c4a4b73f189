"""What a team knows of the conversation: the earlier turns, or all that an object has kept from them."""

import pickle
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .. import facts
from ..sessions import manager_of
from ..subjects import kind_of, task_text


def as_messages(history: Iterable[Sequence[str]]) -> list[Any]:
    """Each turn is a question and its answer."""
    spoken = (pair for turn in history for pair in zip(("user", "assistant"), turn, strict=True))
    return [{"role": role, "content": [{"text": text}]} for role, text in spoken]


def give_history(team: Any, history: Sequence[facts.Turn], question: str) -> str:
    """Returns the team's task. A Swarm or a Graph takes no messages, so its task holds the earlier turns."""
    if not history or _has_session(team):
        return question
    if kind_of(team) != "agent":
        turns = (f"User: {turn['question']}\n\nAssistant: {turn['answer']}" for turn in history)
        return "\n\n".join(["The conversation so far:", *turns, f"The user now asks: {question}"])
    team.messages = team.messages + as_messages((turn["question"], turn["answer"]) for turn in history)
    return question


def remembers(team: Any, history: Sequence[facts.Turn]) -> bool:
    """The function that builds an agent may have given it the conversation, from a store of its own."""
    return kind_of(team) == "agent" and bool(history) and history[-1]["question"] in task_text(team.messages)


def members(team: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The team and all that it holds, each with the nodes that lead to it."""
    yield path, team
    if kind_of(team) in ("swarm", "graph"):
        for name, node in team.nodes.items():
            yield from members(node.executor, (*path, name))


def messages_of(team: Any) -> dict[tuple[str, ...], list[Any]]:
    return {path: list(each.messages) for path, each in members(team) if kind_of(each) == "agent"}


def set_messages(team: Any, messages: dict[tuple[str, ...], list[Any]]) -> None:
    for path, each in members(team):
        if path in messages and kind_of(each) == "agent" and not _has_session(each):
            each.messages = messages[path]


def saved(team: Any) -> str | None:
    """Its agents' messages and its shared context. Only another process of this team ever reads them."""
    shared = team.shared_context.context if kind_of(team) == "swarm" else {}
    try:
        return b64encode(pickle.dumps((messages_of(team), shared))).decode()
    except Exception:  # A hook may have put any object there. The earlier turns then stand in.
        return None


def restore(team: Any, memory: str) -> None:
    messages, shared = pickle.loads(b64decode(memory))
    set_messages(team, messages)
    if kind_of(team) == "swarm":
        team.shared_context.context.update(shared)


def _has_session(agent: Any) -> bool:
    """Its messages are those of its session. If we changed them, the manager would lose its place in that."""
    return kind_of(agent) == "agent" and bool(manager_of(agent) and agent.messages)
