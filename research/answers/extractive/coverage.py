"""How much of a question a passage holds, and whether that makes it relevant."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from research.answers.extractive.passages import passages_of
from research.sources.prompt_blocks import PromptBlock
from research.sources.reference.finding import ConceptFinder
from research.sources.reference.query import Concept, Query, read_query
from research.sources.reference.vocabulary import Services, vocabulary

_TITLE_CHARACTERS = 200
_ARGUMENTS = re.compile(r"\(\w+=.*")
_LEAD_IN = 0.4
_MEASURE = 0.5


@dataclass(frozen=True)
class Quote:
    source: PromptBlock
    text: str
    held: frozenset[Concept]
    of_its_service: bool
    """It mentions a service that the question is about, or there is none."""
    coverage: float


class Coverage:
    def __init__(self, query: Query) -> None:
        self.query = query
        # When one hint is the question's only sign of AWS, it stands for a name.
        groups = query.named or (query.hinted if query.about_aws == 1 else ())
        self._services = tuple(service for services in groups for service in services)
        names = [word for concept in query.concepts if concept.services for word in concept.own]
        self._names = ConceptFinder([Concept("", (*_spellings(self._services), *names))])
        self._finder = ConceptFinder([Concept("", each.own, _others(each)) for each in query.concepts])

    def quotes(self, source: PromptBlock) -> list[Quote]:
        title = source.attributes.get("title", "")[:_TITLE_CHARACTERS]
        if (
            "url" not in source.attributes
        ):  # Its title may be the call that found it, with the question in it.
            title = _ARGUMENTS.sub("", title)
        titled = not self._services or any(named[0] in self._services for named in read_query(title).named)
        quotes = []
        for text in passages_of(source):
            held = self.held_in(f"{title} {text}")
            of_its_service = titled or bool(self._names.held_in(f"{title} {text}"))
            quotes.append(Quote(source, text, held, of_its_service, self.share(held)))
        return quotes

    def held_in(self, text: str) -> frozenset[Concept]:
        return frozenset(self.query.concepts[place] for place in self._finder.held_in(text))

    def share(self, held: Iterable[Concept]) -> float:
        """A service's name counts only when it is all that was asked."""
        total = sum(map(_weight, self.query.concepts))
        return sum(map(_weight, held)) / total if total else float(bool(held) or not self.query.concepts)

    def is_on_topic(self, best: Quote) -> bool:
        """The less a question shows that it is about AWS, the more of it one passage has to hold."""
        query = self.query
        words = sum(concept.kind == "word" for concept in best.held)
        if query.about_aws >= 3:
            return best.coverage >= 0.2 and bool(best.held)
        if query.about_aws == 2:
            only_a_name = len(query.concepts) == len(best.held) == 1
            return best.coverage > 0.5 and (words >= 2 or only_a_name)
        holds_most = best.coverage >= 0.7 and words >= (2 if query.hints else 3)
        if query.about_aws == 1 and best.of_its_service and holds_most:
            return True
        # In documentation as vast as AWS's, three words meet by chance. Side by side, they are a subject.
        enough = 4 if "aws.amazon.com/" in best.source.attributes.get("url", "") else 3
        subject = Concept("", (" ".join(concept.written for concept in query.of_kind("word")),))
        side_by_side = words >= 2 and bool(ConceptFinder([subject]).held_in(best.text))
        return best.coverage == 1 and (words >= enough or side_by_side)


def _weight(concept: Concept) -> float:
    return {"word": 1, "measure": _MEASURE, "service": 0}[concept.kind] * (1 if concept.asked else _LEAD_IN)


def _others(concept: Concept) -> tuple[str, ...]:
    return _spellings(concept.services) if concept.kind == "service" else concept.others


def _spellings(services: Services) -> tuple[str, ...]:
    """However the question spelled it: a passage about DynamoDB holds "Dynamo"."""
    return services + tuple(name for service in services for name in vocabulary().spellings.get(service, ()))
