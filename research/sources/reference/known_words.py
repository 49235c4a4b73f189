"""The words that the built-in reference knows, in the forms that it writes them.

They are read from botocore's models of the few services that a text is about, and not from the index. So a
search never waits for the index to be built, and a name in another service's examples is not known.
"""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from botocore.loaders import Loader

from research.sources.reference import glossary
from research.sources.reference.query import read_query
from research.sources.reference.service_models import HTML_TAG, newest_model
from research.sources.reference.vocabulary import japanese_meanings, name_key, vocabulary
from research.text.sentences import sentences
from research.text.stems import stem
from research.text.words import name_words, terms

_MOST_SERVICES = 8
_GUESSED_SERVICES = 2
# Only a word with one of these endings is known by its stem. Otherwise the name greene would pass as green.
_ENDINGS = ("s", "ed", "ing", "ly", "tion")
_CODE = re.compile(r"<code>([^<]*)</code>")
_EDGES = "\"'“”‘’`()[]{}<>*_|.,:;!?…"


def tokens(text: str) -> list[str]:
    """Splits at spaces. A host, a path or a bucket's name stays one token, and is judged whole."""
    bare = (each.strip(_EDGES).replace("’", "'").removesuffix("'s") for each in text.split())
    return [each for each in bare if each]


def is_capitalised(token: str) -> bool:
    return token.isalpha() and token.istitle() and len(token) > 1


@dataclass(frozen=True)
class _Lexicon:
    words: frozenset[str]
    """In lower case, the names from the API and the words that the prose does not capitalise like a name."""
    stems: frozenset[str]
    capitals: frozenset[str]
    """The words that are written all in capitals, such as FIFO."""
    proper: frozenset[str]
    """The words that mostly have a capital inside a sentence. They include Python, but also Bob."""
    parts: frozenset[str]
    """The words inside the API's names and values. They include python, but no person from an example."""
    pairs: frozenset[tuple[str, str]]
    """Neighbours in lower-case prose, inside a name from the API, or after a service, as in S3 Versioning."""


class KnownWords:
    """Building one blocks while it reads each service's model for the first time."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._lexicons = [_own_lexicon(), *map(_service_lexicon, _services(texts))]

    def has(self, token: str) -> bool:
        """Whether a token is known. Do not ask about a capitalised one, since any such word may be a name."""
        if token.isalpha() and token.isupper() and len(token) > 1:
            return any(token in each.capitals for each in self._lexicons) or self.has_name([token])
        if self._has_word(word := token.lower()):
            return True
        if token.isalpha() and token.islower():
            return word.endswith(_ENDINGS) and any(stem(word) in each.stems for each in self._lexicons)
        # IAM, the CLI and the SDKs spell an operation as s3:PutObject, put-object and put_object.
        service, _, name = word.rpartition(":")
        is_operation = self._has_word(name.lstrip("-").replace("-", "").replace("_", ""))
        return is_operation and name[-1:].isalpha() and (not service or self.has_name([service]))

    def has_name(self, run: list[str]) -> bool:
        """Whether these tokens name a service, a product or a thing of the trade."""
        return all(each.replace("-", "").isalnum() for each in run) and name_key("".join(run)) in _names()

    def has_proper_noun(self, token: str) -> bool:
        is_part = any(token.lower() in each.parts for each in self._lexicons)
        return is_part and any(token in each.proper for each in self._lexicons)

    def has_pair(self, first: str, second: str) -> bool:
        return any((first.lower(), second.lower()) in each.pairs for each in self._lexicons)

    def _has_word(self, word: str) -> bool:
        return any(word in each.words for each in self._lexicons)


def _services(texts: Iterable[str]) -> list[str]:
    """The services that the texts name, and then those that their words suggest."""
    queries = [read_query(text) for text in texts]
    named = [services[0] for query in queries for services in query.named]
    guessed = [
        name for query in queries for name in [*glossary.GlossaryMatches(query).shares][:_GUESSED_SERVICES]
    ]
    hinted = [services[0] for query in queries for services in query.hinted]
    shipped = (name for name in dict.fromkeys([*named, *guessed, *hinted]) if _folder(name).is_dir())
    return list(shipped)[:_MOST_SERVICES]


def _folder(service: str) -> Path:
    return Path(Loader.BUILTIN_DATA_PATH, service)


@cache
def _names() -> frozenset[str]:
    known = vocabulary()
    sure = known.hints.keys() - (known.homonyms - known.everyday)
    return frozenset({*known.names, *known.products, *known.jargon, *known.elsewhere, *sure, "aws", "amazon"})


@cache
def _own_lexicon() -> _Lexicon:
    """The reference's lists of everyday words, and the regions."""
    partitions = Loader().load_data("partitions")["partitions"]
    regions = [region for each in partitions for region in each["regions"]]
    listed = [*vocabulary().wording, *(words for *_, words in glossary.rows()), *japanese_meanings()]
    names = [name for _, name, _ in glossary.rows()]
    own = _lexicon(listed, names, regions)
    # No person is named in these lists, so each of their words is known however they write it.
    words = frozenset(terms(" ".join(listed)))
    return _Lexicon(own.words | words, own.stems, own.capitals, own.proper, own.parts | words, own.pairs)


