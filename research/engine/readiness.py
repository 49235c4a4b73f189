"""What the engine says about itself between runs."""

from dataclasses import dataclass

from research.run.events import TeamShape
from research.sources.passages import Health


@dataclass(frozen=True)
class Readiness:
    team: str
    shape: TeamShape
    models: str = ""
    sources: tuple[Health, ...] = ()
    problem: str = ""
