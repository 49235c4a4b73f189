"""Brings the events of a run that an earlier release stored up to date. The file is left as it is."""

from msgspec import structs

from research.run import events as ev


def upgrade(events: list[ev.Event]) -> list[ev.Event]:
    started, *others = events
    assert isinstance(started, ev.RunStarted)
    return [_with_origin(started), *others]


def _with_origin(started: ev.RunStarted) -> ev.RunStarted:
    if started.origin:
        return started
    if started.command:
        return structs.replace(started, origin="watched")
    return structs.replace(started, origin="team_file" if started.shape.from_team_file else "python_team")