@lru_cache(maxsize=2 * _MOST_SERVICES)
def _service_lexicon(service: str) -> _Lexicon:
    model = newest_model(_folder(service))
    shapes = model["shapes"].values()
    members = (member for shape in shapes for member in shape.get("members", {}).items())
    names = [*model["operations"], *model["shapes"]]
    names += [each for name, member in members for each in (name, member.get("locationName", name))]
    names += [shape.get("error", {}).get("code", "") for shape in shapes]
    names += [value for shape in shapes for value in shape.get("enum", ())]
    markup = list(dict.fromkeys(_documentation(model)))
    # Code holds the keys of maps and of policies, but also the users and the buckets of examples.
    code = [each for text in markup for each in _CODE.findall(text) if not each.isalpha() and " " not in each]
    prose = [html.unescape(HTML_TAG.sub(" ", _CODE.sub(" ", text))) for text in markup]
    return _lexicon(prose, names, code)


def _documentation(node: Any) -> Iterator[str]:
    for key, value in node.items():
        if isinstance(value, dict):
            yield from _documentation(value)
        elif key == "documentation" and isinstance(value, str):
            yield value


def _lexicon(prose: Iterable[str], names: Iterable[str], code: Iterable[str]) -> _Lexicon:
    written: Counter[str] = Counter()
    neighbours: set[tuple[str, str]] = set()
    for text in prose:
        for sentence in map(tokens, sentences(text)):
            # The capital of a sentence's first word says nothing about how that word is usually written.
            opens_with_capital = bool(sentence) and is_capitalised(sentence[0])
            written.update(sentence[1:] if opens_with_capital else sentence)
            neighbours.update(pairwise(sentence))
    inside = {name: name_words(name) for name in set(names)}
    spelled = [*(each for each in written if not is_capitalised(each)), *inside, *code]
    services = {each for each in written if not each.islower() and name_key(each) in vocabulary().names}
    plain = [each for each in written if each.isalpha() and each.islower()]
    return _Lexicon(
        words=frozenset(each.lower() for each in spelled),
        stems=frozenset(map(stem, plain)),
        capitals=frozenset(each for each in spelled if each.isupper()),
        proper=frozenset(
            each for each in written if is_capitalised(each) and written[each] > written[each.lower()]
        ),
        parts=frozenset(word for words in inside.values() for word in words),
        pairs=frozenset(
            [
                *(pair for pair in neighbours if pair[0].islower() and pair[1].islower()),
                *((first.lower(), second.lower()) for first, second in neighbours if first in services),
                *(pair for words in inside.values() for pair in pairwise(words)),
            ]
        ),
    )
