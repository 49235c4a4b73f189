"""A bare `Reporter` in a process of its own, as a program that is not watched may use it."""

import subprocess
import sys
import textwrap
import time
from contextlib import closing, contextmanager

import pytest

from research.observe.watching.launch import Launch
from research.probe.channel import DROPPED, receive_facts, send_command
from tests.support.scripted import PATIENCE_SECONDS

PRELUDE = """\
import asyncio, os, queue, sys
from research.probe import channel
from research.probe.reporter import Reporter

commands = queue.Queue()

class Ours(Reporter):
    on_command = staticmethod(commands.put)

    def on_disconnect(self):
        os._exit(9)

reporter = Ours(sys.argv[1])

def say(text):
    reporter.send({"fact": text})
"""


@contextmanager
def reporting(source, first=""):
    """Gives the process, a function that accepts its next connection, and the first."""
    with closing(Launch(["sh"])) as launch:
        launch.server.settimeout(PATIENCE_SECONDS)
        command = [sys.executable, "-c", first + PRELUDE + textwrap.dedent(source), launch.folder]
        with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
            try:
                with launch.server.accept()[0] as connection:
                    yield process, lambda: launch.server.accept()[0], connection
                process.wait(PATIENCE_SECONDS)
            finally:
                process.kill()


def facts_on(connection):
    return (fact for fact in receive_facts(connection) if fact["fact"] != "environment")


def test_no_command_is_lost_or_doubled_when_the_program_closes_our_descriptors():
    source = """
        say("ready")
        first = commands.get()
        with reporter._sending:  # The next command lies unread in the socket when that is closed.
            say("closing")
            input()
            os.closerange(3, 4096)
        say([first, commands.get(), commands.get()])
        reporter.close()
    """
    with reporting(source) as (process, _, connection):
        facts = facts_on(connection)
        assert next(facts)["fact"] == "ready"
        send_command(connection, {"do": 1})
        assert next(facts)["fact"] == "closing"
        time.sleep(0.1)  # By now its thread waits for the lock. If not, the test is only easier.
        send_command(connection, {"do": 2})
        send_command(connection, {"do": 3})
        process.stdin.write(b"\n")
        process.stdin.flush()

        assert [fact["fact"] for fact in facts] == [[{"do": 1}, {"do": 2}, {"do": 3}]]
    assert process.returncode == 0


def test_a_listener_that_did_not_wait_for_it_is_told_of_the_gap_and_no_step_waits_for_ever():
    source = """
        async def main():
            held = asyncio.ensure_future(reporter.hold({"fact": "began", "id": 1}))
            await asyncio.sleep(0)
            channel.RETURN_SECONDS = 0
            os.close(reporter._channel.fileno())
            say(["answered", await held])

        asyncio.run(main())
        reporter.close()
    """
    with reporting(source) as (process, accept, _), accept() as second:
        assert [fact["fact"] for fact in facts_on(second)] == [DROPPED["fact"], ["answered", None]]
    assert process.returncode == 0


def test_it_is_told_when_the_listener_has_gone():
    with reporting("say('ready'); commands.get()") as (process, _, connection):
        next(facts_on(connection))
    assert process.returncode == 9


@pytest.mark.parametrize(
    ("library", "moving"),
    [
        ("time_machine", "travel(1_924_992_000, tick=False)"),
        ("freezegun", "freeze_time('2031-01-01')"),
    ],
)
def test_times_are_real_when_the_clock_was_moved_before_anything_was_imported(library, moving):
    pytest.importorskip(library)
    source = """
        import time
        say(time.gmtime(time.time()).tm_year)
        time.sleep(0.05)
        say("later")
        reporter.close()
    """
    before = time.time()
    with reporting(source, f"import {library}\n{library}.{moving}.start()\n") as (_, _, connection):
        first, second = facts_on(connection)

    assert first["fact"] == 2031
    assert before < first["time"] < second["time"] - 0.05 < time.time()
