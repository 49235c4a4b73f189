"""The way that a run took, on one line. Each agent and each arrow can be clicked."""

from collections.abc import Iterator

from rich.style import Style
from rich.text import Text

from research.run.records import Visit, has_fault
from research.run.state import RunState
from research.text.display import counted
from tui.rendering.theme import spinner, visit_mark
from tui.rendering.wording import short_name


def route(state: RunState, now: float, width: int) -> Text:
    """Each agent once, in the order reached. To fit, it drops the counts, then agents that did well."""
    steps = list(_steps(state, now, with_counts=True))
    if sum(step.cell_len for step in steps) > width:
        steps = list(_steps(state, now, with_counts=False))
    visits = list(state.latest.values())
    gap = Text(" …", "muted")
    over = sum(step.cell_len for step in steps) - width
    for at in range(len(steps) - 2, 0, -1):
        if over > 0 and visits[at].outcome == "done" and not (visits[at].review or visits[at].matched):
            # Agents that are dropped next to each other share one ellipsis.
            joins = steps[at + 1] is gap or not steps[at + 1]
            over -= steps[at].cell_len - (0 if joins else gap.cell_len)
            steps[at] = Text() if joins else gap
    return Text().join(steps)


def handoff_count(state: RunState) -> Text:
    flagged = sum(has_fault(handoff.findings) for handoff in state.handoffs)
    count = Text.assemble(
        (f" ⚠ {flagged} of" if flagged else "", "warn"), " ", counted(len(state.handoffs), "handoff")
    )
    return _button(count, "handoffs") if state.handoffs else Text()


def _steps(state: RunState, now: float, with_counts: bool) -> Iterator[Text]:
    senders: dict[str, dict[str, int]] = {name: {} for name in state.latest}
    for handoff in reversed(state.handoffs):
        senders.get(handoff.event.target, {})[handoff.event.source] = handoff.number
    before = None
    for name, visit in state.latest.items():
        step = Text()
        if before is not None:
            number = senders[name].get(before) or min(senders[name].values(), default=0)
            # Two agents that got their work from the same sender ran side by side.
            beside = before not in senders[name] and senders[name].keys() & senders[before].keys()
            # An agent that was handed nothing only came next, and an arrow would say more than that.
            arrow = Text(" + " if beside else " ► ", "name") if number else Text(" · ", "muted")
            step = _button(arrow, f"inspect({number})") if number else arrow
        is_counted = with_counts and visit.number > 1 and name != state.shape.orchestrator
        count = f" ×{visit.number}" if is_counted else ""
        agent = Text.assemble(short_name(name), " ", _mark(visit, now), (count, "muted"))
        yield Text.assemble(step, _button(agent, f"inspect_agent({visit.id})"))
        before = name


def _mark(visit: Visit, now: float) -> tuple[str, str]:
    if visit.ended is None:
        return spinner(now), "active"
    glyph, role = visit_mark(visit)
    if visit.review and not visit.review.answered:
        return str(visit.review.score) if role == "good" else f"{glyph} {visit.review.score}", role
    return glyph, role


def _button(text: Text, action: str) -> Text:
    text.stylize(Style(meta={"@click": action}))
    return text
