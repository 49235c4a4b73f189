"""What the walk does in one step. Blind steps alone would seldom get far, so some aim as a user does."""

from textual import events

from tests.support.aws_team import QUESTION, VAGUE
from tui.screens import keys

BOUND = [key for binding in keys.ACTIONS for key in binding.key.split(",") if key]
KEYS = [
    *BOUND,
    *("up", "down", "left", "right", "enter", "tab", "escape") * 3,
    *("home", "end", "pageup", "pagedown", "backspace", "delete", "shift+left", "shift+up", "y", "n"),
    *(f"ctrl+{letter}" for letter in "aejkpuvwxz"),
]
TEXTS = (
    *("queue", "300", "FIFO", "保持期間", "👩‍👩‍👧 é", "क्षमता", "[/bold] [@click=app.quit]", "{", "\\", " "),
    *("", "\n", "one\r\ntwo\tthree", "\x1b[2J\x00\x9b", "\u2028", "x" * 3000, "line\n" * 60),
)
SIZES = ((80, 24), (80, 24), (100, 30), (120, 36), (160, 48), (60, 16))


class Moves:
    def __init__(self, user, chance):
        self._user, self._chance = user, chance
        self._weights = {
            self.press: 34,
            self.press_offered: 10,
            self.type: 4,
            self.paste: 3,
            self.click: 16,
            self.click_link: 3,
            self.drag: 5,
            self.wheel: 4,
            self.resize: 3,
            self.ask: 5,
            self.pause: 3,
            self.fork: 2,
            self.command: 3,
            self.replay: 1,
            self.go_on: 6,
        }

    def make_one(self):
        """Sends it without waiting, and returns what it was."""
        [move] = self._chance.choices([*self._weights], [*self._weights.values()])
        return f"{move.__name__} {move()!r:.100} on {type(self._user.app.screen).__name__}"

    def press(self):
        return self._keys(*[self._chance.choice(KEYS)] * self._chance.choice((1, 1, 1, 2)))

    def press_offered(self):
        offered = [key for key, each in self._user.app.screen.active_bindings.items() if each.binding.show]
        return self._keys(self._chance.choice(offered or KEYS))

    def type(self):
        return self._keys(*filter(str.isprintable, self._chance.choice(TEXTS)[:12]))

    def paste(self):
        self._user.app.post_message(events.Paste(text := self._chance.choice(TEXTS)))
        return text

    def click(self):
        self._user.clicks(*(spot := self._spot()), times := self._chance.choice((1, 1, 2, 2, 3)))
        return spot, times

    def click_link(self):
        links = []
        for y, line in enumerate(self._user.app.screen._compositor.render_strips()):
            x = 0
            for segment in line:
                if segment.style and {"link", "@click"} & {*segment.style.meta}:
                    links.append((x, y))
                x += segment.cell_length
        self._user.clicks(*(spot := self._chance.choice(links or [(0, 0)])), self._chance.choice((1, 2)))
        return spot

    def drag(self):
        self._user.drag(*(spots := (self._spot(), self._spot())))
        return spots, self._keys(*self._chance.choice(((), ("ctrl+c",), ("f10",))))

    def wheel(self):
        kind, spot = self._chance.choice((events.MouseScrollUp, events.MouseScrollDown)), self._spot()
        for _ in range(self._chance.randint(1, 4)):
            self._user.mouse(kind, *spot)
        return kind.__name__, spot

    def resize(self):
        tiny, any_size = (
            (self._chance.randint(1, w), self._chance.randint(1, h)) for w, h in ((9, 30), (130, 20))
        )
        self._user.resize(*(size := self._chance.choice((*SIZES, tiny, any_size))))
        return size

    def ask(self):
        self._user.app.post_message(events.Paste(self._chance.choice((QUESTION, QUESTION, VAGUE))))
        return self._keys("enter", *self._chance.choice(((), ("f8",))))

    def pause(self):
        return self._keys("f8", *self._chance.choice(((), ("ctrl+g",))))

    def fork(self):
        return self._keys("ctrl+l", self._chance.choice(("up", "down")), "ctrl+g", "!", "ctrl+g")

    def command(self):
        name = self._chance.choice([each.description for each in keys.ACTIONS if not each.key])
        self._keys("ctrl+p")
        self._user.app.post_message(events.Paste(name))
        return name, self._keys(*self._chance.choice((("enter",), ("enter",), ())))

    def replay(self):
        return self._keys("ctrl+r", "down", *self._chance.choice((("enter",), ("ctrl+t", "down", "enter"))))

    def go_on(self):
        """Or the walk would spend most of its steps in dialogs."""
        return self._keys(*self._chance.choice((("ctrl+g",), ("escape",), ("down", "enter"))))

    def _keys(self, *names):
        self._user.burst(*names)
        return names

    def _spot(self):
        """In any widget that shows, so that a toast or a button is hit as often as a pane."""
        screen = self._user.app.screen
        shown = [region.intersection(clip) for region, clip in screen._compositor.visible_widgets.values()]
        x, y, width, height = self._chance.choice([*filter(None, shown)] or [(0, 0, 1, 1)])
        return x + self._chance.randrange(width), y + self._chance.randrange(height)
