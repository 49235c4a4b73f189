"""`check` passes only on the whole of what was just recorded."""

import json
import os
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import chdir

import pytest
from click.testing import CliRunner

from research.config import paths
from research.config.errors import UsageError
from research.observe.watching.launch import Launch
from research.observe.watching.listener import Listener
from research.probe.channel import Channel
from research.store import history
from research.store.recordings import recordings
from tests.support import recorded
from tests.support.programs import Project, run_warm, until
from tests.support.replaying import replaying
from tests.support.scripted import COMMAND, PATIENCE_SECONDS, started
from tui.commands.stored_runs import check


@pytest.fixture(scope="module")
def reporting(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("clerk")):
        return replaying(Project(folder).warm_script("echo('clerk')('Go.')"))


@pytest.fixture
def asking(project, reporting):
    """Makes the command of a program that asks these questions, and then runs the code `then`."""

    def program(*questions, then=""):
        return [sys.executable, project.write(f"ask_{len(os.listdir())}.py", then, reporting), *questions]

    return program


@pytest.fixture
def earlier(project, asking):
    """A recording that passes, and that must not pass for any later one."""
    project.record(asking("Earlier?"), warm=True)
    assert checked()[0] == 0
    return next(recordings()).id


def checked(*names):
    """The exit code of `check`, and what it said."""
    done = CliRunner().invoke(check, [*map(str, names or ["recording"])])
    if isinstance(done.exception, UsageError):
        return 2, str(done.exception)
    return done.exit_code, " ".join(done.output.split())


def assert_nothing_passes(reason):
    for name in ("recording", "last", paths.runs_folder()):
        code, text = checked(name)
        assert code in (2, 3) and reason in text, text


def shell(script, *before):
    return subprocess.run(
        [*before, "sh", "-c", script], capture_output=True, text=True, timeout=PATIENCE_SECONDS
    )


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("record -- pytset", "'pytset' was not found"),
        ("record --rues last -- true", "--rues"),
        ("--colour record -- true", "--colour"),
        ("record --reuse nothing -- true", "neither a stored run nor a file"),
        ("record -- ./broken", "Check its #! line"),
        ("record -- true", "does not seem to run Python"),
        ("watch -- true", "needs a terminal"),
    ],
)
def test_an_earlier_recording_does_not_pass_for_one_that_saw_nothing(project, earlier, arguments, reason):
    (project.folder / project.write("broken", "#!/no/such/python\n", prelude="")).chmod(0o755)

    run_warm(*arguments.split())

    assert_nothing_passes(reason)
    assert checked(earlier)[0] == 0


def test_help_and_other_commands_leave_the_last_recording_alone(earlier):
    for arguments in ("record --help", "runs record --bad", "watch --no-record -- pytset"):
        run_warm(*arguments.split())
    assert checked()[0] == 0


def test_reuse_means_the_last_recording_whose_program_ran(project, asking, earlier):
    project.record(["pytset"])

    done = project.record(asking("Earlier?"), flags=["--check", "--reuse", "recording"])

    first, second = project.runs()
    assert (done.returncode, second.started.reuses) == (0, first.started.run_id)


def test_a_recording_fails_while_it_goes_on_and_after_it_was_killed(project, asking, earlier):
    program = asking("One?", then="sys.stdin.read()")
    with started("record", "--", *program, stdin=subprocess.PIPE) as recording:
        until(lambda: [each.status for each in history.summaries()] == ["completed"] * 2)
        code, text = checked()
        assert (code, "It is still going" in text, "Earlier?" in text) == (3, True, False)
        assert checked("last")[0] == 0
        recording.kill()
        recording.wait()

    assert_nothing_passes("was killed")


def test_a_record_that_is_killed_as_its_program_starts_is_known(project, earlier):
    project.record(["sh", "-c", "kill -9 $PPID"])
    assert_nothing_passes("was killed")


@pytest.mark.parametrize(
    ("then", "reason"),
    [
        ("sys.exit(4)", "exited with code 4"),
        ("os.kill(os.getpid(), 15)", "was ended by SIGTERM"),
        ("channel.send(dict(fact='dropped'))", "steps were dropped"),
        ("channel.send(dict(fact='unobserved', error=[dict(type='E', text='')]))", "could not be observed"),
    ],
)
def test_sound_runs_do_not_make_up_for_the_rest(project, asking, then, reason):
    project.record(asking("One?", then=then), warm=True)

    assert_nothing_passes(reason)
    assert checked(project.runs()[0].started.run_id)[0] == 0


def test_a_process_that_outlives_the_command_fails_the_recording(project, asking):
    script = f"{shlex.join(asking('One?'))}; sleep 60 >/dev/null 2>&1 & echo $! >pid"

    done = project.record(["sh", "-c", script], flags=["--check"])

    project.process_in("pid").kill()
    assert (done.returncode, "left sleep" in done.stdout) == (3, True)


