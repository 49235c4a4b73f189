"""What a tool call found."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Passage:
    title: str
    url: str | None
    """None for a result that is not a page. Its title then credits the server and the tool."""
    text: str
    published: str | None = None
    """An ISO date."""


@dataclass(frozen=True)
class Outage:
    source: str
    """A server's name or a feed's address, with no credentials in it."""
    detail: str
    """What went wrong and the next step, as whole sentences."""


@dataclass(frozen=True)
class Found:
    passages: tuple[Passage, ...] = ()
    outages: tuple[Outage, ...] = ()
