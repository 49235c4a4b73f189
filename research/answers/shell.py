"""Reads the code and the prose of an answer as shell commands, and keeps each word's place in the answer.

An answer's commands are often fragments, in any shell, inside YAML, a Dockerfile or a sentence. A real shell
parser refuses those, so shlex finds the words, and nothing here can fail.
"""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import StringIO
from typing import NamedTuple

from research.text.markdown import code_spans

_OPERATORS = "();|&<>`\n"
_DEEPEST = 8
# shlex takes quadratic time over one word, so a longer text is given to it in parts.
_LONGEST_PART = 20_000
_CONTINUATIONS = ("\\\r\n", "\\\n", "\\ \n", " ^\n", " `\n")
_CONTRACTIONS = ("n't", "'s ", "'re ", "'ll ", "'ve ")
_FIRST_JAPANESE = "\u3000"


class Piece(NamedTuple):
    """A code block, a span of inline code, or a line of the prose between them."""

    start: int
    text: str
    is_code: bool


@dataclass(frozen=True)
class Word:
    start: int
    end: int
    text: str
    """Without its quotes and escapes. It is empty for a substitution."""
    written: str
    inner: list["Command"] = field(default_factory=list)
    """The commands between its brackets, or those that a quoted word holds."""


@dataclass
class Command:
    words: list[Word] = field(default_factory=list)
    is_piped: bool = False
    """It reads the output of the command before it."""


def pieces_of(answer: str) -> Iterator[Piece]:
    done = 0
    for start, end in [*code_spans(answer), (len(answer), len(answer))]:
        for line in answer[done:start].split("\n"):
            if line.strip():
                yield Piece(done, line, is_code=False)
            done += len(line) + 1
        if start < end:
            yield Piece(start, answer[start:end], is_code=True)
        done = end


def commands_in(piece: Piece) -> list[Command]:
    text = piece.text
    if not piece.is_code:
        text = "".join(" " if each >= _FIRST_JAPANESE or each in "*`" else each for each in text)
        if text.lstrip().startswith("|"):
            text = text.replace("|", ";").replace("\\;", " |")
    for continuation in _CONTINUATIONS:
        text = text.replace(continuation, " " * len(continuation))
    for contraction in _CONTRACTIONS:
        text = text.replace(contraction, contraction.replace("'", "’"))
    # In a table, a pipe has to be written with a backslash.
    return _parse(text.replace("\\|", " |"), piece.start, depth=0)


def with_inner(commands: list[Command]) -> Iterator[Command]:
    """Each command, after those that it holds."""
    for command in commands:
        for word in command.words:
            yield from with_inner(word.inner)
        yield command


def _parse(text: str, offset: int, depth: int) -> list[Command]:
    levels = [[Command()]]
    in_backticks = False
    for start, end, token, is_operator in _tokens(text):
        commands, written = levels[-1], text[start:end]
        words = commands[-1].words
        if written == "#" and words:
            commands.append(Command([Word(offset + start, offset + end, token, written)]))
        elif not is_operator:
            inner = []
            if depth + len(levels) < _DEEPEST and (" " in token or "\n" in token):
                inner = _quoted(token, written, offset + start, depth + len(levels))
            words.append(Word(offset + start, offset + end, token, written, inner))
        elif token in "<>":
            words.append(Word(offset + start, offset + end, token, written))
        elif (token == "(" or (token == "`" and not in_backticks)) and depth + len(levels) < _DEEPEST:
            in_backticks |= token == "`"
            if words and words[-1].written in ("$", "<") and words[-1].end == offset + start:
                words.pop()
            levels.append([Command()])
            words.append(Word(offset + start, offset + end, "", "", levels[-1]))
        elif token in ")`" and len(levels) > 1:
            in_backticks &= token != "`"
            levels.pop()
        elif words:
            commands.append(Command(is_piped=token == "|"))
    return levels[0]


def _quoted(token: str, written: str, start: int, depth: int) -> list[Command]:
    """The commands inside quotes, as in `sh -c "…"`. Escapes before them can move their places a little."""
    quote = min((at for mark in "'\"" if (at := written.find(mark)) >= 0), default=0)
    # What comes before the quote, as in commands=["…"], is no part of the command.
    return _parse(token[quote:], start + quote + 1, depth)


def _tokens(text: str) -> Iterator[tuple[int, int, str, bool]]:
    """Each word and operator, with its start, its end and whether it is an operator."""
    for start in range(0, len(text), _LONGEST_PART):
        yield from _tokens_of_part(text[start : start + _LONGEST_PART], start, "'\"")


def _tokens_of_part(text: str, offset: int, quotes: str) -> Iterator[tuple[int, int, str, bool]]:
    stream = StringIO(text + "  ", newline="")
    lexer = shlex.shlex(stream, posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters, lexer.quotes = " \t\r", True, "", quotes
    end = 0
    while True:
        start = end
        while start < len(text) and text[start] in lexer.whitespace:
            start += 1
        try:
            token = lexer.get_token()
        except ValueError:
            # A quote is never closed, so from here on it is an ordinary character. shlex's state names it.
            yield from _tokens_of_part(text[start:], offset + start, quotes.replace(vars(lexer)["state"], ""))
            return
        if token is None:
            return
        # shlex has read one character past the token.
        end = min(stream.tell() - 1, len(text))
        if text[start] in _OPERATORS:
            for at, operator in _operators(token):
                yield offset + start + at, offset + start + at + 1, operator, True
        else:
            yield offset + start, offset + end, token, False


def _operators(run: str) -> Iterator[tuple[int, str]]:
    """Splits a run such as `)|`. The & of `2>&1` and `|&` ends no command, and `||` is no pipe."""
    for at, operator in enumerate(run.replace("||", "; ").replace(">&", "> ").replace("|&", "| ")):
        if operator != " ":
            yield at, operator
