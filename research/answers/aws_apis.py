"""What exists in AWS's APIs: the installed botocore, and what the AWS CLI and IAM add to it.

aws_apis.toml holds those additions. `python -m benchmarks.aws_apis` makes that file from installed CLIs.
"""

import gzip
import json
import os
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import botocore
from botocore import xform_name
from botocore.loaders import Loader

from research.config import paths
from research.sources.reference.service_models import newest_model
from research.text.word_lists import word_lists

_DATA = Path(Loader.BUILTIN_DATA_PATH)
_ONLY_LETTERS_AND_DIGITS = bytes(each if chr(each).isalnum() and each < 128 else 32 for each in range(256))
_PAGING_OPTIONS = ("--max-items", "--page-size", "--starting-token")
_INPUT_OPTIONS = ("--cli-input-json", "--cli-input-yaml", "--generate-cli-skeleton")
_END_OF_CACHE = "."


class Service(NamedTuple):
    operations: dict[str, dict[str, str]]
    """The type of each parameter of each operation."""
    waiters: dict[str, str]
    """The operation that each waiter calls."""


@cache
def service_names() -> frozenset[str]:
    return frozenset(entry.name for entry in os.scandir(_DATA) if entry.is_dir())


@lru_cache(maxsize=32)
def service(name: str) -> Service:
    """One of `service_names`."""
    model = newest_model(_DATA / name)
    shapes = model["shapes"]
    operations = {}
    for operation, described in model["operations"].items():
        members = shapes[described["input"]["shape"]].get("members", {}) if "input" in described else {}
        operations[operation] = {member: shapes[each["shape"]]["type"] for member, each in members.items()}
    files = sorted((_DATA / name).glob("*/waiters-2.json"))
    waiters = json.loads(files[-1].read_bytes())["waiters"] if files else {}
    return Service(operations, {waiter: each["operation"] for waiter, each in waiters.items()})


@lru_cache(maxsize=32)
def derived_commands(name: str) -> dict[str, frozenset[str]]:
    """A service's subcommands and their options, as the CLI derives them. A waiter's is `wait NAME`."""
    operations, waiters = service(name)
    named = {xform_name(operation, "-"): operation for operation in operations}
    named |= {f"wait {xform_name(waiter, '-')}": operation for waiter, operation in waiters.items()}
    commands = {}
    for command, operation in named.items():
        options = {*_PAGING_OPTIONS, *_INPUT_OPTIONS}
        for parameter, kind in operations.get(operation, {}).items():
            prefixes = ("--", "--no-") if kind == "boolean" else ("--",)
            options |= {prefix + xform_name(parameter, "-") for prefix in prefixes}
        commands[command] = frozenset(options)
    return commands


@lru_cache(maxsize=32)
def cli_commands(command: str) -> dict[str, frozenset[str]] | None:
    """The subcommands of `aws COMMAND` and their options, or None if the CLI has no such command."""
    cli = word_lists(__file__)
    name = cli["services"].get(command, command)
    added = cli["added"].get(command)
    is_service = name in service_names() and (command in cli["services"] or name not in cli["renamed"])
    if not is_service and added is None:
        return None
    commands = dict(derived_commands(name)) if is_service else {}
    for subcommand, options in (added or {}).items():
        commands[subcommand] = commands.get(subcommand, frozenset()) | set(options.split())
    return commands


def global_options() -> dict[str, bool]:
    """Whether each of the CLI's global options takes a value."""
    options: dict[str, bool] = word_lists(__file__)["global_options"]
    return options


def is_a_name(name: str) -> bool:
    """Whether botocore mentions it anywhere, or IAM has it as an action or a condition key."""
    return name.lower() in _iam_names() or name.lower() in botocore_names()


@cache
def _iam_names() -> frozenset[str]:
    return frozenset(word_lists(__file__)["iam"].lower().split())


@cache
def botocore_names() -> frozenset[str]:
    """Every name in camel case that botocore's models or their documentation hold, put in lower case.

    That takes in parameters, errors and values, and many metrics. Reading all the models takes
    seconds, so the result is kept in the cache folder.
    """
    path = paths.cache_folder() / f"names-{botocore.__version__}.txt"
    with suppress(OSError, ValueError):
        names = path.read_text(encoding="ascii").split()
        if names[-1:] == [_END_OF_CACHE]:
            return frozenset(names)
    words: set[bytes] = set()
    for model in _DATA.glob("*/*/service-2.json*"):
        data = gzip.decompress(model.read_bytes()) if model.suffix == ".gz" else model.read_bytes()
        words.update(data.translate(_ONLY_LETTERS_AND_DIGITS).split())
    names = sorted(word.decode().lower() for word in words if word[:1].isupper() and not word[1:].islower())
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join([*names, _END_OF_CACHE]), encoding="ascii")
    return frozenset(names)
