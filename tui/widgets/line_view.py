"""A scrolling widget whose lines come and go many times a second."""

from textual.geometry import Size
from textual.scroll_view import ScrollView


class LineView(ScrollView):
    def set_extent(self, width: int, lines: int) -> None:
        """Setting `virtual_size` lays out the whole screen, which is needed only if something is to move."""
        if self.styles.auto_dimensions or (lines > self.size.height) != self.show_vertical_scrollbar:
            self.virtual_size = Size(width, lines)
        else:
            self.set_reactive(ScrollView.virtual_size, Size(width, lines))
            if self.show_vertical_scrollbar:
                self.vertical_scrollbar.window_virtual_size = lines
            self.scroll_y = min(self.scroll_y, self.max_scroll_y)
