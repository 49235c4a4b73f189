"""The top line: team, models and sources on the left, the run's time and cost on the right."""

from collections.abc import Iterator

from rich.text import Text

from research.engine.readiness import Readiness
from research.run.playback import Playback
from research.run.text import one_line
from tui.rendering import wording
from tui.rendering.blocks import Part
from tui.widgets.line import Line

_DOT = (" · ", "muted")
_BAR_CELLS = 10


class Header(Line):
    def show(self, playback: Playback, readiness: Readiness, replaying: bool) -> None:
        state, roomy = playback.state, self.size.width >= 100
        left: list[Part] = [("research-tui  ", "name")] if roomy or not playback.question else []
        if state.started and (replaying or state.started.team != readiness.team):
            left += [(wording.team_name(state.started.team), "strong"), _DOT]
            left += [(one_line(state.started.provider, 30), ""), _DOT]
            left.append((wording.day_and_time(state.started.time), "muted"))
        else:
            models = "no model: quotations" if readiness.models == "extractive" else readiness.models
            left += [(wording.team_name(readiness.team), "strong"), _DOT]
            left.append(
                ("not ready", "bad") if readiness.problem else (one_line(models or "starting…", 40), "")
            )
            left += _sources(readiness)
        right = ""
        if playback.question:
            right = f" {wording.clock(state.seconds(playback.now))}"
            if not state.started or state.started.provider != "extractive":
                right += f" · {wording.spent(state.usage)}"
        self.set_ends(Text.assemble(*left), Text(right))


def _sources(readiness: Readiness) -> Iterator[Part]:
    for kind in ("docs", "feeds"):
        sources = [source for source in readiness.sources if source.kind == kind]
        if sources:
            yield from (_DOT, (f"{kind} ", ""))
        for source in sources:
            if source.progress is not None:
                done = round(source.progress * _BAR_CELLS)
                yield from (
                    ("indexing ", "muted"),
                    ("━" * done, "active"),
                    ("─" * (_BAR_CELLS - done), "muted"),
                )
                yield f" {source.progress:.0%}", "muted"
            else:
                yield {"up": ("●", "good"), "down": ("✗", "bad"), "connecting": ("○", "muted")}[source.state]
