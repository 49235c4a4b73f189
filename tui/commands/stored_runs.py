"""The commands that only read stored runs. Each imports the rest as it runs, so that `--help` is instant."""

import gc
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from research.text import secrets
from research.text.display import printable

if TYPE_CHECKING:
    from research.analysis.check import Criteria
    from research.run.state import Run
    from tui.rendering.blocks import Paragraph

_EXCERPT_CELLS = 70
_RUNS_BETWEEN_COLLECTIONS = 250
_FAILURES_TRACED_BACK = 20
"""Reading the earlier turns of every run that fails would take quadratic time."""
_STYLES: dict[str, dict[str, Any]] = {
    "strong": {"bold": True},
    "muted": {"dim": True},
    "name": {"fg": "blue", "bold": True},
    "active": {"fg": "magenta", "bold": True},
    "found": {"bold": True, "underline": True},
    "warn": {"fg": "yellow"},
    **{role: {"fg": "green"} for role in ("good", "added")},
    **{role: {"fg": "red"} for role in ("bad", "removed")},
}
_RECEIVES = click.option(
    "--receives",
    metavar="AGENT=TEXT",
    multiple=True,
    help="AGENT's model must still have TEXT when it replies, in each run that has that agent. Repeatable.",
)
IGNORE = click.option(
    "--ignore",
    metavar="REGEX",
    multiple=True,
    help="Overlook text that matches, such as a clock in a prompt, when requests are compared. Repeatable.",
)
_ALLOW = click.option(
    "--allow",
    metavar="KIND[:AGENT]",
    multiple=True,
    help="Accept this kind of finding, in any agent or only in AGENT. Repeatable.",
)
_STRICT = click.option("--strict", is_flag=True, help="Fail on hints too, and not only on faults.")


@click.command()
@click.argument("search", nargs=-1)
@click.option("--delete", "to_delete", metavar="RUN", multiple=True, help="Delete this run. Repeatable.")
def runs(search: tuple[str, ...], to_delete: tuple[str, ...]) -> None:
    """List the stored runs, newest first, or those that match SEARCH.

    Each word must be in a run's question, answer, team, status or id.
    """
    from research.store.history import delete_run
    from research.store.search import absent, searched_runs, words_of
    from tui.rendering.wording import RUNS_HEADING, run_line

    if to_delete:
        for name in to_delete:
            click.echo(f"Deleted {printable(delete_run(name))}")
        return
    words = words_of(_as_stored(" ".join(search)))
    lines = []
    for run in (run for run in searched_runs() if run.holds(words)):
        line = run_line(run.summary)
        unseen = absent(words, line)
        lines.append(f"{line}  ↳ {run.excerpt(unseen, _EXCERPT_CELLS)}" if unseen else line)
    if lines:
        click.echo("\n".join([RUNS_HEADING, *lines]))
    else:
        click.echo("No run matches." if search else "No runs are stored yet.", err=True)


@click.command()
@click.argument("run")
@click.option(
    "--format",
    "form",
    type=click.Choice(["md", "reply", "report", "jsonl", "trace", "mermaid"], case_sensitive=False),
    default="md",
    show_default=True,
)
def export(run: str, form: str) -> None:
    """Print RUN as an answer, a bug report or another format.

    RUN is an id, `last` or a file. reply gives the answer as plain text for a mail, jsonl the events, trace
    the handoffs and mermaid a diagram.
    """
    from research.answers.export import FORMATS

    click.echo(FORMATS[form][1](_read(run)).encode(), nl=False)


@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("run")
@click.argument("text")
def follow(run: str, text: str) -> None:
    """Show where TEXT first appeared in RUN, and where it stopped.

    If a model lost it, the call is named, even in an earlier turn of the conversation. Case, spacing,
    escaping and Unicode forms do not matter. Exits 1 if it appears nowhere in RUN itself.
    """
    from research.analysis import follow
    from research.analysis.context.turns import earlier_turns
    from tui.rendering.trail import about_trail

    stored = _read(run)
    state = stored.state()
    trail = follow.follow(state, _as_stored(text), earlier_turns(state, stored.path))
    _print(about_trail(trail))
    sys.exit(0 if trail.sightings else 1)


