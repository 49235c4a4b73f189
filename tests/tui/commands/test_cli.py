"""The installed command, as a script or a pipe would use it."""

import json
import os
import re
import resource
import shlex
import signal
import subprocess
from contextlib import suppress

import pytest
from hypothesis import find, settings
from hypothesis import strategies as st

from research.config import limits
from research.store.history import stored_ids
from tests.support.prose import ATTACKS, DRAFT, acts_on_a_terminal, hostile_text
from tests.support.recorded import store
from tests.support.scripted import COMMAND, ROOT, command, environment, read_until, started, team_file
from tests.support.stdio_server import StdioServer
from tests.support.web import WebServer

ECHO = 'team = agent("echo", lambda request: f"You asked: {request.text}")'
HANGS = 'team = Swarm([agent("a", hands("b"), "Sent."), agent("b", HANG)])'
ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def events_in(text):
    return [json.loads(line) for line in text.splitlines()]


def test_help_imports_neither_textual_nor_strands():
    done = command("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})

    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert done.returncode == 0 and "click" in imported
    assert not imported & {"textual", "strands", "boto3", "mcp", "rich"}


def test_the_docs_name_every_command_and_option():
    from tui.commands.cli import cli

    page = (ROOT / "docs" / "reference" / "commands.md").read_text(encoding="utf-8")
    options = {option for each in (cli, *cli.commands.values()) for p in each.params for option in p.opts}
    wanted = [*(f"research-tui {name}" for name in cli.commands), *(o for o in options if o.startswith("-"))]
    assert [name for name in wanted if name not in page] == []


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        ([], b"", 'needs a terminal. Use `research-tui ask "QUESTION"`'),
        (["ask"], b"", "Missing argument 'QUESTION'"),
        (["ask", " "], b"", "The question is empty"),
        (["ask", "-"], "質問".encode("utf-16"), "not UTF-8"),
        pytest.param(
            ["ask", "-"], "あ".encode() * (limits.QUESTION_CHARACTERS + 1), "limit of 100,000", id="long"
        ),
        (["ask", "Hi", "--team", "awz"], b"", "Did you mean 'aws'"),
        (["--feed", "\x1b[2J", "ask", "Hi"], b"", "not a web address"),
        (["runs", "--\x1b[2J"], b"", "No such option"),
        (["export", "last"], b"", "No runs are stored yet"),
        (["replay", __file__], b"", "not a run file"),
    ],
)
def test_bad_usage_exits_2_with_one_line(arguments, stdin, message):
    done = command(*arguments, input=stdin, encoding=None)

    [line] = done.stderr.decode().splitlines()
    assert (done.returncode, done.stdout, acts_on_a_terminal(line)) == (2, b"", [])
    assert line.startswith("Error: ") and message in line


def test_ask_on_their_swarm_gives_the_answer_on_stdout_and_the_story_on_stderr(tmp_path):
    source = f"""
print("loading")
writer = agent("writer", hands("editor", "Edit.", said={DRAFT!r}), "Sent.")
team = Swarm([writer, agent("editor", "Where is it?")])
"""
    done = command("ask", "Write.", "--team", team_file(tmp_path, source))

    assert (done.returncode, done.stdout) == (0, "Where is it?\n")
    lines = done.stderr.splitlines()
    assert lines[0] == "  loading" and "writer → editor: Edit." in lines
    assert "! not_forwarded: Not forwarded to editor: 395 characters that writer had." in lines
    assert lines[-1].startswith("completed: editor ended its turn without handing off. (330 tokens")


@pytest.mark.parametrize(
    ("source", "code", "said"),
    [
        ('team = Swarm([agent("a", hands("b"), "Half."), agent("b")], max_handoffs=1)', 3, "partial: "),
        ('team = agent("a", ValueError("bad luck"))', 1, "failed: a failed on scripted"),
        ("team = missing", 2, "app.py, line 4: NameError"),
    ],
)
def test_the_exit_code_is_the_status(tmp_path, source, code, said):
    done = command("ask", "Write.", "--team", team_file(tmp_path, source))

    assert (done.returncode, bool(done.stdout)) == (code, code == 3)
    assert said in done.stderr and "Traceback" not in done.stderr


