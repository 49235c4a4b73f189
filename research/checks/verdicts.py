"""Decides whether runs pass `check`: by their status, their findings and what their agents were given."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches

from research.checks.following import Trail, trail_of
from research.checks.text_search import Phrase
from research.config.errors import UsageError
from research.run.events import Finding
from research.run.files import Run
from research.run.state import RunState
from research.run.text import one_line

KINDS = (
    "not_forwarded",
    "overwritten_key",
    "superseded_handoff",
    "unknown_target",
    "no_progress",
    "unverified_citation",
    "unsupported_figure",
    "source_unavailable",
)


@dataclass(frozen=True)
class Allowance:
    kind: str
    agent: str | None

    @classmethod
    def parse(cls, written: str) -> "Allowance":
        kind, colon, agent = written.partition(":")
        return cls(kind.strip(), agent.strip() if colon else None)

    def covers(self, finding: Finding) -> bool:
        return finding.kind == self.kind and self.agent in (None, finding.agent)


@dataclass(frozen=True)
class Expectation:
    agent: str
    phrase: Phrase

    @classmethod
    def parse(cls, written: str) -> "Expectation":
        agent, _, text = written.partition("=")
        if not (agent.strip() and text.strip()):
            raise UsageError(
                f"--receives takes AGENT=TEXT, such as editor=draft, not {one_line(written, 80)!r}."
            )
        return cls(agent.strip(), Phrase(text))


@dataclass
class Verdict:
    state: RunState
    status: str
    findings: list[Finding] = field(default_factory=list)
    allowed: list[Finding] = field(default_factory=list)
    met: list[Expectation] = field(default_factory=list)
    unmet: list[tuple[Expectation, Trail]] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return self.status == "completed" and not self.findings and not self.unmet


def judge(runs: Iterable[Run], expectations: list[Expectation], allowances: list[Allowance]) -> list[Verdict]:
    """An expectation applies to each run whose team has that agent, whether or not the agent was reached."""
    verdicts = [Verdict(run.state(), run.status) for run in runs]
    states = [verdict.state for verdict in verdicts]
    kinds = dict.fromkeys([*KINDS, *(finding.kind for state in states for finding in state.findings)])
    agents = dict.fromkeys(name for state in states for name in _agents(state))
    for allowance in allowances:
        _need(allowance.kind, kinds, "--allow", "kind of finding")
        if allowance.agent is not None:
            _need(allowance.agent, agents, "--allow", "agent in these runs")
    for expectation in expectations:
        _need(expectation.agent, agents, "--receives", "agent in these runs")
    for verdict in verdicts:
        for finding in verdict.state.findings:
            allowed = any(allowance.covers(finding) for allowance in allowances)
            (verdict.allowed if allowed else verdict.findings).append(finding)
        for expectation in (each for each in expectations if each.agent in _agents(verdict.state)):
            trail = trail_of(verdict.state, expectation.phrase)
            if expectation.agent in trail.given:
                verdict.met.append(expectation)
            else:
                verdict.unmet.append((expectation, trail))
    return verdicts


def _agents(state: RunState) -> list[str]:
    return [*state.shape.names, *state.latest]


def _need(name: str, known: Collection[str], option: str, noun: str) -> None:
    if name not in known:
        close = get_close_matches(name[:100], known, 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known) or 'none'}."
        raise UsageError(f"{option}: there is no {noun} named {one_line(name, 80)!r}. {one_line(hint, 1000)}")
