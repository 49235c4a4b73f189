"""Finds the CLI commands, boto3 calls and operations that an answer names and that AWS's APIs do not have."""

import ast
import warnings
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import accumulate, groupby, pairwise
from typing import Literal, NamedTuple

from botocore import xform_name

from research.answers import aws_apis
from research.answers.shell import Command, Piece, Word
from research.text.word_lists import word_lists
from research.text.words import name_words

_LISTS = word_lists(__file__)
_VERBS = frozenset(_LISTS["verbs"])
_NEARBY = 40


class Unknown(NamedTuple):
    start: int
    end: int
    what: Literal["command", "option", "operation", "parameter"]
    name: str
    """As the reader is told of it, such as `aws lambda set-timeout`."""
    word: str
    """The part of it that is unknown, such as `set-timeout`."""

    @property
    def as_given(self) -> str:
        """What a source has to hold to vouch for it. A command with no hyphen needs the word before it."""
        is_plain = self.what == "command" and self.word.isalnum()
        return " ".join(self.name.split()[-2:]) if is_plain else self.word


# ── The AWS CLI ──


def in_command(command: Command, is_code: bool) -> Iterator[Unknown]:
    words = command.words
    starts = [at for at, word in enumerate(words) if word.text in ("aws", "aws.exe")]
    for at, end in zip(starts, [*starts[1:], len(words)], strict=False):
        # Further along a line, `aws` may be an argument or a word of a sentence.
        is_program = is_code and at < 3 and all(word.text in _LISTS["prompts"] for word in words[:at])
        yield from _in_arguments(words[at + 1 : end], is_program, is_code)


def _in_arguments(words: list[Word], is_program: bool, is_code: bool) -> Iterator[Unknown]:
    names, options = _names_and_options(words, is_code)
    command, subcommand, waiter = [*(word.text.rstrip(".,:") for word in names[:3]), "", "", ""][:3]
    if not _is_a_cli_name(command) or command == "help":
        return
    is_operation = "-" in subcommand and subcommand.partition("-")[0] in _VERBS
    subcommands = aws_apis.cli_commands(command)
    if subcommands is None:
        if is_program and (is_operation or subcommand in ("ls", "cp", "sync")):
            yield _unknown(names[0], "command", f"aws {command}", command)
        return
    if not subcommands or not _is_a_cli_name(subcommand) or subcommand == "help":
        return
    if subcommand == "wait" and any(name.startswith("wait ") for name in subcommands):
        if not (is_program and _is_a_cli_name(waiter)) or waiter == "help":
            return
        subcommand, names = f"wait {waiter}", names[1:]
    if subcommand not in subcommands:
        if is_program or is_operation:
            yield _unknown(names[1], "command", f"aws {command} {subcommand}", subcommand.split()[-1])
        return
    known = [*subcommands[subcommand], *aws_apis.global_options()]
    for word in options:
        option = word.text.partition("=")[0].rstrip(".,:")
        # The CLI takes the start of an option for the whole.
        if _is_a_cli_name(option[2:]) and not any(each.startswith(option) for each in [*known, "--help"]):
            yield _unknown(word, "option", option, option)


def _names_and_options(words: list[Word], is_code: bool) -> tuple[list[Word], list[Word]]:
    """The words that name the command, and its long options."""
    names: list[Word] = []
    options: list[Word] = []
    takes_a_value, may_be_a_name = False, True
    for word in words:
        if word.text.startswith("#") or word.text == "--":
            break
        if word.written.startswith("--"):
            options.append(word)
            takes_a_value = aws_apis.global_options().get(word.text, "=" not in word.text)
            may_be_a_name &= word.text.partition("=")[0] in aws_apis.global_options()
        elif takes_a_value:
            takes_a_value = False
        elif len(names) >= 2 and not is_code:
            break  # The sentence goes on, and its later options may be another program's.
        elif may_be_a_name:
            names.append(word)
        if not is_code and word.text.endswith((".", ",")):
            break
    return names, options


def _is_a_cli_name(text: str) -> bool:
    """A blank to fill in, such as COMMAND, `<command>` or `describe-*`, is none."""
    is_plain = text.isascii() and text.replace("-", "").replace("_", "").isalnum()
    return (
        is_plain and text != text.upper() and text.strip("-") == text and text.lower() not in _LISTS["blanks"]
    )


def _unknown(word: Word, what: Literal["command", "option"], name: str, part: str) -> Unknown:
    return Unknown(word.start, min(word.end, word.start + len(part)), what, name, part)


# ── boto3 ──


