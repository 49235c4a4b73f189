"""For a writer that cannot be trusted to restate a source: cites for it, and counts what it made up."""

import re
from collections.abc import Mapping

from research.answers.citing import CITATION
from research.answers.supporting import content_terms, is_figure, sentences, supporting_span
from research.run.records import Source
from research.text.markdown import without_code

_CLOSE = 0.8
"""The share of a sentence's words that must be those of one place in a source."""
_RELATED = 0.3
"""With fewer of them in the whole source, it is not even cited."""
_LEAD_IN = re.compile(r"\A(?:According to|Based on) the (?:\w+ )?documentation(?: provided)?,", re.I)
_NEGATION = re.compile(r"\b(?:no|not|never|cannot|without)\b|n['’]t\b|ません|ない", re.I)
_ENDING = re.compile(r"[.!?。！？]*\Z")


def attributed(written: str, sources: Mapping[int, Source], question: str) -> tuple[str, int]:
    """The text with a citation on each sentence that matches a source, and how many stray from them all."""
    asked, prose = {term for term in content_terms(question) if not is_figure(term)}, without_code(written)
    pieces, done, strays = [], 0, 0
    for start, end in sentences(written):
        sentence = written[start:end]
        claim = _LEAD_IN.sub("", CITATION.sub(" ", sentence))
        if sentence.startswith("#") or not content_terms(claim):
            continue
        shares = {number: _share(claim, source.text, asked) for number, source in sources.items()}
        share = max(shares.values(), default=0)
        strays += share < _CLOSE
        takes_one = prose[start:end].strip() and "|" not in sentence and not CITATION.search(sentence)
        if share and takes_one and (ending := _ENDING.search(sentence)):
            best = next(number for number in shares if shares[number] == share)
            pieces += [written[done : start + ending.start()], f" [{best}]"]
            done = start + ending.start()
    return "".join(pieces) + written[done:], strays


def _share(claim: str, passage: str, asked: set[str]) -> float:
    """Halved if it adds a figure or a word that is not the question's, or adds or drops a negation."""
    said = content_terms(claim)
    if not (span := supporting_span(claim, passage)):
        spread = len(said & content_terms(passage)) / len(said)
        return spread / 4 if spread >= _RELATED else 0
    support = passage[slice(*span)]
    added = said - content_terms(support)
    departs = not added <= asked or bool(_NEGATION.search(claim)) != bool(_NEGATION.search(support))
    return (1 - len(added) / len(said)) / (2 if departs else 1)
