"""Every action of the dashboard. The footer, the palette and the help panel are all made from this."""

from textual.binding import Binding


def _key(
    keys: str, action: str, name: str, tooltip: str, show: bool = False, priority: bool = False
) -> Binding:
    key_id = name.lower().replace(" ", "_")
    return Binding(keys, action, name, show, priority=priority, tooltip=tooltip, id=key_id)


KEYS = [
    _key("escape", "app.stop", "Stop", "Stop the run", show=True),
    _key("escape", "back", "Back", "Close what is open and return to the question box"),
    _key("space", "play", "Play", "Play or pause the replay", show=True),
    _key("left_square_bracket", "step(False)", "Step back", "Go to the previous handoff", show=True),
    _key("right_square_bracket", "step(True)", "Step", "Go to the next handoff", show=True),
    _key("minus", "speed(-1)", "Slower", "Halve the speed of the replay"),
    _key("plus,equals_sign", "speed(1)", "Faster", "Double the speed of the replay"),
    _key("f8", "app.pause('next')", "Pause", "Pause before the next handoff, to edit it", show=True),
    _key("ctrl+t", "app.retry", "Retry", "Run again from the last handoff before the trouble", show=True),
    _key("ctrl+g", "fork", "Fork", "Edit the selected handoff and run again from there", show=True),
    _key("ctrl+y", "copy", "Copy", "Copy the answer, or the view being inspected", show=True, priority=True),
    _key("ctrl+s", "app.save('md')", "Save", "Save the answer as a Markdown file", show=True),
    _key("ctrl+f", "find", "Find", "Search the pane in focus", priority=True),
    _key("ctrl+n", "app.new_conversation", "New", "Start a new conversation", show=True),
    _key("ctrl+r", "app.runs", "Runs", "List, search and open the stored runs", show=True),
    _key("alt+up,ctrl+up", "turn_page(-1)", "Earlier answer", "Show the previous question's run"),
    _key("alt+down,ctrl+down", "turn_page(1)", "Later answer", "Show the next question's run"),
    _key("f2", "read('Answer')", "Answer", "Show the answer"),
    _key("f3", "read('Activity')", "Activity", "Show each agent's text and tool calls"),
    _key("f4", "read('Sources')", "Sources", "Show the sources and their passages"),
    _key("f5", "read('Timeline')", "Timeline", "Show each visit's time, tokens and cost"),
    _key("ctrl+l", "handoffs", "Handoffs", "Move to the handoff log"),
    _key("ctrl+o", "zoom", "Maximise", "Fill the screen with the pane in focus, or put it back"),
    _key("f1", "help", "Help", "Show or hide the help panel", show=True),
    _key(
        "ctrl+c",
        "interrupt",
        "Interrupt",
        "Copy the selection, stop the run, clear the question or quit",
        priority=True,
    ),
]

COMMANDS = [
    _key("", "replay", "Replay this run", "Play it from the start, with no model or network"),
    _key("", "app.pause('each')", "Pause before each handoff", "Edit each one before it runs"),
    _key("", "app.pause('never')", "Stop pausing", "Let handoffs run on"),
    _key("", "app.compare", "Compare with parent", "Show this fork beside the run that it came from"),
    _key("", "app.save('jsonl')", "Export events", "Save a JSON Lines file that a colleague can replay"),
    _key("", "app.save('trace')", "Export trace", "Save each handoff, with its message and context"),
    _key("", "app.save('mermaid')", "Export diagram", "Save the route as a Mermaid sequence diagram"),
]
"""Actions that are only in the palette."""

_SHOWN_AS = {
    "left_square_bracket": "[",
    "right_square_bracket": "]",
    "minus": "-",
    "plus": "+",
    "escape": "esc",
}


def key_of(binding: Binding) -> str:
    key = binding.key.partition(",")[0]
    return _SHOWN_AS.get(key, key)


HELP = "\n".join(
    [
        "Tab moves between panes, ↑ ↓ between rows, ← → between tabs. Typing goes to the question box.\n",
        *(f"- `{key_of(binding)}` {binding.tooltip}" for binding in KEYS),
        "\nIn the palette, `ctrl+p`:\n",
        *(f"- {binding.description}" for binding in COMMANDS),
        "- Switch team\n- Theme",
    ]
)
