"""Opens a recording's file before its program starts, so that `check` knows of it whatever fails later.

`record` imports this before the program starts, so it imports little. See `recordings` for the contents.
"""

import errno
import os
import stat
import sys
import time
import zlib
from contextlib import suppress

from research.config import paths

if sys.platform != "win32":
    import fcntl

PREFIX = "rec-"
SUFFIX = ".jsonl"


class RecordingFile:
    """If the home folder cannot take it, it goes to a spare one, where `check` finds it all the same."""

    any_made = False
    """Whether this process has begun a recording."""

    def __init__(self) -> None:
        RecordingFile.any_made = True
        now = time.time()
        moment = time.strftime("%Y%m%d-%H%M%S", time.gmtime(now))
        self.id = f"{PREFIX}{moment}-{int(now % 1 * 1000):03}-{os.urandom(2).hex()}"
        self.trouble = ""
        """Why the home folder could not take it."""
        self._descriptor = -1
        try:
            paths.recordings_folder().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._open(str(paths.recordings_folder()))
        except OSError as error:
            self._move_to_a_spare_folder(error)

    def append(self, line: bytes) -> None:
        """It never raises, since a program is not to fail over its recording."""
        try:
            if self._descriptor >= 0 and not os.fstat(self._descriptor).st_nlink:
                raise FileNotFoundError(errno.ENOENT, "Its file was deleted")
            while line and self._descriptor >= 0:
                line = line[os.write(self._descriptor, line) :]
        except OSError as error:
            self.close()
            if not self.trouble:
                self._move_to_a_spare_folder(error)

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        with suppress(OSError):
            os.close(descriptor)

    def _open(self, folder: str) -> None:
        os.makedirs(folder, 0o700, exist_ok=True)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        self._descriptor = os.open(os.path.join(folder, self.id + SUFFIX), flags, 0o600)
        if sys.platform != "win32":
            # The lock dies with the process, which is how readers tell a live recording from a killed one.
            with suppress(OSError):
                fcntl.flock(self._descriptor, fcntl.LOCK_EX)

    def _move_to_a_spare_folder(self, error: OSError) -> None:
        self.trouble = f"{error.strerror} ({paths.recordings_folder().parent})"
        for folder in _spare_folders():
            with suppress(OSError):
                os.makedirs(folder, 0o700, exist_ok=True)
                if _is_our_own(folder):
                    self._open(folder)
                    return


def spare_folders() -> list[str]:
    """The folders to which recordings of this home went when the home could not take them."""
    return [folder for folder in _spare_folders() if _is_our_own(folder)]


def _spare_folders() -> list[str]:
    if sys.platform == "win32":
        return []
    name = f"research-tui-unstored-{os.geteuid()}-{zlib.crc32(os.fsencode(paths.recordings_folder())):08x}"
    parents = dict.fromkeys([os.environ.get("TMPDIR") or "/tmp", "/tmp"])
    return [os.path.join(parent, name) for parent in parents]


def _is_our_own(folder: str) -> bool:
    """Any user can make a folder or a link of that name."""
    with suppress(OSError):
        found = os.lstat(folder)
        return stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid()
    return False
