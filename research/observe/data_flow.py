"""Tells whose output each call in a program was given. Only the texts can show that."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from research.probe import facts
from research.run.events import InputPart
from research.text.provenance import Provenance, Strength

Accepts = Callable[[int, InputPart, Strength], bool]
"""Takes a sender's id, where its output was found, and how plainly."""


class _Output(NamedTuple):
    """Stands for the invocation that wrote it."""

    id: int
    tick: int


def _is_sender(
    accepts: Accepts, part: InputPart, written: int | None, output: _Output, strength: Strength
) -> bool:
    return (written is None or output.tick < written) and accepts(output.id, part, strength)


class DataFlow:
    """Follows calls that may pass work to each other, such as a script's or those of one tool."""

    def __init__(self) -> None:
        self._provenance: Provenance[_Output] = Provenance()
        self._tasks: dict[int, str] = {}
        """Those of the invocations that are running."""
        self._outputs: dict[int, _Output] = {}

    def began(self, fact: facts.Began, near: Iterable[int], accepts: Accepts) -> list[facts.Received]:
        """One for each sender. Where several said the same, the first of those that are `near` is taken."""
        self._tasks[fact["id"]] = fact["task"]
        given = fact.get("given") or {"system_prompt": "", "prompt_tick": None, "messages": []}
        inputs: list[tuple[InputPart, str]] = [
            ("task", fact["task"]),
            ("system_prompt", given["system_prompt"]),
        ]
        inputs += [("messages", text) for text in given["messages"]]
        nearest = [self._outputs[each] for each in near if each in self._outputs]
        received: dict[int, facts.Received] = {}
        for part, text in inputs:
            # A prompt cannot hold an output that was written after it.
            written = given["prompt_tick"] if part == "system_prompt" else None
            is_sender = partial(_is_sender, accepts, part, written)
            for output, (start, end) in self._provenance.copies_in(text, nearest, is_sender):
                received.setdefault(
                    output.id, {"sender": output.id, "found_in": part, "text": text[start:end]}
                )
        return list(received.values())

    def member_began(self, fact: facts.NodeBegan) -> None:
        """A team's result holds the output of each of its members."""
        if fact["parent"] in self._tasks:
            self._tasks[fact["id"]] = self._tasks[fact["parent"]]

    def ended(self, fact: facts.Ended) -> None:
        """It takes the end of any invocation, and heeds those that it has seen begin."""
        task = self._tasks.pop(fact["id"], None)
        if task is not None and fact["outcome"] == "done" and (fact["text"] or fact.get("structured")):
            output = self._outputs[fact["id"]] = _Output(fact["id"], fact.get("tick", 0))
            self._provenance.add_output(output, fact["text"], task, fact.get("structured"))
