"""The replay bar: play, step, speed and position."""

from rich.style import Style
from rich.text import Text

from research.run.playback import Playback
from tui.rendering import wording
from tui.widgets.line import Line


class Transport(Line):
    def show(self, playback: Playback, playing: bool, speed: float) -> None:
        self.auto_links = False
        whole = max(playback.events[-1].time - playback.events[0].time, 0)
        right = Text(
            f" {wording.clock(max(playback.now - playback.events[0].time, 0))} of {wording.clock(whole)}"
        )
        left = Text("Replay", "name")
        for key, label, action in (
            ("space", "Pause" if playing else "Play ", "play"),
            ("[", "Back", "step(False)"),
            ("]", "Next", "step(True)"),
            ("- +", f"{speed:g}×", "speed(1, True)"),
        ):
            button = Text.assemble((key, "active"), f" {label}")
            button.stylize(Style(meta={"@click": f"screen.{action}"}))
            left.append("  ").append_text(button)
        cells = max(self.size.width - left.cell_len - right.cell_len - 2, 0)
        done = cells * playback.position // len(playback.events)
        self.set_ends(
            Text.assemble(left, "  ", ("━" * done, "active"), ("─" * (cells - done), "muted")), right
        )
