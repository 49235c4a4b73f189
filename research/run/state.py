"""A run's events, folded into its state. Live runs, replay, checks and exports all read this."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from research.run import events as ev
from research.run.pieces import fits, unpack
from research.run.records import Hop, ModelCall, Request, Source, ToolCall, Visit

Aside = ev.Notice | ev.Printed | ev.Retrying | ev.Finding | ev.Review
"""What Activity shows between the visits."""


@dataclass
class RunState:
    shape: ev.TeamShape = field(default_factory=ev.TeamShape)
    started: ev.RunStarted | None = None
    finished: ev.RunFinished | None = None
    seq: int = 0
    now: float = 0.0
    visits: list[Visit] = field(default_factory=list)
    latest: dict[str, Visit] = field(default_factory=dict)
    """Each agent's last visit."""
    hops: list[Hop] = field(default_factory=list)
    log: list[Hop | ev.Finding] = field(default_factory=list)
    """The handoffs, and the attempts that named no agent."""
    undelivered: list[Hop] = field(default_factory=list)
    """Handoffs whose receiver has not started yet."""
    arrivals: dict[str, list[Hop]] = field(default_factory=dict)
    """The handoffs that led to each agent's last visit."""
    activity: list[Visit | Aside] = field(default_factory=list)
    sources: dict[int, Source] = field(default_factory=dict)
    last_evidence: int = 0
    """The `seq` at which text was last added to the sources."""
    reviews: list[ev.Review] = field(default_factory=list)
    findings: list[ev.Finding] = field(default_factory=list)
    swarm: ev.SwarmStarted | None = None
    usage: ev.Usage = field(default_factory=ev.Usage)
    pieces: list[str] = field(default_factory=list)
    last_call: dict[str, ModelCall] = field(default_factory=dict)
    drafting: ModelCall | None = None
    """The call whose text is the answer so far."""
    retries: dict[str, ev.Retrying] = field(default_factory=dict)
    paused: ev.Paused | None = None
    paused_seconds: float = 0.0

    @classmethod
    def of(cls, events: Iterable[ev.Event]) -> "RunState":
        state = cls()
        for event in events:
            state.apply(event)
        return state

    @property
    def running(self) -> list[Visit]:
        return [visit for visit in self.latest.values() if visit.ended is None]

    @property
    def draft(self) -> str:
        return self.drafting.text if self.drafting else ""

    @property
    def score(self) -> int | None:
        return self.reviews[-1].score if self.reviews else None

    def seconds(self, now: float) -> float:
        """How long the run has worked, without its pauses."""
        if self.started is None:
            return 0.0
        end = self.finished or self.paused
        return max(0.0, (end.time if end else now) - self.started.time - self.paused_seconds)

    def last_visit_of(self, agents: Iterable[str]) -> Visit | None:
        visits = (self.latest[agent] for agent in agents if agent in self.latest)
        return max(visits, key=lambda visit: visit.seq, default=None)

    def is_inherited(self, seq: int) -> bool:
        return bool(self.started and self.started.parent and seq <= self.started.parent.inherited)

    def request(self, call: ModelCall | None) -> Request | None:
        if call is None or call.started is None:
            return None
        if not fits([number for message in call.messages for number in message], self.pieces):
            return None
        tools = unpack(call.started.tools, self.pieces)
        return Request(
            call.started.model,
            unpack(call.started.system, self.pieces),
            [unpack(message, self.pieces) for message in call.messages],
            tools if isinstance(tools, list) else [],
        )

    def apply(self, event: ev.Event) -> None:
        self.seq, self.now = event.seq, event.time
        match event:
            case ev.RunStarted():
                self.started, self.shape = event, event.shape
            case ev.TeamChanged():
                self.shape = event.shape
            case ev.SwarmStarted():
                self.swarm = event
            case ev.AgentStarted():
                self._start_visit(event)
            case ev.AgentFinished() if visit := self.latest.get(event.agent):
                visit.ended, visit.outcome = event.time, event.outcome
                self.retries.pop(event.agent, None)
            case ev.ModelStarted() | ev.Text() | ev.ModelFinished() | ev.Retrying():
                self._apply_model(event)
            case ev.ToolStarted() if visit := self.latest.get(event.agent):
                visit.steps.append(ToolCall(event))
            case ev.ToolFinished() if visit := self.latest.get(event.agent):
                if call := visit.awaiting(event.tool_use_id):
                    call.finished = event
            case ev.Evidence() | ev.EvidenceExtended():
                self._apply_evidence(event)
            case ev.Handoff():
                hop = Hop(len(self.hops) + 1, event, self.latest.get(event.source))
                self.hops.append(hop)
                self.log.append(hop)
                self.undelivered.append(hop)
            case ev.Review():
                self.reviews.append(event)
                self.activity.append(event)
                if visit := self.latest.get(event.agent):
                    visit.review = event
            case ev.Finding():
                self._apply_finding(event)
            case ev.Notice() | ev.Printed():
                self.activity.append(event)
            case ev.Paused():
                self.paused = event
            case ev.Resumed():
                self._resume(event)
            case ev.RunFinished():
                self._resume(event)
                self.finished = event
                self.close_visits()

    def close_visits(self) -> None:
        """Nothing runs any more, whether or not the events say so."""
        self.retries.clear()
        for visit in self.running:
            visit.ended, visit.outcome = self.now, "stopped"

    def _start_visit(self, event: ev.AgentStarted) -> None:
        if (earlier := self.latest.get(event.agent)) and earlier.ended is None:
            earlier.ended, earlier.outcome = event.time, "stopped"
        visit = self.latest[event.agent] = Visit(event.agent, event.visit, event.seq, event.time)
        self.visits.append(visit)
        self.activity.append(visit)
        self.arrivals[event.agent] = [hop for hop in self.undelivered if hop.handoff.target == event.agent]
        self.undelivered = [hop for hop in self.undelivered if hop.handoff.target != event.agent]
        for hop in self.arrivals[event.agent]:
            hop.receiver = visit

    def _apply_model(self, event: ev.ModelStarted | ev.Text | ev.ModelFinished | ev.Retrying) -> None:
        if isinstance(event, ev.ModelStarted | ev.ModelFinished):
            self.pieces += event.pieces
        visit, call = self.latest.get(event.agent), self.last_call.get(event.agent)
        if visit is None:
            return
        match event:
            case ev.ModelStarted():
                kept = call.messages[: event.kept] if call else ()
                self._add_call(visit, ModelCall(event, kept + event.messages))
                self.retries.pop(event.agent, None)
            case ev.Text():
                if call is None or not visit.steps or visit.steps[-1] is not call:
                    call = self._add_call(visit, ModelCall(None, call.messages if call else ()))
                call.chunks.append(event.text)
                if self.shape.orchestrator in (None, event.agent) and not self._another_is_drafting(call):
                    self.drafting = call
            case ev.ModelFinished() if call:
                call.finished = event
                if not self.is_inherited(event.seq):
                    visit.usage += event.usage
                    self.usage += event.usage
                if event.stop_reason == "tool_use" and event.agent == self.shape.orchestrator:
                    self.drafting = None
            case ev.Retrying():
                if call:
                    call.chunks.clear()
                self.retries[event.agent] = event
                self.activity.append(event)

    def _another_is_drafting(self, call: ModelCall) -> bool:
        """Parallel nodes stream at once. The answer pane stays with the first until it ends."""
        other = self.drafting
        return other is not None and other is not call and other.started is not None and not other.finished

    def _add_call(self, visit: Visit, call: ModelCall) -> ModelCall:
        visit.steps.append(call)
        self.last_call[visit.agent] = call
        return call

    def _apply_evidence(self, event: ev.Evidence | ev.EvidenceExtended) -> None:
        self.last_evidence = event.seq
        if isinstance(event, ev.Evidence):
            self.sources[event.id] = Source(
                event.id, event.title, event.url, event.published, [event.passage], event.agent
            )
            if visit := self.latest.get(event.agent or ""):
                visit.new_sources += 1
        elif source := self.sources.get(event.id):
            # A whole page takes the place of the search hits that were cut from it.
            source.passages = [*(old for old in source.passages if old not in event.passage), event.passage]

    def _apply_finding(self, event: ev.Finding) -> None:
        self.findings.append(event)
        self.activity.append(event)
        if event.handoff is not None and 1 <= event.handoff <= len(self.hops):
            self.hops[event.handoff - 1].findings.append(event)
        elif event.kind == "unknown_target":
            self.log.append(event)

    def _resume(self, event: ev.Event) -> None:
        if self.paused:
            self.paused_seconds += event.time - self.paused.time
            self.paused = None
