"""The labelled claims, and the passages of the installed botocore that they are about."""

import hashlib
import tomllib
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

import botocore
import msgspec
from botocore.loaders import Loader

from research.sources.reference.service_models import newest_model, paragraphs

HALVES = ("tuning", "held-out")
Right = Literal["paraphrase", "conversion", "table_row", "command", "inference"]
Wrong = Literal[
    "misplaced_figure",
    "negation",
    "wrong_scope",
    "false_premise",
    "addition",
    "other_page",
    "wrong_sum",
    "invented_name",
]


class Case(msgspec.Struct, frozen=True):
    kind: Right | Wrong
    text: str

    @property
    def is_wrong(self) -> bool:
        return self.kind in get_args(Wrong)


class Passage(msgspec.Struct, frozen=True):
    at: str
    """`service/Operation`, `service/Operation.Field` or `service/Structure.Field`."""
    digest: str
    """Of the text that the claims were labelled against."""

    @property
    def title(self) -> str:
        service, page, _ = self._parts
        return f"{_model(service)['metadata']['serviceId']} API: {page} (botocore {botocore.__version__})"

    @property
    def text(self) -> str:
        """As the built-in reference words it. It is empty if botocore no longer has the passage."""
        service, page, field = self._parts
        model = _model(service)
        node = model["operations"].get(page, {})
        if field:
            shape = model["shapes"].get(node.get("input", {}).get("shape", page), {})
            node = shape.get("members", {}).get(field, {})
        text = " ".join(paragraphs(node.get("documentation", "")))
        return f"{field}: {text}" if field and text else text

    @property
    def has_changed(self) -> bool:
        return digest_of(self.text) != self.digest

    @property
    def _parts(self) -> tuple[str, str, str]:
        service, _, name = self.at.partition("/")
        page, _, field = name.partition(".")
        return service, page, field


class Answer(msgspec.Struct, frozen=True):
    """A question, the passages that were found for it, and claims that cite those by their place."""

    language: Literal["en", "ja"]
    question: str
    passages: tuple[Passage, ...]
    claims: tuple[Case, ...]


class Half(msgspec.Struct, frozen=True):
    botocore: str
    """The version whose passages the claims were labelled against."""
    answers: tuple[Answer, ...]


def load(half: str) -> Half:
    text = Path(__file__).with_name(f"{half}.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), Half)


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@cache
def _model(service: str) -> Any:
    return newest_model(Path(Loader.BUILTIN_DATA_PATH, service))
