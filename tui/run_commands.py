"""The commands that only read stored runs. Each imports the rest as it runs, so that `--help` is instant."""

import click

from research.run.text import printable


@click.command()
@click.argument("search", nargs=-1)
@click.option("--delete", "doomed", metavar="RUN", multiple=True, help="Delete this run. Repeatable.")
def runs(search: tuple[str, ...], doomed: tuple[str, ...]) -> None:
    """List the stored runs, newest first, or those that match SEARCH."""
    from research.run.history import delete_run, summaries
    from tui.rendering.wording import RUNS_HEADING, run_line

    if doomed:
        for name in doomed:
            click.echo(f"Deleted {printable(delete_run(name))}")
        return
    lines = [run_line(summary) for summary in summaries() if summary.matches(" ".join(search))]
    if lines:
        click.echo("\n".join([RUNS_HEADING, *lines]))
    else:
        click.echo("No run matches." if search else "No runs are stored yet.", err=True)


@click.command()
@click.argument("run")
@click.option(
    "--format",
    "form",
    type=click.Choice(["md", "jsonl", "trace", "mermaid"], case_sensitive=False),
    default="md",
    show_default=True,
)
def export(run: str, form: str) -> None:
    """Print RUN (an id, `last` or a file) as an answer, its events, its handoffs or a diagram."""
    from research.run.export import FORMATS
    from research.run.files import read_run
    from research.run.history import find_run

    click.echo(FORMATS[form][1](read_run(find_run(run))).encode(), nl=False)


COMMANDS = (runs, export)
