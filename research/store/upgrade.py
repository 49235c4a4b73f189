"""Brings the events of a run that an earlier release stored up to date. The file is left as it is."""

from msgspec import UNSET, structs

from research.run import events as ev
from research.text.labels import label


def upgrade(events: list[ev.Event]) -> list[ev.Event]:
    started, *others = events
    assert isinstance(started, ev.RunStarted)
    if not started.origin and started.shape.from_team_file:
        others = [_with_fields_for_wording(event) for event in others]
    return [_with_origin(started), *others]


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
        case ev.Handoff(kind="return") if "stopped" in event.context:
            return structs.replace(event, stopped=str(event.context["stopped"]))
        case ev.RunFinished(reason="You stopped the run."):
            return structs.replace(event, reasons=(label("stopped_by_user"),))
        case ev.RunFinished() if "Questions left open: " in event.reason:
            before, _, rest = event.reason.partition("Questions left open: ")
            numbers, _, after = rest.partition(".")
            reasons = (before.strip(), label("questions_left_open", numbers=numbers), after.strip())
            return structs.replace(event, reasons=tuple(reason for reason in reasons if reason))
    return event
