"""What the engine says about itself between runs."""

from dataclasses import dataclass

from research.events import Shape
from research.sources.passages import Health


@dataclass(frozen=True)
class Readiness:
    team: str
    shape: Shape
    models: str = ""
    sources: tuple[Health, ...] = ()
    problem: str = ""
