"""Loads the names of services and the everyday wording that questions are read with."""

import importlib.util
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from research.sources.reference.stems import stems
from research.words import terms

Phrase = tuple[str, ...]
Services = tuple[str, ...]


@dataclass(frozen=True)
class Vocabulary:
    """The three kinds of name are keyed by `squashed`, and the wording by stems."""

    names: dict[str, Services]
    products: dict[str, Services]
    hints: dict[str, Services]
    everyday: frozenset[str]
    common: frozenset[str]
    superseded: frozenset[str]
    filler: frozenset[str]
    measures: dict[Phrase, tuple[str, ...]]
    synonyms: dict[Phrase, tuple[str, ...]]
    aliases: dict[str, tuple[str, ...]]

    def spellings(self, service: str) -> tuple[str, ...]:
        return service, *self.aliases.get(service, ())


def squashed(name: str) -> str:
    """One spelling for "Step Functions", "step-function" and "stepfunctions"."""
    joined = "".join(terms(name))
    return joined.removesuffix("s") if len(joined) > 3 else joined


@cache
def vocabulary() -> Vocabulary:
    services, wording = _read("services.toml"), _read("wording.toml")
    names = _by_name(services["names"])
    products, hints = _by_name(services["products"]), _by_name(services["hints"])
    shipped = {squashed(name): (name,) for name in _shipped() if squashed(name) not in products}
    return Vocabulary(
        names=shipped | names,
        products=products,
        hints=hints,
        everyday=frozenset(map(squashed, _listed(services["everyday"]))),
        common=frozenset(name for named in (*products.values(), *hints.values()) for name in named),
        superseded=frozenset(_listed(services["superseded"])),
        filler=frozenset(wording["filler"].split()),
        measures=_by_phrase(wording["measures"]),
        synonyms=_by_phrase(wording["synonyms"]),
        aliases={key.split()[0]: _listed(written) for key, written in services["names"].items()},
    )


def _shipped() -> list[str]:
    spec = importlib.util.find_spec("botocore")
    assert spec and spec.origin
    return sorted(path.name for path in Path(spec.origin).with_name("data").iterdir() if path.is_dir())


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(name).read_text(encoding="utf-8"))


def _listed(text: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in text.split(","))


def _by_name(table: dict[str, str]) -> dict[str, Services]:
    return {squashed(name): tuple(key.split()) for key, names in table.items() for name in _listed(names)}


def _by_phrase(table: dict[str, str]) -> dict[Phrase, tuple[str, ...]]:
    found: dict[Phrase, tuple[str, ...]] = {}
    for written, meant in table.items():
        for phrase in map(stems, _listed(written)):
            found[phrase] = found.get(phrase, ()) + _listed(meant)
    return found
