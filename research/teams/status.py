"""The team that will take the next question, and how ready its models and sources are."""

from dataclasses import dataclass

from research.run.events import TeamShape
from research.sources.passages import Health


@dataclass(frozen=True)
class TeamStatus:
    name: str
    shape: TeamShape
    examples: tuple[str, ...] = ()
    provider: str = ""
    models: str = ""
    sources: tuple[Health, ...] = ()
    problem: str = ""
