"""The forms in which a run can be exported and saved: those of its answer, and those of any run.

What reads mails is imported when it is needed, since this module loads before the first frame.
"""

import os
from collections.abc import Callable
from itertools import count
from pathlib import Path

from research.answers.layout import as_markdown
from research.config.errors import UsageError
from research.run.state import Run
from research.store.export import jsonl, mermaid, trace
from research.store.files import private
from research.store.report import report
from research.text.display import printable
from research.text.markdown import escaped


def markdown(run: Run) -> str:
    from research.answers.subject import title

    state = run.state()
    return printable(f"# {escaped(title(state), 2000)}\n\n{as_markdown(state, run.status)}\n")


def reply(run: Run) -> str:
    from research.answers.reply import as_reply

    return as_reply(run.state(), run.status)


FORMATS: dict[str, tuple[str, Callable[[Run], str]]] = {
    "md": (".md", markdown),
    "reply": (".reply.txt", reply),
    "report": (".report.md", report),
    "jsonl": (".jsonl", jsonl),
    "trace": (".trace.txt", trace),
    "mermaid": (".mmd", mermaid),
}


def save(run: Run, form: str, folder: Path) -> Path:
    """Writes a new file named for the run's subject. It never replaces one."""
    from research.answers.subject import file_stem, title

    suffix, export = FORMATS[form]
    stem = file_stem(title(run.state()))
    paths = (folder / f"{stem}{f'-{attempt}' if attempt > 1 else ''}{suffix}" for attempt in count(1))
    path = next(path for path in paths if not os.path.lexists(path))
    try:
        with open(path, "x", encoding="utf-8", opener=private) as file:
            file.write(export(run))
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Use `research-tui export`.") from error
    return path