def test_a_process_that_ends_soon_after_the_command_is_followed(project, asking):
    done = project.record(["sh", "-c", f"(sleep 0.2; {shlex.join(asking('Late?'))}) &"], flags=["--check"])
    assert (done.returncode, "Late?" in done.stdout) == (0, True)


def test_a_command_that_deletes_the_home_fails_the_recording(project, asking, home):
    script = f"rm -r {home}; {shlex.join(asking('Afterwards?'))}"
    assert project.record(["sh", "-c", script], flags=["--check"]).returncode == 3
    assert_nothing_passes("was deleted")


def test_a_process_with_too_old_a_strands_fails_the_recording_of_the_others(project, asking):
    project.write("old/app.py", "import strands", prelude="")
    project.write("old/strands/__init__.py", "", prelude="")
    project.write("old/strands_agents-1.9.1.dist-info/METADATA", "Version: 1.9.1", prelude="")
    project.record(["sh", "-c", f"{sys.executable} old/app.py; {shlex.join(asking('One?'))}"])
    assert_nothing_passes("too old")


def without_line(data, number):
    lines = data.splitlines(keepends=True)
    return b"".join(lines[:number] + lines[number:][1:])


@pytest.mark.parametrize(
    "damage",
    [None, lambda data: b"", lambda data: without_line(data, 2), lambda data: b"?" * len(data)],
    ids=["missing", "emptied", "less a line", "overwritten"],
)
def test_each_run_file_must_be_as_it_was_recorded(project, asking, home, damage):
    project.record(asking("One?", "Two?"), warm=True)
    path = history.find_run("last")

    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()

    copy = shutil.copytree(home, home.with_name("artefact"))
    for name in ("recording", home / "runs", copy / "runs"):
        code, text = checked(name)
        assert (code, f"✗ {path.stem}" in text, text.endswith("1 of 2 runs failed.")) == (3, True, True)
    assert checked("last")[0] == 3


def test_a_list_of_runs_that_lost_a_line_fails(project, asking):
    project.record(asking("One?", "Two?"), warm=True)
    path = next(recordings()).path

    path.write_bytes(without_line(path.read_bytes(), 1))

    code, text = checked()
    assert (code, "is damaged" in text) == (3, True)


def test_a_limit_on_the_size_of_files_fails_the_recording(project, asking, earlier):
    def limited():
        resource.setrlimit(resource.RLIMIT_FSIZE, (600, resource.RLIM_INFINITY))

    unlimited = ["sh", "-c", 'ulimit -f unlimited; exec "$@"', "sh", *asking("One?")]
    done = project.record(unlimited, flags=["--check"], preexec_fn=limited)

    assert (done.returncode, "could not store everything" in done.stderr) == (3, True)
    assert_nothing_passes("File too large")


@pytest.fixture
def with_mounts():
    """Runs a script that may mount what it likes, since permissions do not hold root back."""
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or shell("mount -t tmpfs tmpfs /tmp", *private).returncode:
        pytest.skip("No private mounts can be made here")
    return lambda script: shell(script, *private)


def test_a_read_only_home_fails_then_and_once_it_is_writable_again(asking, earlier, home, with_mounts):
    done = with_mounts(
        f"""mount --bind {home} {home} && mount -o remount,bind,ro {home}
        {COMMAND} check recording; echo "=$?"; {COMMAND} check {earlier}; echo "=$?"
        {COMMAND} record --check -- {shlex.join(asking("One?"))}; echo "=$?" """
    )

    assert [word for word in done.stdout.split() if word[0] == "="] == ["=2", "=0", "=3"]
    assert "cannot be written to" in done.stderr
    assert_nothing_passes("Read-only file system")


@pytest.mark.parametrize("room", ["size=64k", "nr_inodes=12"])
def test_a_disk_that_fills_up_fails_the_recording(asking, home, with_mounts, room):
    done = with_mounts(
        f"""mount -t tmpfs -o {room} tmpfs {home}
        {COMMAND} record --check -- {shlex.join(asking("Earlier?"))} >/dev/null; echo "=$?"
        {COMMAND} record -- {shlex.join(asking(*["More?"] * 30))}; {COMMAND} check recording; echo "=$?"
        {COMMAND} record -- {shlex.join(asking("Full?"))}; {COMMAND} check recording; echo "=$?" """
    )

    assert [word for word in done.stdout.split() if word[0] == "="] == ["=0", "=3", "=3"]
    assert done.stdout.count("could not be stored: No space left") >= 2