class _Python(NamedTuple):
    nodes: list[ast.AST]
    line_starts: list[int]
    lines: list[bytes]

    def offset(self, line: int, column: int) -> int:
        return self.line_starts[line - 1] + len(self.lines[line - 1][:column].decode())


def in_python(pieces: list[Piece]) -> Iterator[Unknown]:
    """The calls on a name that the answer binds to a boto3 client, and to nothing else."""
    code = [piece for piece in pieces if piece.is_code and "(" in piece.text]
    if not any(".client(" in piece.text for piece in code):
        return
    parsed = [each for piece in code for each in _parsed(piece)]
    clients = _clients([node for each in parsed for node in each.nodes])
    for python in parsed:
        for call in python.nodes:
            if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute):
                yield from _in_call(call, call.func, clients, python)


def _in_call(
    call: ast.Call, method: ast.Attribute, clients: dict[str, set[str]], python: _Python
) -> Iterator[Unknown]:
    services = {_service_of(method.value)} - {""} or clients.get(_dotted(method.value), set())
    if not services or not services <= aws_apis.service_names() or method.attr in _LISTS["client_methods"]:
        return
    found = [each[method.attr] for each in map(_methods, services) if method.attr in each]
    if not found:
        end = python.offset(method.end_lineno or method.lineno, method.end_col_offset or 0)
        yield Unknown(end - len(method.attr), end, "operation", method.attr, method.attr)
        return
    for keyword in call.keywords:
        name = keyword.arg
        if name and name not in _LISTS["parameter_aliases"] and not any(name in each for each in found):
            start = python.offset(keyword.lineno, keyword.col_offset)
            yield Unknown(start, start + len(name), "parameter", name, name)


@cache
def _methods(service: str) -> dict[str, frozenset[str]]:
    operations = aws_apis.service(service).operations
    return {xform_name(name): frozenset(parameters) for name, parameters in operations.items()}


def _parsed(piece: Piece) -> Iterator[_Python]:
    """The whole piece, or else each of its lines that is Python on its own."""
    text = piece.text.replace("\r", " ").encode(errors="replace").decode()
    lines = text.split("\n")
    starts = list(accumulate((len(line) + 1 for line in lines), initial=piece.start))
    whole = _parse(lines, starts)
    each_line = (_parse([line], [start]) for line, start in zip(lines, starts, strict=False) if "(" in line)
    yield from filter(None, [whole] if whole else each_line)


def _parse(lines: list[str], starts: list[int]) -> _Python | None:
    # Code in a list item is indented, which Python allows only inside a block.
    is_indented = next((line for line in lines if line.strip()), "")[:1].isspace()
    lines = ["if True:" if is_indented else "", *lines]
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse("\n".join(lines))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return _Python(list(ast.walk(tree)), [0, *starts], [line.encode() for line in lines])


def _clients(nodes: list[ast.AST]) -> dict[str, set[str]]:
    """The services that each name is bound to. Among them, an empty one stands for anything else."""
    values = {
        target: node.value
        for node in nodes
        if isinstance(node, ast.Assign | ast.AnnAssign)
        for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
    }
    clients: dict[str, set[str]] = defaultdict(set)
    for node in nodes:
        if isinstance(node, ast.arg):
            clients[node.arg].add("")
        elif isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
            clients[_dotted(node)].add(_service_of(values.get(node)))
    clients[""].add("")
    return clients


def _service_of(node: ast.expr | None) -> str:
    """The service in `boto3.client("s3")` or `session.client(service_name="s3")`."""
    match node:
        case ast.Call(ast.Attribute(owner, "client"), arguments, keywords):
            maker = _dotted(owner.func if isinstance(owner, ast.Call) else owner).lower()
            named = [*arguments, *(each.value for each in keywords if each.arg == "service_name")]
            if named and isinstance(named[0], ast.Constant) and maker.endswith(("boto3", "session")):
                return str(named[0].value)
    return ""


def _dotted(node: ast.expr) -> str:
    """A name such as `s3` or `self.s3`."""
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(ast.Name(owner), name):
            return f"{owner}.{name}"
    return ""


# ── Operations by name ──