def test_json_holds_the_events_alone_and_no_secret_reaches_it_the_file_or_the_log(tmp_path, home):
    source = """
import logging, os, subprocess, sys
key = os.environ["VENDOR_API_KEY"]
@tool
def noisy() -> str:
    "Make noise."
    print("printed", key)
    os.write(1, b"raw\\n")
    subprocess.run(["echo", "child"])
    subprocess.run(["echo", "given our stdout"], stdout=sys.stdout)
    logging.error("logged %s", key)
    raise ValueError(key)
team = agent("a", calls("noisy"), Reply(f"It is {key}.", chunk=2), tools=[noisy])
"""
    secret = "sk-live-0123456789"
    done = command(
        "ask", "Go.", "--json", "--team", team_file(tmp_path, source), env={"VENDOR_API_KEY": secret}
    )

    events = events_in(done.stdout)
    printed = "\n".join(event["text"] for event in events if event["type"] == "printed").splitlines()
    assert printed == [
        "printed [redacted]",
        "raw",
        "child",
        "given our stdout",
        "ERROR:root:logged [redacted]",
    ]
    assert "".join(event["text"] for event in events if event["type"] == "text") == "It is [redacted]."
    stored = "".join(file.read_text() for file in home.rglob("*") if file.is_file())
    assert (done.stderr, secret in done.stdout + stored) == ("", False)
    assert command("export", "last", "--format", "jsonl").stdout == done.stdout


def test_hostile_text_shows_as_text_in_ask_and_export(tmp_path):
    drawn = find(
        st.lists(hostile_text, min_size=30),
        lambda texts: len(set(texts)) > 20,
        settings=settings(phases=["generate"]),
    )
    source = f"""
attack = {"".join([*ATTACKS, *drawn])!r}
@tool
def noisy(text: str) -> str:
    "Make noise."
    print(attack)
    raise ValueError(attack)
turns = calls("noisy", text=attack), hands(attack + "?"), hands(attack, attack, {{attack: attack}}, DRAFT)
team = Swarm([agent("a", *turns, "Sent.", tools=[noisy]), agent(attack, attack)])
"""
    team = team_file(tmp_path, f"from tests.support.prose import DRAFT\n{source}")
    asked = command("ask", "-", "--team", team, input=b"\x1b[2J\x00[/bold]", encoding=None)
    exports = [command("export", "last", "--format", form, encoding=None) for form in ("md", "trace")]

    assert asked.returncode == 0
    for output in (asked.stdout, asked.stderr, *(done.stdout for done in exports)):
        assert acts_on_a_terminal(output.decode()) == []
        assert "[/bold][@click=app.quit]␛[2J" in output.decode()


def test_stdin_takes_a_question_as_windows_saves_it_and_no_record_stores_nothing(tmp_path):
    team = team_file(tmp_path, ECHO)
    done = command("--no-record", "ask", "-", "--team", team, input="\ufeff一行目\r\n二行目\r\n")

    assert (done.stdout, stored_ids()) == ("You asked: 一行目\n二行目\n", [])


def test_japanese_survives_a_locale_that_is_not_utf_8(tmp_path):
    done = command("ask", "上限は?", "--team", team_file(tmp_path, ECHO), env=ASCII_LOCALE)

    assert (done.stdout, "·" in done.stderr) == ("You asked: 上限は?\n", True)
    assert "上限は?" in command("runs", env={"PYTHONIOENCODING": "latin-1"}).stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_exits_130_after_a_last_run_finished(tmp_path, number):
    with started("ask", "Go.", "--json", "--team", team_file(tmp_path, HANGS)) as process:
        read_until(process, "handoff")
        process.send_signal(number)
        last = read_until(process, "run_finished")[-1]

        assert (last["status"], process.stdout.read(), process.wait(30)) == ("cancelled", b"", 130)
        assert process.stderr.read() == b""


def test_ctrl_c_again_ends_a_team_that_blocks_its_loop(tmp_path):
    source = 'import threading\nteam = agent("a", lambda request: threading.Event().wait())'
    with started("ask", "Go.", "--json", "--team", team_file(tmp_path, source)) as process:
        read_until(process, "model_started")
        for _ in range(300):
            process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.1)

        assert process.returncode == 130


def test_ctrl_c_while_it_waits_for_stdin_exits_130():
    with started("ask", "-", "--offline", stdin=subprocess.PIPE) as process:
        # More than a pipe holds, so the write returns only once the command is reading.
        process.stdin.write("あ".encode() * 90_000)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        process.stdin.close()

        assert process.wait(30) == 130


