"""Writes the index. Runs as a child process, and prints its progress, or why it failed, as JSON."""

import gc
import json
import os
import re
import sqlite3
import sys
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from research.sources.full_text import searchable, unversioned
from research.sources.reference.index_cache import checksum, is_intact
from research.sources.reference.service_models import DEFINITION, DocItem, ServiceModel, service_folders

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE services (name TEXT PRIMARY KEY, title TEXT, uid TEXT, first INTEGER, last INTEGER);
CREATE TABLE operations (
    service TEXT, name TEXT, summary INTEGER, has_example INTEGER, page TEXT, PRIMARY KEY (service, name)
);
CREATE INDEX operations_by_name ON operations (name COLLATE NOCASE, service);
CREATE TABLE passages (
    id INTEGER PRIMARY KEY, name TEXT, text TEXT,
    part TEXT, depth INTEGER, position INTEGER, operations TEXT, type TEXT
);
CREATE VIRTUAL TABLE words USING fts5(operations, name, text, content='', tokenize='ascii');
"""
_OPERATION_NAME = re.compile(r" ([A-Z][a-z]+[A-Z]\w+)")
_OPERATIONS_PER_PASSAGE = 6
_LOCK_WAIT_SECONDS = 600


def build(path: Path, folders: Sequence[Path], on_progress: Callable[[float], None]) -> None:
    """The index appears under its name whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # SQLite's lock works on every platform, and goes with the process that held it.
    with closing(sqlite3.connect(path.with_name("reference.lock"), timeout=_LOCK_WAIT_SECONDS)) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        if is_intact(path):
            return
        draft = path.with_name("reference.draft")
        draft.unlink(missing_ok=True)
        try:
            _write(draft, folders, on_progress)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        _remove_older(path)


def _remove_older(newest: Path) -> None:
    """One older index stays, for a second installation that shares this cache."""
    with suppress(OSError):
        others = sorted(set(newest.parent.glob("reference-*.sqlite")) - {newest}, key=os.path.getmtime)
        for old in others[:-1]:
            old.unlink()


def _write(path: Path, folders: Sequence[Path], on_progress: Callable[[float], None]) -> None:
    with closing(sqlite3.connect(path)) as index:
        index.executescript(_SCHEMA)
        last = 0
        for done, folder in enumerate(folders):
            last = _add(index, ServiceModel(folder), last + 1)
            on_progress(done / len(folders))
        index.commit()
        index.execute(f"PRAGMA user_version = {checksum(path)}")


@dataclass(slots=True)
class _PendingPassage:
    """A passage is stored once, with the operations in whose request or response it is nearest the top."""

    id: int
    item: DocItem
    distance: tuple[bool, int]
    """Whether it is in a response, and how deep. The least is nearest the top."""
    position: int
    operations: dict[str, None]
    """The keys are a set that keeps its order."""


def _add(index: sqlite3.Connection, service: ServiceModel, first: int) -> int:
    """Adds a service and returns its last id. Its ids are consecutive, so a range limits a search to it."""
    passages: dict[tuple[str, str], _PendingPassage] = {}
    pages: dict[str, dict[str, list[int]]] = {}
    for operation, items in service.pages():
        page = pages[operation] = {}
        for item in items:
            if not item.passages:
                continue
            numbers = page.setdefault(item.part, [])
            distance = item.part == "Response", item.depth
            position = -1
            for text in item.passages:
                position = 0 if position < 0 or (item.name and DEFINITION.match(text)) else position + 1
                known = passages.get((item.name, text))
                if not known or distance < known.distance:
                    number = known.id if known else first + len(passages)
                    known = _PendingPassage(number, item, distance, position, {operation: None})
                    passages[item.name, text] = known
                elif distance == known.distance:
                    known.operations[operation] = None
                numbers.append(known.id)
    mentions = Counter(_OPERATION_NAME.findall(" ".join(text for _, text in passages)))
    for operation, page in pages.items():
        summary = page.get("Description", [None])[0]
        has_example = operation in service.with_examples
        row = (service.name, operation, summary, has_example, json.dumps(page, separators=(",", ":")))
        index.execute("INSERT INTO operations VALUES (?, ?, ?, ?, ?)", row)
    mention_counts = {operation: mentions[operation] for operation in pages}
    rows = []
    words = []
    for (name, text), passage in passages.items():
        item = passage.item
        best_known = sorted(passage.operations, key=mention_counts.__getitem__, reverse=True)
        operations = " ".join(best_known[:_OPERATIONS_PER_PASSAGE])
        rows.append((passage.id, name, text, item.part, item.depth, passage.position, operations, item.type))
        prose = f"{text} {unversioned(text)}" if item.type == "enum" else text
        words.append(
            (passage.id, searchable(f"{operations} {item.parent}"), searchable(name), searchable(prose))
        )
    index.executemany("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
    index.executemany("INSERT INTO words (rowid, operations, name, text) VALUES (?, ?, ?, ?)", words)
    last = first + len(passages) - 1
    about = service.name, service.title, service.uid
    index.execute("INSERT INTO services VALUES (?, ?, ?, ?, ?)", (*about, first, last))
    return last


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _report(report: float | str) -> None:
    print(json.dumps(report), flush=True)


def main() -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # The models are millions of objects with no cycles among them: collecting would only cost time.
    gc.disable()
    try:
        build(Path(sys.argv[1]), service_folders(), _report)
    except (OSError, sqlite3.Error) as error:
        _report(getattr(error, "strerror", None) or str(error))
        sys.exit(1)
    _report(1.0)


if __name__ == "__main__":
    main()