@click.command()
@click.argument("old", metavar="RUN")
@click.argument("new", metavar="RUN")
@IGNORE
def diff(old: str, new: str, ignore: tuple[str, ...]) -> None:
    """Show where two runs first part, and all that differs.

    Words that only the first has are marked [-so-], and those that only the second has {+so+}.
    """
    from research.analysis.diff import compare
    from research.analysis.ignored import Ignored
    from tui.rendering.difference import about_difference

    # Like the other options of the dashboard, this one also counts before the command's name.
    ignored = Ignored.parse((*click.get_current_context().find_root().params.get("ignore", ()), *ignore))
    _print(about_difference(compare(_read(old), _read(new), ignored)))


def with_criteria(command: Callable[..., None]) -> Callable[..., None]:
    """The options of `check`, which `record --check` takes too."""
    return _RECEIVES(_ALLOW(_STRICT(command)))


def criteria_from(receives: Iterable[str], allow: Iterable[str], strict: bool = False) -> "Criteria":
    from research.analysis.check import Allowance, Criteria, Expectation

    expectations = [Expectation.parse(_as_stored(each)) for each in receives]
    return Criteria(expectations, [Allowance.parse(_as_stored(each)) for each in allow], strict)


@click.command()
@click.argument("names", metavar="RUN...", nargs=-1, required=True)
@with_criteria
def check(names: tuple[str, ...], receives: tuple[str, ...], allow: tuple[str, ...], strict: bool) -> None:
    """Fail if a run has a fault or did not complete.

    RUN is an id, `last`, a file, a folder, a recording's id, or `recording` for all the runs of the last
    `record`. A recording also fails if any of it is missing, or if its program failed. Exits 0 if
    everything passes, and 3 if not.
    """
    sys.exit(check_runs(names, criteria_from(receives, allow, strict)))


def check_runs(names: Iterable[str], criteria: "Criteria") -> int:
    """Prints each verdict as it is reached, and returns the exit code."""
    from research.analysis.check import Tally
    from research.analysis.check_targets import Fault, Selection
    from tui.rendering.verdict import about_fault, about_tally, about_verdict

    selection, tally = Selection(names), Tally(criteria)
    criteria.require_known_names(run for run in selection if not isinstance(run, Fault))
    for run in selection:
        if isinstance(run, Fault):
            tally.add(None)
            _print(about_fault(run))
        else:
            verdict = criteria.judge(run, looks_back=tally.failed < _FAILURES_TRACED_BACK)
            tally.add(verdict)
            _print(about_verdict(verdict))
        if not tally.runs % _RUNS_BETWEEN_COLLECTIONS:  # Python is slow to free the cycles in a run's state.
            gc.collect()
    _print(about_tally(tally, selection.faults))
    return 3 if tally.failed or selection.faults else 0


COMMANDS = (runs, export, follow, diff, check)


def _read(name: str) -> "Run":
    from research.analysis.findings.checks import rechecked
    from research.store.files import read_run
    from research.store.history import find_run

    run = read_run(find_run(name))
    if run.damage:
        click.echo(printable(f"{run.path}: {run.damage}"), err=True)
    return rechecked(run)


def _as_stored(argument: str) -> str:
    """The argument as a run would hold it. Runs hold secrets redacted, and a CI log must not repeat one."""
    # Under LC_ALL=C, Python keeps the bytes of a Japanese argument as surrogates.
    text = argument.encode(errors="surrogateescape").decode(errors="replace")
    secrets.remember_environment()
    return secrets.redact(text)


def _print(paragraphs: Iterable["Paragraph"]) -> None:
    """Click leaves the colours out unless this goes to a terminal. The exit code outlives a `| head`."""
    styles = {} if os.environ.get("NO_COLOR") else _STYLES
    with suppress(BrokenPipeError):
        for paragraph in paragraphs:
            parts = ((printable(text), styles.get(role)) for text, role in paragraph.parts)
            line = "".join(click.style(text, **style) if style and text else text for text, style in parts)
            click.echo(" " * paragraph.indent + line)
