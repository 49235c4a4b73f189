"""Brings the events of a run that an earlier release stored up to date. The file is left as it is.

This is the only place that knows how older runs differ. Each step leaves a current run unchanged, and
works event by event, since a fork holds copies of the events of a parent that may be older than itself.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from string import Formatter

from msgspec import UNSET, structs

from research.config import paths
from research.probe.wording import INPUTS_HEADING
from research.run import events as ev
from research.run.pieces import fits
from research.run.records import HandoffRecord, ModelCall, Request
from research.run.state import RunState
from research.text.display import as_json
from research.text.labels import Label, Reason
from research.text.word_lists import word_lists

_LONGEST_REASON = 3000
_GUESSED_KINDS = (ev.FindingKind.NOT_FORWARDED, ev.FindingKind.NO_PROGRESS, ev.FindingKind.UNSUPPORTED_FIGURE)


def upgrade(events: list[ev.Event]) -> list[ev.Event]:
    started, *others = events
    assert isinstance(started, ev.RunStarted)
    if not started.origin and started.shape.from_team_file:
        others = [_with_marks_apart(_with_fields_for_wording(event)) for event in others]
    if not started.origin:
        others = [_with_labels(event) for event in others]
    others = [_with_level(_with_direct_handoff(event)) for event in others]
    started = _with_origin(started)
    upgraded = [started, *_with_altered(_with_visit_ids(others))]
    return _with_edges_tested(upgraded) if started.origin == "watched" else upgraded


def predates_secret_shapes(started: ev.RunStarted) -> bool:
    """Whether its file may still hold a secret together with the name or address that gives it away."""
    return not started.origin


def last_recording_without_a_file() -> str:
    """Recordings once had no files, and only the id of the last one was kept. Empty if there is none."""
    try:
        return paths.runs_folder().with_name("last-recording").read_text("utf-8", "replace").strip()
    except OSError:
        return ""


def _with_origin(started: ev.RunStarted) -> ev.RunStarted:
    if started.origin:
        return started
    if started.command:
        return structs.replace(started, origin="watched")
    return structs.replace(started, origin="team_file" if started.shape.from_team_file else "python_team")


def _with_fields_for_wording(event: ev.Event) -> ev.Event:
    """Earlier releases told these facts of a team file's run only by an id's prefix or by their wording."""
    match event:
        case ev.ToolStarted() if event.tool_use_id.startswith("rule-"):
            early = event.tool_use_id.startswith("rule-early-")
            return structs.replace(event, by_rule=True, early=early or UNSET)
        case ev.Evidence(url=None) if event.title.startswith("strands_tools "):
            return structs.replace(event, tool=event.title.partition(" {")[0])
        case ev.Evidence(url=None) if event.title.endswith("()") or "=" in event.title.partition("(")[2]:
            return structs.replace(event, tool=event.title.partition("(")[0])
        case ev.Handoff(kind="return") if "stopped" in event.context:
            return structs.replace(event, stopped=str(event.context["stopped"]))
    return event


def _with_labels(event: ev.Event) -> ev.Event:
    """Why a run ended was once stored only in English, and translated by its wording when it was shown."""
    if not isinstance(event, ev.RunFinished) or event.reasons or len(event.reason) > _LONGEST_REASON:
        return event
    reasons: list[Reason] = []
    rest = event.reason
    while rest:
        part: Reason = _label_at_start(rest) or rest.partition(" ")[0]
        rest = rest[len(str(part)) :].removeprefix(" ")
        if isinstance(part, str) and reasons and isinstance(reasons[-1], str):
            part = f"{reasons.pop()} {part}"
        reasons.append(part)
    has_label = any(isinstance(reason, Label) for reason in reasons)
    return structs.replace(event, reasons=tuple(reasons)) if has_label else event


def _label_at_start(text: str) -> Label | None:
    for label_id, wording in word_lists(__file__)["reasons"].items():
        values: dict[str, str | int] = {}
        name, at = None, 0
        for literal, next_name, _, _ in Formatter().parse(wording):
            end = text.find(literal, at) if name else at
            value = text[at:end]
            # A value stays within its sentence, and one that begins the sentence is a single word.
            if end < 0 or not text.startswith(literal, end) or (". " if at else " ") in value:
                break
            if name:
                values[name] = value
            name, at = next_name, end + len(literal)
        else:
            return Label(label_id, text[:at], values)
    return None


def _with_marks_apart(event: ev.Event) -> ev.Event:
    """A citation that was partly wrong was once marked as a whole, as in `[1, 9 ⚠ unverified 9]`."""
    if not isinstance(event, ev.RunFinished) or "⚠ unverified " not in event.answer + event.written:
        return event

    def apart(citation: re.Match[str]) -> str:
        missing = citation["missing"].split(", ")
        numbers: list[int] = []
        for part in citation["cited"].replace("、", ",").replace(";", ",").replace("–", "-").split(","):
            ends = [int(end) for end in part.split("-")]
            numbers += range(ends[0], ends[-1] + 1) if 0 < ends[-1] - ends[0] < 100 else ends
        found = "".join(f"[{number}]" for number in numbers if str(number) not in missing)
        return f"{found}[{citation['missing']} ⚠ unverified]"

    marked = re.compile(
        r"\[(?P<cited>\d{1,6}(?: ?[,、;–-] ?\d{1,6}){0,50}) ⚠ unverified (?P<missing>[\d, ]+)\]"
    )
    return structs.replace(
        event, answer=marked.sub(apart, event.answer), written=marked.sub(apart, event.written)
    )


def _with_direct_handoff(event: ev.Event) -> ev.Event:
    """Only the id that Strands makes up for it once showed that a tool had handed off by itself."""
    if isinstance(event, ev.ToolStarted) and event.tool_use_id.startswith(f"tooluse_{ev.HANDOFF_TOOL}_"):
        return structs.replace(event, direct=True)
    return event


def _with_level(event: ev.Event) -> ev.Event:
    """Findings once had no level, and these kinds were judged from words. Today's checks may confirm one."""
    if isinstance(event, ev.Finding) and not event.level:
        return structs.replace(event, level="hint" if event.kind in _GUESSED_KINDS else "fault")
    return event


