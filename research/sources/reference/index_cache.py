"""Finds the index, and has a child process build it when it is missing or damaged."""

import asyncio
import json
import sqlite3
import sys
import zlib
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import botocore

from research.config import limits, paths

# Part of the file's name. Raise it whenever the tables, the passages or the stemmer change, and every
# installation builds a new index.
FORMAT = 6
BOTOCORE_VERSION: str = botocore.__version__
_SQLITE_HEADER_BYTES = 100


def index_file() -> Path:
    return paths.cache_folder() / f"reference-{BOTOCORE_VERSION}-{FORMAT}.sqlite"


def open_index(path: Path) -> sqlite3.Connection:
    """Opens it as immutable, so that readers need no locks. An index is replaced, and never changed."""
    return sqlite3.connect(f"{path.as_uri()}?immutable=1&mode=ro", uri=True)


def checksum(path: Path) -> int:
    """It leaves out SQLite's header, where it is kept, and is never 0, which a new header holds."""
    total = 0
    with path.open("rb") as file:
        file.seek(_SQLITE_HEADER_BYTES)
        while chunk := file.read(limits.MEGABYTE):
            total = zlib.crc32(chunk, total)
    return total >> 1 | 1


def is_intact(path: Path) -> bool:
    try:
        with closing(open_index(path)) as index:
            return bool(index.execute("PRAGMA user_version").fetchone()[0] == checksum(path))
    except (OSError, sqlite3.Error):
        return False


async def ensure_index(on_progress: Callable[[float], None]) -> None:
    """Returns once the index is whole. Progress runs from 0 to 1, and only when there is work to do."""
    path = index_file()
    if await asyncio.to_thread(is_intact, path):
        return
    on_progress(0.0)
    # The child watches its stdin, which closes however this process ends. Its own session keeps a
    # Ctrl+C in the terminal from reaching it first and passing for a failed build.
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "research.sources.reference.index_writer", path),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        start_new_session=True,
    )
    assert child.stdin and child.stdout
    problem = ""
    try:
        async for line in child.stdout:
            report = json.loads(line)
            if isinstance(report, str):
                problem = report
            else:
                on_progress(report)
        await child.wait()
    finally:
        child.stdin.close()
        if child.returncode is None:
            with suppress(ProcessLookupError):
                child.kill()
            await child.wait()
    if child.returncode:
        raise OSError(
            f"Cannot build the API reference's index in {path.parent}: "
            f"{problem or f'its process ended with status {child.returncode}'}. "
            "Check that the folder can be written and has 100 MB free, or set RESEARCH_TUI_HOME to another."
        )
