"""What every check has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import ClassVar

from research.run import events as ev
from research.run.records import HandoffRecord
from research.run.state import RunState
from research.text.display import one_line

_EVIDENCE_SHOWN = 5


class Check(ABC):
    """Finds one kind of fault in one run.

    It is shown the events one by one, each after the state has taken it in. That is how a live run gets
    a finding at once, and how a check stays linear in the length of the run.
    """

    kind: ClassVar[ev.FindingKind]

    def __init__(self, state: RunState) -> None:
        self.state = state

    @abstractmethod
    def after(self, event: ev.Event) -> Iterator[ev.Finding]:
        """The findings that this event has brought to light."""

    def finding_at(
        self, handoff: HandoffRecord, detail: str, evidence: Iterable[str], advice: str
    ) -> ev.Finding:
        shown = tuple(map(one_line, islice(evidence, _EVIDENCE_SHOWN)))
        return ev.Finding(self.kind, detail, handoff.event.source, handoff.number, shown, advice)
