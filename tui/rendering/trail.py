"""What `follow` says, on the command line and in the inspector."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from research.analysis.follow import Sighting, Trail
from research.run.records import HandoffRecord
from research.run.state import RunState
from research.text.display import one_line
from tui.rendering import wording
from tui.rendering.blocks import GAP, Link, Paragraph, StyledText, labelled, styled

if TYPE_CHECKING:
    from research.analysis.text_search import Excerpt

HAS, LACKS = "◆", "◇"
_STEPS_LISTED = 300
_PLACES = {
    "question": "the question",
    "system": "{agent}'s system prompt",
    "tools": "the description of {agent}'s tools",
    "input": "{agent}'s input",
    "reply": "{agent}'s reply",
    "tool_input": "{agent}'s call to {tool}",
    "tool_result": "the result of {agent}'s tool {tool}",
    "answer": "the answer",
}


def about_trail(state: RunState, trail: Trail) -> Iterator[Paragraph]:
    if not trail.sightings:
        yield styled((wording.quoted(trail.text), "strong"), " appears nowhere in this run.")
        return
    yield from _summary(state, trail)
    yield GAP
    steps: list[Sighting | HandoffRecord] = [*trail.sightings, *trail.dropped]
    steps.sort(key=lambda step: step.event.seq if isinstance(step, HandoffRecord) else step.seq)
    sent = {each.handoff.number for each in trail.sightings if each.handoff}
    quoted = None
    for step in steps[:_STEPS_LISTED]:
        if isinstance(step, HandoffRecord):
            yield from _dropped(step, step.number in sent)
            continue
        yield _sighting(step)
        excerpt = _excerpt(step.excerpt)
        if excerpt != quoted:
            quoted = excerpt
            yield excerpt
    if len(steps) > _STEPS_LISTED:
        yield styled((f"… and {len(steps) - _STEPS_LISTED:,} more", "muted"))


def place_of(sighting: Sighting) -> str:
    if sighting.handoff:
        return wording.handoff_name(sighting.handoff)
    agent = one_line(sighting.visit.agent) if sighting.visit else ""
    return _PLACES[sighting.place].format(agent=agent, tool=one_line(sighting.tool))


def _summary(state: RunState, trail: Trail) -> Iterator[Paragraph]:
    stop, holders = trail.stop, trail.holders
    without = ", ".join(name for name in state.latest if name not in holders)
    answered = "has it" if trail.sightings[-1].place == "answer" else "lacks it"
    rows: dict[str, StyledText] = {
        "Text": (
            wording.quoted(trail.text) + (", only inside longer words" if trail.in_words else ""),
            "strong",
        ),
        "First in": (place_of(trail.sightings[0]), ""),
        "Given to": (one_line(", ".join(trail.given), 1000) or "no model", ""),
        "Stopped at": (wording.handoff_name(stop), "bad") if stop else ("no handoff", "good"),
        "Never had it": (one_line(without, 1000), ""),
        "The answer": (answered if state.finished and state.finished.answer else "", ""),
    }
    yield from (labelled((f"{name:14}", "muted"), value) for name, value in rows.items() if value[0])


def _sighting(sighting: Sighting) -> Paragraph:
    visit, handoff = sighting.visit, sighting.handoff
    again = f"  visit {visit.number}" if visit and visit.number > 1 and not handoff else ""
    link = Link("handoff", handoff.number) if handoff else None
    return styled((f"{HAS} ", "active"), f"In {place_of(sighting)}", (again, "muted"), link=link)


def _dropped(handoff: HandoffRecord, was_sent: bool) -> Iterator[Paragraph]:
    sender, receiver = one_line(handoff.event.source), one_line(handoff.event.target)
    yield styled(
        (f"✗ Left behind at {wording.handoff_name(handoff)}", "bad"), link=Link("handoff", handoff.number)
    )
    had = "The handoff held it" if was_sent else f"{sender} had it"
    yield styled((f"{had}, but {receiver} was not given it.", "muted"), indent=2)


def _excerpt(excerpt: "Excerpt") -> Paragraph:
    # The bars keep a space at either end, which `split` would drop.
    before, after = (" ".join(f"|{text}|".split())[1:-1] for text in (excerpt.before, excerpt.after))
    found = one_line(excerpt.found, 120)
    return styled((before.lstrip(), "muted"), (found, "found"), (after.rstrip(), "muted"), indent=2)
