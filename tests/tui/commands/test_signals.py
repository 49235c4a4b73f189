"""However a command is ended, its run is closed, its servers stop and its terminal is restored."""

import json
import os
import signal
import subprocess
import sys
import termios

import pytest

from research.store.history import summaries
from tests.support.programs import has_ended, until
from tests.support.scripted import environment, read_until, started, team_file
from tests.support.stdio_server import StdioServer
from tests.support.terminal import in_terminal


@pytest.fixture
def server(tmp_path):
    """It hangs at its first call, and is then deaf to SIGTERM and to the end of its input."""
    with StdioServer(tmp_path / "server") as server:
        (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"docs": server.entry}}))
        server.options = ("--offline", "--mcp-config", str(tmp_path / "mcp.json"))
        server.set_fault("tools/call", "hang")
        yield server


def asked(server, method="tools/call"):
    return any(request["method"] == method for request in server.requests)


@pytest.mark.parametrize("ending", ["SIGTERM", "closed"])
def test_the_dashboard_cleans_up(server, ending):
    if ending == "closed" and sys.platform != "linux":
        pytest.skip("Elsewhere only a controlling terminal is seen to close")
    with in_terminal(*server.options) as (terminal, process):
        terminal.until(lambda: server.starts)
        os.write(terminal.ours, b"What is the Lambda function timeout?\r")
        terminal.until(lambda: asked(server))
        if ending == "closed":
            terminal.close()
        else:
            process.terminate()
            terminal.until(lambda: process.poll() is not None and b"\x1b[?1049l" in terminal.shown)
            assert termios.tcgetattr(terminal.theirs)[3] & termios.ECHO

        assert (process.wait(60), server.running) == (130, [])
    assert [run.status for run in summaries()] == ["cancelled"]


def test_doctor_stops_the_server_that_it_waits_for_though_the_signal_comes_twice(server):
    server.set_fault("initialize", "hang")
    with started("doctor", *server.options) as process:
        until(lambda: asked(server, "initialize"))
        process.send_signal(signal.SIGHUP)
        process.terminate()

        assert (process.wait(60), server.running, process.stderr.read()) == (130, [], b"")


def test_ask_closes_the_run_of_a_team_that_blocks_its_loop(tmp_path):
    source = 'import threading\nteam = agent("a", lambda request: threading.Event().wait())'
    with started("ask", "Go.", "--json", "--team", team_file(tmp_path, source)) as process:
        read_until(process, "model_started")
        process.send_signal(signal.SIGHUP)

        assert (read_until(process, "run_finished")[-1]["status"], process.wait(60)) == ("cancelled", 130)


def test_watch_stops_its_program_at_a_signal_that_comes_while_it_is_still_loading(project):
    with in_terminal("watch", "--", "sh", "-c", "echo $$ > pid; exec sleep 600") as (terminal, process):
        program = project.process_in("pid")
        process.terminate()
        terminal.until(lambda: process.poll() is not None)

        assert (process.returncode, has_ended(program)) == (0, True)


def test_under_nohup_a_hang_up_stays_ignored():
    source = """if True:
        import signal
        from tui.commands import signals
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signals.on_stop(lambda: print("stopped"))
        for number in (signal.SIGHUP, signal.SIGTERM, signal.SIGTERM):
            print(number.name)
            signal.raise_signal(number)
    """
    said = subprocess.check_output([sys.executable, "-c", source], text=True, env=environment())

    assert said.split() == ["SIGHUP", "SIGTERM", "stopped", "SIGTERM"]


def test_on_windows_the_dashboard_keeps_the_descriptors_that_give_the_terminals_size():
    source = """if True:
        import sys
        from tui.commands import process
        sys.platform = "win32"
        process.prepare_for_dashboard()
        print(sys.__stdout__.fileno(), sys.__stderr__.fileno())
    """

    assert subprocess.check_output([sys.executable, "-c", source], text=True, env=environment()) == "1 2\n"
