"""The top line: team, models and sources on the left, the run's time and cost on the right."""

from collections.abc import Iterator

from rich.text import Text

from research.models.catalog import provider_info
from research.run.playback import Playback
from research.teams.status import TeamStatus
from research.text.display import one_line
from tui.rendering import wording
from tui.rendering.blocks import StyledText, progress_bar
from tui.rendering.theme import status_mark
from tui.widgets.bar import Bar

_DOT = (" · ", "muted")
_BAR_CELLS = 10


class StatusBar(Bar):
    def __init__(self) -> None:
        super().__init__(id="header")

    def show(self, playback: Playback, team: TeamStatus, replaying: bool, reading: bool) -> None:
        state, roomy = playback.state, self.size.width >= 100
        left: list[StyledText] = [("research-tui  ", "name")] if roomy or not playback.question else []
        if state.started and (replaying or state.started.team != team.name):
            left += [(wording.team_name(state.started.team), "strong"), _DOT]
            left += [(one_line(state.started.provider, 30), ""), _DOT]
            left.append((wording.day_and_time(state.started.time), "muted"))
        else:
            left += self._describe(team)
        right = Text(" · ").join(_figures(playback, reading))
        self.set_ends(Text.assemble(*left), Text.assemble(" ", right))

    def _describe(self, team: TeamStatus) -> Iterator[StyledText]:
        yield from ((wording.team_name(team.name), "strong"), _DOT)
        models = "no model: quotations" if provider_info(team.provider).quotes_only else team.models
        yield ("not ready", "bad") if team.problem else (one_line(models or "starting…", 50), "")
        yield from _sources(team)


def _figures(playback: Playback, reading: bool) -> Iterator[Text]:
    state, seconds = playback.state, playback.state.seconds(playback.now)
    if reading and playback.over:
        glyph, role = status_mark(playback.status)
        yield from (Text.assemble((f"{glyph} {playback.status}", role)), Text(wording.duration(seconds)))
    elif playback.question:
        yield Text(wording.clock(seconds))
    if state.reused:
        yield Text(f"{state.reused:,} reused")
    if reading and state.usage.cost_usd:
        yield Text(wording.dollars(state.usage.cost_usd))
    elif not reading and state.usage.tokens:
        yield Text(wording.spent(state.usage))


def _sources(team: TeamStatus) -> Iterator[StyledText]:
    for kind in ("docs", "feeds"):
        sources = [source for source in team.sources if source.kind == kind]
        if sources:
            yield from (_DOT, (f"{kind} ", ""))
        for source in sources:
            if source.progress is not None:
                yield "indexing ", "muted"
                yield from progress_bar(round(source.progress * _BAR_CELLS), _BAR_CELLS)
                yield f" {source.progress:.0%}", "muted"
            else:
                yield {"up": ("●", "good"), "down": ("✗", "bad"), "connecting": ("○", "muted")}[source.state]
