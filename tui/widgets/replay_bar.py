"""The replay bar: play, step, speed and position."""

from rich.style import Style
from rich.text import Text

from research.run.playback import Player
from tui.rendering import wording
from tui.rendering.blocks import progress_bar
from tui.widgets.bar import Bar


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
