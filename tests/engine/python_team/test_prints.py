"""What a user's team prints."""

import io
import sys

from strands import tool

from research.run import events as ev
from tests.support.scripted import agent, ask, calls, of_type


async def test_prints_go_to_activity_and_the_default_handler_does_not_double_the_text(capfd):
    @tool
    def noisy() -> str:
        """Make noise."""
        sys.stdout.reconfigure(encoding="utf-8")
        print("to", "stdout")
        print("エラー", file=sys.stderr)
        sys.stdout.buffer.write(b"as bytes\n")
        sys.stdout = io.TextIOWrapper(sys.stdout.buffer, write_through=True)
        print("no newline", end="")
        return "ok"

    def build():
        print("building")
        return agent("solo", calls("noisy"), "The article.", tools=[noisy])

    before = sys.stdout
    run = await ask(build)

    printed = [event.text for event in of_type(run, ev.Printed)]
    assert printed == ["building", "to stdout", "エラー", "as bytes", "no newline"]
    assert (sys.stdout, *capfd.readouterr()) == (before, "", "")


async def test_their_own_callback_handler_still_runs():
    heard = []
    await ask(agent("solo", "Hello.", callback_handler=lambda **event: heard.append(event.get("data"))))

    assert "Hello." in heard
