"""Makes sense of a run from whose file a line was deleted.

Visits, handoffs and pieces of text are numbered by their place in the file. After a lost one, the numbers
would lead to another agent's work and to text that no model was given.
"""

from collections import Counter
from itertools import chain

from research.run import events as ev

_MISSING = "A line of this run's file is missing here."
_NAME_NO_PLACE = (ev.Evidence, ev.EvidenceExtended, ev.Notice, ev.Printed, ev.RunFinished)


def around_gap(events: list[ev.Event], gap: int) -> list[ev.Event]:
    """`gap` is how many events come before the first one that is missing."""
    if any(isinstance(event, ev.Notice) and event.text.startswith(_MISSING) for event in events):
        return events  # An export of such a run.
    before, after, text = events[:gap], events[gap:], _MISSING
    if not _numbers_hold(events):
        after = [event for event in after if isinstance(event, _NAME_NO_PLACE)]
        text += " The steps after it depend on it, so only the sources and the result are shown."
    return [*before, ev.Notice(text, warning=True, seq=before[-1].seq + 1, time=before[-1].time), *after]


def _numbers_hold(events: list[ev.Event]) -> bool:
    """With one missing, the last of its kind is named by a number that is too high."""
    counts = Counter(map(type, events))
    handoffs, pieces = [0], [-1]
    for event in events:
        match event:
            case ev.ModelStarted():
                pieces += chain(event.system, event.tools, *event.messages)
            case ev.ModelFinished():
                pieces += event.reply
            case ev.AgentStarted():
                handoffs += event.handoffs or ()
            case ev.Finding():
                handoffs.append(event.handoff or 0)
    visits = (getattr(event, "visit_id", 0) or 0 for event in events)
    return (
        max(counts[ev.AgentFinished], *visits) <= counts[ev.AgentStarted]
        and counts[ev.ModelFinished] <= counts[ev.ModelStarted]
        and max(handoffs) <= counts[ev.Handoff]
        and max(pieces) < sum(len(getattr(event, "pieces", ())) for event in events)
    )