def _with_edges_tested(events: list[ev.Event]) -> list[ev.Event]:
    """A script's calls once had an edge wherever one followed another, whether or not anything passed."""
    edges = [each for each in events if isinstance(each, ev.Handoff) and each.kind == "edge"]
    if not edges or any(each.found_in for each in edges):
        return events
    state = RunState.of(events)
    tested: dict[int, ev.Event] = {}
    for handoff in (each for each in state.handoffs if each.event.kind == "edge"):
        edge = tested[id(handoff.event)] = _tested(state, handoff)
        if edge.assumed:  # What was found there is kept, but fails no check.
            tested |= {id(each): structs.replace(each, level="hint") for each in handoff.findings}
    return [tested.get(id(event), event) for event in events]


def _tested(state: RunState, edge: HandoffRecord) -> ev.Handoff:
    from research.text.provenance import Provenance

    sender, given = edge.sender, _prompt_and_task(state, edge.first_call)
    if (
        not (sender and sender.calls and given)
        or INPUTS_HEADING in given["task"]
        or edge.event.made_by == "user"
    ):
        return edge.event
    provenance: Provenance[str] = Provenance()
    asked = _prompt_and_task(state, sender.calls[0])
    for text in asked.values():
        provenance.add_wording(text)
    # Structured output is the input of the last tool call, after which the model says nothing.
    said = sender.calls[-1].text
    structured = sender.tools[-1].arguments if sender.tools and not said.strip() else None
    provenance.add_output(sender.agent, said, asked.get("task", ""), structured)
    found_in = next((part for part, text in given.items() if provenance.copies_in(text)), None)
    return structs.replace(edge.event, found_in=found_in or UNSET, assumed=UNSET if found_in else True)


def _prompt_and_task(state: RunState, call: ModelCall | None) -> dict[ev.InputPart, str]:
    def text_of(blocks: object) -> str:
        if not isinstance(blocks, list):
            return str(blocks or "")
        return "\n".join(str(each.get("text", "")) for each in blocks if isinstance(each, dict))

    match call and state.request(call, skip=len(call.messages) - 1):
        case Request(system=system, messages=[{"content": content}]):
            return {"task": text_of(content), "system_prompt": text_of(system)}
    return {}


def _with_altered(events: Iterable[ev.Event]) -> Iterator[ev.Event]:
    """Only their marks once showed that redaction or a limit had changed a reply or a result."""
    pieces: list[str] = []
    for event in events:
        if isinstance(event, ev.ModelStarted | ev.ModelFinished):
            pieces += event.pieces
        if isinstance(event, ev.ModelFinished) and event.altered is UNSET:
            reply = "".join(pieces[number] for number in event.reply) if fits(event.reply, pieces) else ""
            event = structs.replace(event, altered=_has_marks(reply))
        elif isinstance(event, ev.ToolFinished) and event.altered is UNSET:
            returned = as_json(event.returned) if isinstance(event.returned, dict) else event.result
            event = structs.replace(event, altered=_has_marks(returned))
        yield event


def _has_marks(text: str) -> bool:
    marks = re.compile(
        r"\[redacted\]|\[nested deeper than \d+ levels\]|\ufffd|\[\d+ bytes[\],]"
        r"|more characters are not recorded\]|Left out to fit [\d,]+ characters"
    )
    return bool(marks.search(text))


def _with_visit_ids(events: Iterable[ev.Event]) -> Iterator[ev.Event]:
    """Visits once had no ids. An agent made one at a time, and each took all the handoffs waiting for it."""
    visits = handoffs = 0
    latest: dict[str, int] = {}
    unfinished: dict[str, ev.AgentStarted] = {}
    waiting: dict[str, list[int]] = defaultdict(list)
    for event in events:
        if isinstance(event, ev.AgentStarted):
            visits += 1
            if event.visit_id is UNSET:
                if earlier := unfinished.get(event.agent):
                    yield _stopped(earlier, event)
                arrived = tuple(waiting.pop(event.agent, ()))
                event = structs.replace(event, visit_id=visits, parent_id=None, handoffs=arrived)
                unfinished[event.agent] = event
            latest[event.agent] = visits
        elif isinstance(event, ev.VisitEvent) and event.visit_id is UNSET and event.agent_name in latest:
            event = structs.replace(event, visit_id=latest[event.agent_name])
        if isinstance(event, ev.AgentFinished):
            unfinished.pop(event.agent, None)
        elif isinstance(event, ev.Handoff):
            handoffs += 1
            waiting[event.target].append(handoffs)
        yield event


def _stopped(visit: ev.AgentStarted, cause: ev.Event) -> ev.AgentFinished:
    return ev.AgentFinished(
        visit.agent, visit.visit, "stopped", visit_id=visit.visit_id, seq=cause.seq, time=cause.time
    )
