"""The widgets that are one line high: the status bar, the route and the replay bar."""

from collections.abc import Iterator

from rich.style import Style
from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from research.models.catalog import provider_info
from research.run.playback import Playback, Player
from research.teams.status import TeamStatus
from research.text.display import one_line
from tui.rendering import wording
from tui.rendering.blocks import StyledText, progress_bar
from tui.rendering.route import handoff_count, route
from tui.rendering.theme import rich_theme, status_mark


class Bar(Widget):
    ALLOW_SELECT = False

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._ends = Text(), Text()

    def set_ends(self, left: Text, right: Text) -> None:
        if (left, right) != self._ends:
            self._ends = left, right
            self.refresh()

    def render_line(self, y: int) -> Strip:
        theme, (left, right) = rich_theme(self.app), self._ends
        room = max(0, self.size.width - right.cell_len)
        line = Strip.join([theme.line(left.copy(), room), theme.line(right.copy(), self.size.width - room)])
        return line.apply_style(self.rich_style)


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


class RouteBar(Bar):
    def show(self, playback: Playback, width: int) -> None:
        self.auto_links = False
        count = handoff_count(playback.state)
        self.set_ends(route(playback.state, playback.now, width - count.cell_len), count)


class ReplayBar(Bar):
    def show(self, player: Player) -> None:
        self.auto_links = False
        playback = player.playback
        start = playback.events[0].time
        now, end = (wording.clock(max(time - start, 0)) for time in (playback.now, playback.events[-1].time))
        right = Text(f" {now} of {end}")
        left = Text("Replay", "name")
        for key, label, action in (
            ("space", "Pause" if player.playing else "Play ", "play"),
            ("[", "Back", "step(False)"),
            ("]", "Next", "step(True)"),
            ("- +", f"{player.speed:g}×", "speed(1, True)"),
        ):
            button = Text.assemble((key, "active"), f" {label}")
            button.stylize(Style(meta={"@click": f"screen.{action}"}))
            left.append("  ").append_text(button)
        cells = max(self.size.width - left.cell_len - right.cell_len - 2, 0)
        done = cells * playback.position // len(playback.events)
        self.set_ends(Text.assemble(left, "  ", *progress_bar(done, cells)), right)
