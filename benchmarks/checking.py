"""Measures the peak memory of `record --check` and `check` over many runs, half of which fail.

python -m benchmarks.checking

The program replays the facts of one real run, since only our own process is measured.
"""

import os
import subprocess
import sys
import tempfile
from collections import deque
from contextlib import chdir
from pathlib import Path

from benchmarks.targets import MISSED, report
from tests.support.programs import Project
from tests.support.replaying import replaying
from tests.support.scripted import COMMAND

SIZES = (1_000, 10_000)
FLAT = 1.1
PROGRAM = """
    writer = agent("writer", hands("editor", "Edit it.", {"draft": "A word. " * 300}), "Sent.")
    Swarm([writer, echo("editor")])("Write.")
"""


def measured(arguments, runs):
    """Its peak memory in megabytes, and its processor time in seconds."""
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen([COMMAND, *arguments], stdout=output, stderr=subprocess.DEVNULL)
        usage = os.wait4(process.pid, 0)[2]
        output.seek(0)
        [last] = deque(output, 1)
    assert last.replace(",", "") == f"{runs // 2} of {runs} runs failed.\n", last
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), usage.ru_utime + usage.ru_stime


def main():
    figures = {}
    for runs in SIZES:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            os.environ["RESEARCH_TUI_HOME"] = folder
            project = Project(Path(folder))
            program = project.write("replay.py", "", replaying(project.script(PROGRAM)))
            questions = [("Passes?", "Fails?")[number % 2] for number in range(runs)]
            for name, arguments in {
                "record --check": ["record", "--check", "--", sys.executable, program, *questions],
                "check recording": ["check", "recording", "--receives", "editor=A word"],
                "check FOLDER": ["check", "runs"],
            }.items():
                figures.setdefault(name, []).append(measured(arguments, runs))
    for name, ((few, _), (many, seconds)) in figures.items():
        figure = f"{few:.1f} MB, {many:.1f} MB ({seconds:.0f} s of processor time)"
        report(f"{name}: peak memory at {SIZES[0]:,} and {SIZES[1]:,} runs", figure, many < FLAT * few)
    sys.exit(bool(MISSED))


if __name__ == "__main__":
    main()