def test_after_kill_9_the_run_opens_as_interrupted_with_all_that_was_shown(tmp_path):
    with started("ask", "Go.", "--json", "--team", team_file(tmp_path, HANGS)) as process:
        shown = read_until(process, "handoff")
        assert " running " in command("runs").stdout
        process.kill()
        process.wait()

    assert " interrupted " in command("runs").stdout
    assert events_in(command("export", "last", "--format", "jsonl").stdout)[: len(shown)] == shown


def test_a_reader_that_leaves_stops_the_run_quietly(tmp_path):
    source = 'team = agent("a", Reply("word " * 200_000, chunk=50))'
    with started("ask", "Go.", "--json", "--team", team_file(tmp_path, source)) as process:
        read_until(process, "text")
        process.stdout.close()

        assert (process.wait(60), process.stderr.read()) == (130, b"")
    assert " cancelled " in command("runs").stdout


def test_a_full_disk_costs_the_recording_but_not_the_answer(tmp_path):
    def fill_up():
        resource.setrlimit(resource.RLIMIT_FSIZE, (700, -1))

    team = team_file(
        tmp_path, f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))\n{ECHO}"
    )
    done = command("ask", "Go.", "--team", team, preexec_fn=fill_up, env={"PYTHONDONTWRITEBYTECODE": "1"})

    assert (done.returncode, done.stdout) == (0, "You asked: Go.\n")
    assert "not being recorded" in done.stderr and " interrupted " in command("runs").stdout


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_an_answer_that_cannot_be_written_is_an_error(tmp_path):
    for arguments in (["ask", "Go.", "--team", team_file(tmp_path, ECHO)], ["export", "last"]):
        with open("/dev/full", "w") as full:
            done = command(*arguments, stdout=full)

        assert done.returncode == 1 and done.stderr.endswith("No space left on device.\n")


@pytest.mark.parametrize("stopped", [False, True])
def test_no_server_is_left_running(tmp_path, home, stopped):
    with StdioServer(tmp_path / "server", launcher=True) as server:
        (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"docs": server.entry}}))
        server.set_fault("tools/call", "hang" if stopped else None)
        options = ("--offline", "--json", "--mcp-config", str(tmp_path / "mcp.json"))
        with started("ask", "What is the Lambda function timeout?", *options) as process:
            while read_until(process, "tool_started")[-1]["tool"] != "search_documentation":
                pass
            if stopped:
                process.send_signal(signal.SIGINT)
            process.communicate(timeout=60)

        assert (process.returncode, bool(server.starts), server.running) == (130 * stopped, True, [])


def test_traces_reach_the_collector_that_otel_variables_name(tmp_path):
    class Collector(WebServer):
        received = []

        def respond(self, request):
            self.received.append((request.path, request.headers["x-team"], request.body))
            request.reply(200, b"", "application/x-protobuf")

    with Collector() as collector:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_EXPORTER_OTLP_HEADERS": "x-team=docs"}
        done = command("ask", "Go.", "--team", team_file(tmp_path, ECHO), env=env)

    assert done.returncode == 0
    assert {each[:2] for each in collector.received} == {("/v1/traces", "docs")}
    assert b"invoke_agent echo" in b"".join(each[2] for each in collector.received)


def test_runs_are_listed_searched_exported_and_deleted_by_part_of_an_id(tmp_path):
    store("20260114-093012-481-7f3a", "How fast is an SQS FIFO queue?")
    store("20260114-093500-002-c01d", "Lambda timeout", "failed")
    script = """
        research-tui runs
        research-tui runs sqs completed
        research-tui export last > answer.md
        research-tui export last --format reply
        research-tui export last --format jsonl > run.jsonl
        research-tui export run.jsonl --format trace
        research-tui export last --format report
        research-tui export 7f3a --format mermaid
        research-tui runs --delete 7f3a
    """.replace("research-tui", shlex.quote(str(COMMAND)))

    done = subprocess.run(
        ["sh", "-ec", script], cwd=tmp_path, env=environment(), capture_output=True, text=True
    )

    assert (done.returncode, done.stderr) == (0, "")
    assert [done.stdout.count(question) for question in ("SQS FIFO", "Lambda timeout")] == [2, 3]
    assert "Deleted 20260114-093012-481-7f3a" in done.stdout
    assert (tmp_path / "answer.md").read_text() == "# Lambda timeout\n\nFast.\n"
    assert stored_ids() == ["20260114-093500-002-c01d"]
