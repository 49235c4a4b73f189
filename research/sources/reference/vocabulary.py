"""Loads the names of services and the everyday wording that questions are read with."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from research.run.terms import terms
from research.sources.full_text import stems

Phrase = tuple[str, ...]
Services = tuple[str, ...]


@dataclass(frozen=True)
class Vocabulary:
    """See the two TOML files. Names are `squashed`, and wording is keyed by its stems."""

    names: dict[str, Services]
    products: dict[str, Services]
    hints: dict[str, Services]
    everyday: frozenset[str]
    homonyms: frozenset[str]
    namesakes: frozenset[str]
    jargon: frozenset[str]
    elsewhere: frozenset[str]
    spellings: dict[str, tuple[str, ...]]
    common: frozenset[str]
    superseded: frozenset[str]
    filler: frozenset[str]
    filler_phrases: frozenset[Phrase]
    measures: dict[Phrase, tuple[str, ...]]
    synonyms: dict[Phrase, tuple[str, ...]]


def squashed(name: str) -> str:
    """One spelling for "Step Functions", "step-function" and "stepfunctions"."""
    joined = "".join(terms(name))
    return joined.removesuffix("s") if len(joined) > 3 else joined


@cache
def vocabulary() -> Vocabulary:
    services, wording = _read("services.toml"), _read("wording.toml")
    products, hints = _by_name(services["products"]), _by_name(services["hints"])
    shipped: dict[str, Services] = {squashed(name): (name,) for name in _shipped()}
    names = {name: shipped[name] for name in shipped.keys() - hints.keys()} | _by_name(services["names"])
    everyday = _names(services["everyday"])
    return Vocabulary(
        names=names,
        products=products,
        hints={name: names[name] for name in everyday & names.keys()} | hints,
        everyday=everyday,
        homonyms=everyday | _names(services["homonyms"]),
        namesakes=_names(services["namesakes"]),
        jargon=_names(services["jargon"]),
        elsewhere=_names(services["elsewhere"]),
        spellings={key.split()[0]: _listed(written) for key, written in services["names"].items()},
        common=frozenset(name for named in (*products.values(), *hints.values()) for name in named),
        superseded=frozenset(_listed(services["superseded"])),
        filler=frozenset(wording["filler"].split()),
        filler_phrases=frozenset(map(stems, _listed(wording["filler_phrases"]))),
        measures=_by_phrase(wording["measures"]),
        synonyms=_by_phrase(wording["synonyms"]),
    )


def _shipped() -> list[str]:
    return [path.name for path in files("botocore").joinpath("data").iterdir() if path.is_dir()]


def _names(text: str) -> frozenset[str]:
    return frozenset(map(squashed, _listed(text)))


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
