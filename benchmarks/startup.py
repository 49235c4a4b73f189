"""Times an offline answer, with no account and the index built, against importing Strands.

python -m benchmarks.startup [ROUNDS [COMMAND ...]]

Each COMMAND is the `research-tui` of another installation, to compare with this one.
"""

import compileall
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time

from benchmarks.targets import MISSED, report
from tests.support.scripted import COMMAND, ROOT

ASK = ("ask", "--offline", "How big can /tmp be in Lambda?")
TARGET = 1.8


def timed(command, folder):
    """Seconds on the clock, and of CPU. The CPU time includes the children that the command waited for."""

    def now():
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), used.ru_utime + used.ru_stime

    began = now()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return [end - start for start, end in zip(began, now(), strict=True)]


def main(rounds="21", *others):
    for package in ("research", "tui"):
        compileall.compile_dir(ROOT / package, quiet=1)
    commands = [(sys.executable, "-c", "import strands"), *((each, *ASK) for each in (COMMAND, *others))]
    with tempfile.TemporaryDirectory() as folder:
        os.environ.setdefault("RESEARCH_TUI_HOME", folder)
        # They take turns, so that a busy spell falls on all of them. The first round builds the index.
        _, *times = [[timed(command, folder) for command in commands] for _ in range(int(rounds) + 1)]
    for place, name in enumerate(("ask --offline", *others), 1):
        for kind, clock in enumerate(("wall", "CPU")):
            bare, ours = ([each[at][kind] for each in times] for at in (0, place))
            ratio = statistics.median(mine / theirs for mine, theirs in zip(ours, bare, strict=True))
            figure = f"{statistics.median(ours):.2f} s, {ratio:.2f}× Strands' {statistics.median(bare):.2f} s"
            report(f"{name}, {clock} time", figure, ratio <= TARGET or (place, clock) != (1, "wall"))
    sys.exit(bool(MISSED))


if __name__ == "__main__":
    main(*sys.argv[1:])
