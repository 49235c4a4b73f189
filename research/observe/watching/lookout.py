"""Looks among a command's processes for one that may run agents where the probe cannot report them.

Such a process has lost our PYTHONPATH, ignores it as `python -I` does, or has become another user. Nothing of
ours can speak for it, so it is found from outside, in Linux's /proc. On other systems nothing is found.

The relay of `watch` runs this too, so it uses only the standard library.
"""

import os
import time
from contextlib import suppress

from research.probe import folder as names

INTERVAL_SECONDS = 0.05
"""The rest of Strands' import takes several times as long, so no process slips between two looks."""
# /proc shows only compiled modules, and Strands has none, but it cannot be imported without those of these
# packages. Pydantic alone would also point at most MCP servers, which their clients start without PYTHONPATH.
_LOADED_WITH_STRANDS = (b"/pydantic_core/", b"/wrapt/")


class Lookout:
    def __init__(self, folder: str, root: int) -> None:
        """It looks at the process `root` and all that come from it, and leaves its note in `folder`."""
        self._folder = folder
        self._seen = {root}
        self._family = {root: ""}
        """The size of each one's address space at the last look. It changes when a module is loaded."""
        self._with_probe: set[bytes] = set()
        self._next_look = 0.0
        # A /proc that belongs to another namespace would give our numbers to other processes.
        self._is_done = os.path.realpath("/proc/self") != f"/proc/{os.getpid()}"

    def look_if_due(self) -> None:
        if self._is_done or time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + INTERVAL_SECONDS
        with suppress(OSError):  # Descriptors have run out.
            self._update_family()
        for pid in self._family:
            with suppress(OSError, KeyError):  # It has just ended.
                if problem := self._problem_of(pid):
                    with open(os.path.join(self._folder, names.UNSEEN), "w", encoding="utf-8") as note:
                        note.write(problem)
                    self._is_done = True
                    return

    def _update_family(self) -> None:
        living = {int(name) for name in os.listdir("/proc") if name.isdigit()}
        parents = {}
        for pid in living - self._seen:
            with suppress(OSError, KeyError):
                parents[pid] = int(_status(pid)["PPid"])
                # An orphan's parent may have come and gone between two looks.
                if os.fsencode(f"{names.VARIABLE}={self._folder}") in _read(pid, "environ").split(b"\0"):
                    self._family[pid] = ""
        while children := [pid for pid, parent in parents.items() if parent in self._family]:
            for pid in children:
                del parents[pid]
                self._family[pid] = ""
        self._seen = living
        self._family = {pid: size for pid, size in self._family.items() if pid in living}

    def _problem_of(self, pid: int) -> str:
        status = _status(pid)
        if int(status["Uid"].split()[1]) != os.geteuid():
            # Its modules are hidden from us. A process that has connected stays so, whoever it becomes.
            is_python = _arguments(pid)[0].startswith("python")
            if is_python and str(pid).encode() not in self._note(names.SAW_AGENT).split():
                return f"The process {_name(pid)} ran as another user, so any agents in it were not observed."
            return ""
        size_before, self._family[pid] = self._family[pid], status["VmSize"]
        # The order of these readings matters, since the process may start another program between two.
        start = _read(pid, "auxv")
        if status["VmSize"] == size_before or self._has_probe(start):
            return ""
        # The probe may have loaded while the modules were being listed.
        if not self._may_have_strands(pid) or self._has_probe(start):
            return ""
        return (
            f"The process {_name(pid)} loaded the libraries of Strands but not the probe, so it may have run "
            f"agents unobserved. Add to its PYTHONPATH without replacing that, pass {names.VARIABLE} on to "
            "it, and leave out -I, -E and -S."
        )

    def _has_probe(self, start: bytes) -> bool:
        if start not in self._with_probe and start in self._note(names.RAN_PYTHON):
            self._with_probe.add(start)
        return start in self._with_probe

    def _may_have_strands(self, pid: int) -> bool:
        """Whether it has loaded the modules that Strands needs, from a place where Strands is installed."""
        lines = _read(pid, "maps").splitlines()
        places = [
            {line[line.index(b"/") : line.rindex(package)] for line in lines if package in line}
            for package in _LOADED_WITH_STRANDS
        ]
        root = b"/proc/%d/root" % pid
        return all(places) and any(
            os.path.isdir(root + place + b"/strands") for place in set().union(*places)
        )

    def _note(self, name: str) -> bytes:
        with suppress(FileNotFoundError), open(os.path.join(self._folder, name), "rb") as note:
            return note.read()
        return b""


def _read(pid: int, name: str) -> bytes:
    with open(f"/proc/{pid}/{name}", "rb") as file:
        return file.read()


def _status(pid: int) -> dict[str, str]:
    lines = _read(pid, "status").decode(errors="replace").splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def _arguments(pid: int) -> list[str]:
    """Its command, with each path cut to the file's name."""
    return [os.path.basename(word) for word in _read(pid, "cmdline").decode(errors="replace").split("\0")]


def _name(pid: int) -> str:
    """Such as `python app.py (4711)`. Its other arguments may hold secrets."""
    program = _status(pid)["Name"]
    scripts = [word for word in _arguments(pid) if word.endswith(".py") and not word.startswith(program)]
    return " ".join([program, *scripts[:1], f"({pid})"])