def in_text(answer: str, pieces: list[Piece], is_given: "Given") -> Iterator[Unknown]:
    """Names such as PutFunctionTimeout.

    A name of that form may be anyone's, so it counts only where the answer presents it as one of AWS's, and
    nowhere as anything else.
    """
    uses_the_sdk = "@aws-sdk/client-" in answer
    suspects, own = [], set()
    for piece in pieces:
        alone = piece.text.strip().removesuffix("()")
        for at, word in names_in(piece.text, ""):
            if not has_the_form_of_an_operation(word):
                continue
            start, end = piece.start + at, piece.start + at + len(word)
            before, after = answer[max(0, start - _NEARBY) : start], answer[end : end + _NEARBY]
            suspect = Unknown(start, end, "operation", word, word)
            if uses_the_sdk and word.endswith("Command"):
                if before.endswith("new ") and has_the_form_of_an_operation(word.removesuffix("Command")):
                    suspects.append(suspect._replace(word=word.removesuffix("Command")))
            elif before.endswith(("?Action=", "&Action=")) or _is_an_iam_action(before, after):
                suspects.append(suspect)
            elif (piece.is_code and word != alone) or _is_presented_as_something_else(before, after):
                own.add(word)
            elif _is_presented_as_an_operation(before, after) or (
                not is_given(word) and _begins_like_an_operation(name_words(word))
            ):
                suspects.append(suspect)
    for each in suspects:
        is_vouched_for = each.name in own or is_given(each.name) or is_given(each.word)
        if not (is_vouched_for or aws_apis.is_a_name(each.word.removesuffix("Async"))):
            yield each


def has_the_form_of_an_operation(word: str) -> bool:
    if not (word[:1].isupper() and word[1:2].islower() and word.isalnum()):
        return False
    verb, *rest = name_words(word)
    return verb in _VERBS and len("".join(rest)) > 1


def _is_an_iam_action(before: str, after: str) -> bool:
    """As in `lambda:PutFunctionTimeout`, but not in an ARN or with a wildcard."""
    if not before.endswith(":") or after.startswith(tuple("*?:/")):
        return False
    at, prefix = [(0, ""), *names_in(before[:-1], "-:")][-1]
    return at + len(prefix) == len(before) - 1 and prefix in aws_apis.service_names()


def _is_presented_as_an_operation(before: str, after: str) -> bool:
    follows = after.lstrip("`*() ").lower().startswith(tuple(_LISTS["after_an_operation"]))
    return follows or _last_word(before) in _LISTS["before_an_operation"]


def _is_presented_as_something_else(before: str, after: str) -> bool:
    """As a part of a longer name, a pattern such as `GetFunction*`, or what the words beside it say."""
    is_part = before.endswith(tuple(":/._-#=$<{")) or after.startswith(tuple("_-/="))
    is_part |= after.startswith((".", ":")) and after[1:2].isalnum()
    is_pattern = after.startswith("*") and not before.endswith("*")
    follows = after.lstrip("`*\"') ").lower().startswith(tuple(_LISTS["after_another_name"]))
    return is_part or is_pattern or follows or _last_word(before) in _LISTS["before_another_name"]


def _last_word(text: str) -> str:
    return ["", *text.rstrip("`*\"'[ ").lower().removesuffix(" the").split()][-1]


def _begins_like_an_operation(parts: list[str]) -> bool:
    """Whether several operations begin with its first two words, as PutFunctionConcurrency does."""
    if len(parts) < 3:
        return False
    requests, prefix = _requests(), "".join(parts[:2])
    at = bisect_left(requests, prefix)
    return at + 1 < len(requests) and requests[at + 1].startswith(prefix)


@cache
def _requests() -> list[str]:
    return sorted(name for name in aws_apis.botocore_names() if name.endswith("request"))


def names_in(text: str, joiners: str) -> Iterator[tuple[int, str]]:
    """Each run of ASCII letters, digits and joiners, with its offset."""
    at = 0
    for is_name, characters in groupby(
        text, lambda each: (each.isascii() and each.isalnum()) or each in joiners
    ):
        run = "".join(characters)
        if is_name:
            yield at, run
        at += len(run)


class Given:
    """Tells whether the sources or the asker name something, in any of the cases that AWS's tools use."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._names: set[str] | None = None

    def __call__(self, name: str) -> bool:
        if self._names is None:
            words = [word for _, word in names_in(self._text, "-_")]
            self._names = {*words, *map(_folded, words), *map(" ".join, pairwise(words))}
        # One plain word, such as the "timeout" of `--timeout`, is in any text on the subject.
        is_compound = len(name_words(name)) > 1 and " " not in name
        # The API's QueueName vouches for `--queue-name`, but the CLI has no option with a capital.
        may_be_folded = is_compound and (name.islower() or not name.startswith("--"))
        return name in self._names or (may_be_folded and _folded(name) in self._names)


def _folded(name: str) -> str:
    return name.replace("-", "").replace("_", "").lower()
