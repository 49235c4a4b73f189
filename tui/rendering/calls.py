"""Each model call of a visit: what it was given, what it replied, and the tools that then failed."""

from collections.abc import Iterator
from typing import Any

from research.analysis.messages import blocks_of, repeated_messages, role_of
from research.run.events import ToolFinished
from research.run.records import ModelCall, Visit
from research.run.state import RunState
from research.text.display import as_json, counted, one_line
from tui.rendering import wording
from tui.rendering.blocks import GAP, Paragraph, heading, paragraphs, styled


def about_calls(state: RunState, visit: Visit) -> Iterator[Paragraph]:
    """A later call shows only what it adds to the one before. The tools, being long, come last."""
    calls = visit.calls
    previous = None
    number = 0
    for step in visit.steps:
        if isinstance(step, ModelCall):
            number += 1
            yield from (
                GAP,
                styled((f"━ Call {number} of {len(calls)}", "active"), (_figures(step), "muted")),
            )
            yield from _request(state, step, previous)
            yield from (GAP, heading("Reply", "" if step.finished else "unfinished"))
            yield from _content(state.reply(step) or step.text)
            previous = step if step.started else previous
        elif step.finished and not step.finished.ok:
            yield from (GAP, styled((f"✗ {one_line(step.started.tool)} failed", "bad")))
            yield from (
                traceback(step.finished)
                if step.finished.traceback
                else paragraphs(step.finished.result, "bad")
            )
    offered: dict[str, list[int]] = {}
    for number, call in enumerate(calls, 1):
        request = state.request(call, skip=len(call.messages))
        for tool in request.tools if request else ():
            offered.setdefault(as_json(tool, indent=2), []).append(number)
    yield from (GAP, heading("Tools", "" if offered else "none"))
    for tool, numbers in offered.items():
        if len(numbers) < len(calls):
            yield styled((f"Only in call {', '.join(map(str, numbers))}", "muted"))
        yield from paragraphs(tool)


def traceback(finished: ToolFinished, indent: int = 0, last: int | None = None) -> Iterator[Paragraph]:
    """Whole, or only its `last` lines."""
    lines = (finished.traceback or "").rstrip().splitlines()
    if last and len(lines) > last:
        yield styled((f"… {counted(len(lines) - last, 'earlier line')}", "muted"), indent=indent)
        lines = lines[-last:]
    yield from paragraphs("\n".join(lines), "bad", indent)


def _figures(call: ModelCall) -> str:
    figures = [one_line(call.started.model)] if call.started else []
    if finished := call.finished:
        figures += [
            one_line(finished.stop_reason),
            "reused" if finished.reused else wording.spent(finished.usage),
        ]
    return "  " + " · ".join(figures)


def _request(state: RunState, call: ModelCall, previous: ModelCall | None) -> Iterator[Paragraph]:
    kept = repeated_messages(call, previous)
    if (request := state.request(call, skip=kept)) is None or call.started is None:
        return
    if not (previous and previous.started and previous.started.system == call.started.system):
        yield from (heading("System prompt"), *_content(request.system))
    else:
        repeated = f" and {counted(kept, 'message')}" if kept else ""
        yield styled((f"The same system prompt{repeated}.", "muted"))
    for number, message in enumerate(request.messages, kept + 1):
        yield from (GAP, heading(f"Message {number}", one_line(role_of(message))))
        if previous and blocks_of(message) == state.reply(previous):
            yield styled(("The reply above.", "muted"))
        else:
            yield from _content(blocks_of(message))


def _content(content: Any) -> Iterator[Paragraph]:
    if not content:
        yield styled(("none", "muted"))
        return
    for block in content if isinstance(content, list) else [content]:
        match block:
            case str(text) | {"text": str(text)}:
                yield from paragraphs(text)
            case {"toolUse": {"name": str(name), "input": given}}:
                yield styled((f"toolUse {one_line(name)}", "citation"))
                yield from paragraphs(as_json(given, indent=2))
            case {"toolResult": {"content": inside, **rest}}:
                yield styled((f"toolResult {wording.arguments(rest)}", "muted"))
                yield from _content(inside)
            case _:
                yield from paragraphs(as_json(block, indent=2), "muted")
