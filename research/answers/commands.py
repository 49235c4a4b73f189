"""What code decides exactly about the commands in an answer: that they exist, and whose code they run."""

from dataclasses import dataclass
from typing import Literal

from research.answers import api_names
from research.answers.downloads import Downloads
from research.answers.shell import commands_in, pieces_of, with_inner
from research.text.labels import Label, label

_REASONS = {
    "command": "unknown_command",
    "option": "unknown_option",
    "operation": "unknown_operation",
    "parameter": "unknown_parameter",
}


@dataclass(frozen=True)
class Doubt:
    kind: Literal["unknown_api", "foreign_download"]
    start: int
    end: int
    """Offsets in the answer. They may lie inside code."""
    name: str
    """The operation, command, option or host."""
    label: Label
    """The reason in a few words. It is plain text, and holds the name."""


def doubts(answer: str, given: str) -> list[Doubt]:
    """The faults of an answer in Markdown, in order. `given` is the text of the sources and of the asker.

    A name that `given` holds may be newer than botocore, so it passes. A download does not, since a page can
    tell a model to recommend one.
    """
    pieces = list(pieces_of(answer))
    is_given = api_names.Given(given)
    downloads = Downloads()
    unknown = [*api_names.in_python(pieces), *api_names.in_text(answer, pieces, is_given)]
    for piece in pieces:
        commands = commands_in(piece)
        downloads.read(commands, piece.is_code)
        for command in with_inner(commands):
            unknown += api_names.in_command(command, piece.is_code)
    found = [
        Doubt("unknown_api", each.start, each.end, each.name, label(_REASONS[each.what], name=each.name))
        for each in unknown
        if not is_given(each.as_given)
    ]
    found += [
        Doubt("foreign_download", start, end, host, label("foreign_download", name=host))
        for start, end, host in downloads.run.values()
    ]
    return sorted(found, key=lambda doubt: doubt.start)