def test_of_two_jobs_at_once_each_checks_its_own_or_is_told_of_both(project, asking):
    waiting = asking("First?", then="sys.stdin.read()")
    with started("record", "--check", "--", *waiting, stdin=subprocess.PIPE) as first:
        until(history.stored_ids)
        second = shell(
            f"{COMMAND} record -- {shlex.join(asking('Second?'))}; {COMMAND} check recording; exit"
        )
        first_said = first.communicate()[0].decode()

    assert (first.returncode, "First?" in first_said, "Second?" in first_said) == (0, True, False)
    assert (second.returncode, "First?" in second.stdout, "Second?" in second.stdout) == (0, False, True)
    for name in ("recording", "last"):
        code, text = checked(name)
        assert (code, [each.id in text for each in recordings()]) == (2, [True, True])


def test_a_job_is_not_given_a_recording_that_another_made_before_it_came_to_check(project, asking):
    script = f"{COMMAND} record -- false; touch recorded; read line; {COMMAND} check recording"
    with subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as job:
        until((project.folder / "recorded").exists)
        project.record(asking("Another job's?"))
        said = job.communicate(b"\n")[1].decode()

    assert (job.returncode, [each.id in said for each in recordings()]) == (2, [True, True])


def test_a_recording_of_the_first_release_is_checked_by_its_runs(project):
    old = "rec-20260101-000000-000-aaaa"
    recorded.store("20200101-000000-000-aaaa", "Under a frozen clock?", recording=old)
    recorded.store("20260101-000001-000-aaaa", recording=old)
    paths.runs_folder().with_name("last-recording").write_text(old)
    assert checked()[1].endswith("2 runs passed.")

    project.record(["pytset"])

    assert (checked()[0], checked(old)[0]) == (2, 0)


@pytest.mark.parametrize("clock", [1_925_000_000.0, 1.0])
def test_runs_go_by_our_clock_whatever_the_programs_says(project, asking, clock):
    program = asking(*"abcde")
    path = project.folder / program[1]
    path.write_text(path.read_text().replace("time.time()", str(clock)))
    before = time.time()

    assert project.record(program, flags=["--check"]).returncode == 0

    assert [run.started.question for run in project.runs()] == [*"abcde"]
    assert all(before < event.time < time.time() for run in project.runs() for event in run.events)


def test_a_run_that_was_stored_with_a_date_in_the_future_is_not_last_for_ever():
    recorded.store("29310101-000000-000-aaaa")
    os.utime(history.find_run("last"), (1e9, 1e9))
    recorded.store("20260101-000000-000-aaaa")
    assert history.find_run("last").stem.startswith("2026")


@pytest.mark.parametrize(
    ("flags", "then", "code"),
    [
        (["--receives", "clerk=absent"], "", 3),
        (["--receives", "clerk=absent"], "sys.exit(7)", 7),
        (["--receives", "nobody=x"], "", 2),
        (["--receives", "nobody=x"], "sys.exit(7)", 7),
        ([], "os.kill(os.getpid(), 15)", -signal.SIGTERM),
    ],
)
def test_record_with_check_exits_as_the_program_did_or_else_as_the_check(project, asking, flags, then, code):
    done = project.record(asking("One?", then=then), flags=["--check", *flags], warm=True)

    assert (done.returncode, len([*recordings()])) == (code, 1)
    assert "failed" in done.stdout or "no agent in these runs" in done.stderr


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        (["--check", "--allow", "no_progres"], "Did you mean 'no_progress'?"),
        (["--check", "--receives", "editor"], "takes AGENT=TEXT"),
        (["--allow", "no_progress"], "Add --check"),
    ],
)
def test_a_bad_option_is_refused_before_the_program_runs(project, flags, problem):
    done = project.record(["touch", "ran"], flags=flags)
    assert (done.returncode, problem in done.stderr, os.path.exists("ran")) == (2, True, False)


@pytest.mark.parametrize(("code", "problems"), [(0, []), (1, ["The program exited with code 1."])])
def test_under_watch_the_exit_code_comes_from_the_relay(project, code, problems):
    listener = Listener(launch := Launch(["sh"]), lambda run: None, None)
    listener.start()
    (relay := Channel(launch.folder)).send({"fact": "exited", "code": code})
    relay.close()
    listener.close()

    assert next(recordings()).problems == [*problems, launch.why_no_agents()]
    launch.close()


def test_the_file_of_a_recording_holds_no_secret(project, home):
    project.record(["pytset", "--token", "9f8e7d6c5b4a3210"])

    [path] = (home / "recordings").iterdir()
    assert json.loads(path.read_text().splitlines()[0])["command"] == "pytset --token '[redacted]'"
    assert path.stat().st_mode & 0o777 == 0o600
