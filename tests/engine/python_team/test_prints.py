"""What a user's team prints."""

from research.run import events as ev
from tests.support.scripted import agent, ask, command, of_type, team_file

NOISY = """
import io, subprocess

def noisy():
    sys.stdout.reconfigure(encoding="utf-8")
    print("to", "stdout")
    print("エラー", file=sys.stderr)
    sys.stdout.buffer.write(b"as bytes\\n")
    subprocess.run(["echo", "from a child"])
    sys.stdout = io.TextIOWrapper(sys.stdout.buffer, write_through=True)
    print("no newline", end="")

def team():
    print("building")
    return lead(noisy)
"""
LEAKY = """
import os, subprocess

def leaky():
    os.environ["DB_PASSWORD"] = "correct-horse-battery"
    subprocess.run("printf 'Using correct-horse'; sleep 0.2; echo -battery now >&2", shell=True)

team = lead(leaky)
"""


async def test_prints_go_to_activity_and_the_default_handler_does_not_double_the_text(tmp_path, capfd):
    run = await ask(team_file(tmp_path, NOISY))

    printed = "\n".join(event.text for event in of_type(run, ev.Printed)).splitlines()
    assert printed == ["building", "to stdout", "エラー", "as bytes", "from a child", "no newline"]
    kinds = [type(event) for event in run.events if isinstance(event, ev.Printed | ev.ToolStarted)]
    assert kinds[:3] == [ev.Printed, ev.ToolStarted, ev.Printed]
    assert tuple(capfd.readouterr()) == ("", "")


def test_a_password_that_a_child_prints_in_two_parts_is_redacted(tmp_path, home):
    done = command("ask", "Go.", "--team", team_file(tmp_path, LEAKY))

    stored = "".join(file.read_text() for file in home.rglob("*") if file.is_file())
    assert "Using [redacted] now" in done.stderr and "Using [redacted] now" in stored
    assert "horse" not in done.stdout + done.stderr + stored


async def test_their_own_callback_handler_still_runs():
    heard = []
    await ask(agent("solo", "Hello.", callback_handler=lambda **event: heard.append(event.get("data"))))

    assert "Hello." in heard
