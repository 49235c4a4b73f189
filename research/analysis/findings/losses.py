"""Judges whether the sentences that did not reach a receiver are lost work, or were rightly left behind."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate

from research.analysis.findings import phrases
from research.analysis.findings.content import among, terms_of, values_in, weight
from research.analysis.findings.verbatim import Span, sentences_of
from research.text.words import name_words

# In weight, which counts a word as one and a value as three.
_WORK, _SHORT_WORK, _RECORD, _FEW_WORDS, _VERDICT = 10, 7, 6, 3, 15
_LARGE_PART = 0.3
_READ = 200_000
"""Beyond this many characters only copies are looked for, since the run waits for the check."""

JSON_KEY = re.compile(r"""(["'])[\w -]{1,40}\1: ?""")


@dataclass(frozen=True)
class _Reliance:
    """How far a message relies on the sender's text, which decides how strictly that is judged."""

    summary: float
    """The share of the text that must arrive in other words."""
    plain: float
    """A line about who is next is a remark unless more than this share of its sentences are not."""


_NEEDS_TEXT, _POINTS_BACK, _STANDS_ALONE = _Reliance(0.7, 0.5), _Reliance(0.3, 0.7), _Reliance(0.15, 1)


@dataclass(frozen=True)
class Sentence:
    span: Span
    text: str
    copied: bool
    reworded: bool
    new: set[str]
    """Its terms, without those that the sender was given for its task."""
    arrived: set[str]
    """Those of them that the receiver got."""

    @property
    def missing(self) -> bool:
        return not (self.copied or self.reworded)


def compared(text: str, found: list[tuple[Span, bool]], got: set[str], *known: set[str]) -> list[Sentence]:
    """`found` has each sentence with whether it was copied. The receiver `got` these terms."""
    held = [
        terms_of(JSON_KEY.sub("", text[start:end])) if start < _READ else set() for (start, end), _ in found
    ]
    # One half of a text shares many words with the other, and they arrive with whichever half does.
    in_copies = set[str]().union(*(terms for terms, (_, copied) in zip(held, found, strict=True) if copied))
    sentences = []
    for terms, ((start, end), copied) in zip(held, found, strict=True):
        new = reduce(set.difference, known, terms)
        arrived = new if copied else among(new - in_copies, got)
        unexplained = weight(new - in_copies)
        reworded = weight(arrived) * 2 >= unexplained if unexplained else bool(terms) and terms <= got
        sentences.append(Sentence((start, end), text[start:end], copied, reworded, new, arrived))
    return sentences


def terms_in(sentences: list[Sentence]) -> tuple[set[str], set[str]]:
    """All that is new in them, and what of it arrived."""
    empty: set[str] = set()
    return empty.union(*(each.new for each in sentences)), empty.union(*(each.arrived for each in sentences))


def lost_prose(sentences: list[Sentence], message: str, target: str) -> list[Sentence]:
    """A draft or a large part of one is lost, unless it was summed up for a reader who needs no more."""
    reliance = _POINTS_BACK if phrases.POINTS_BACK.search(message) else _STANDS_ALONE
    reliance = _NEEDS_TEXT if phrases.NEEDS_THE_TEXT.search(message) else reliance
    final = _final_version(sentences)
    work = _without_remarks(final, reliance, target)
    if reliance is _STANDS_ALONE and _weight_of(work) < 0.6 * _weight_of(final):
        return []
    lost = _lost_part(work, reliance)
    return lost if _lost_weight(lost) >= (_WORK if reliance is _STANDS_ALONE else _SHORT_WORK) else []


def is_sign_off(text: str, lost: list[Sentence], target: str, passed: set[str]) -> bool:
    """After a handoff, a model often describes what it passed on. That is less than the work itself."""
    opening = text.partition("\n")[0]
    reports = phrases.ROUTING.search(opening) or (_is_remark(opening) and _names(opening, target))
    return bool(reports) and weight(passed) > 2 * _lost_weight(lost)


def lost_on_the_way(sentences: list[Sentence]) -> list[Sentence]:
    """The same for a text that the sender was handed, whose instructions were meant for the sender alone."""
    work = [each for each in sentences if not _is_short_request(each.text)]
    lost = _lost_part(_without_remarks(work, _NEEDS_TEXT, ""), _POINTS_BACK)
    return lost if _lost_weight(lost) >= (_RECORD if _is_record(lost) else _WORK) else []


def replaces(output: str, handed: list[Sentence], given: set[str], sender: str, acted: bool) -> bool:
    """Whether an agent made work of its own from what it was handed, rather than only commenting on it."""
    source = terms_in(handed)[0]
    comments, own = [], set[str]()
    for sentence in sentences_of(output):
        terms = terms_of(sentence)
        # After an action, "the text" is as likely to begin a report of what was done with it.
        if phrases.APPROVAL.search(sentence) or (phrases.CRITIQUE.search(sentence) and not acted):
            comments.append(sentence)
        elif not _is_short_request(sentence) and (
            not _is_remark(sentence) or len(terms - given) > _FEW_WORDS
        ):
            own |= terms
    made = own - given
    if weight(made) * 2 > _weight_of(handed):
        return True
    if comments or phrases.CHECKER.search(" ".join(name_words(sender)) or sender):
        return False
    if len(made) > _VERDICT:
        return True
    # A short reply is work if it has a value, draws on the text as a headline does, or reports an action.
    is_derived = len(own & source) * 3 >= len(made) and len(own & source) > 1
    return bool(values_in(made)) or is_derived or (acted and bool(made) and not _is_record(handed))


def _lost_part(work: list[Sentence], reliance: _Reliance) -> list[Sentence]:
    missing = [each for each in work if each.missing]
    if _lost_weight(missing) < _LARGE_PART * _weight_of(work):
        return []
    copied = _weight_of(each for each in work if each.copied)
    was_cut = copied and work[-len(missing) :] == missing
    if was_cut or copied * 2 > _weight_of(work) - _weight_of(missing):
        return missing  # What arrived is an excerpt, not a summary.
    new, arrived = terms_in(work)
    keeps_values = len(values_in(arrived)) >= max(2, len(values_in(new)) / 2)
    is_summary = weight(arrived) >= reliance.summary * weight(new)
    return [] if is_summary or (keeps_values and reliance is not _NEEDS_TEXT) else missing


def _final_version(sentences: list[Sentence]) -> list[Sentence]:
    """Once a result has arrived, what led to it is not missed, and nor is the explanation around code."""
    fences = zip(sentences, accumulate(each.text.count("```") for each in sentences), strict=True)
    code = [each for each, count in fences if count % 2 and "```" not in each.text]
    if code and all(each.copied for each in code):
        return code
    ends = [at for at, each in enumerate(sentences) if phrases.CONCLUSION.search(each.text)]
    last = sentences[ends[-1] :] if ends else sentences
    new, arrived = terms_in(last)
    chose_earlier = weight(new) < _WORK and any(each.copied and each.new for each in sentences)
    return last if chose_earlier or (arrived and weight(arrived) * 4 >= weight(new)) else sentences


def _without_remarks(sentences: list[Sentence], reliance: _Reliance, target: str) -> list[Sentence]:
    """A line that is mostly remarks is the agent thinking aloud. Other lines lose those at their ends."""
    work: list[Sentence] = []
    in_letter = False
    for line in _lines(sentences):
        text = "".join(each.text for each in line)
        in_letter |= bool(phrases.SALUTATION.search(text))
        # A draft may be about agents too, so a role counts only beside a remark or at the very end.
        near = text if _is_remark(text) else line[-1].text if line[-1] is sentences[-1] else ""
        routes = phrases.ROUTING.search(text) or phrases.ROLE.search(near) or _names(near, target)
        plain = [each for each in line if not _is_remark(each.text) or len(values_in(each.new)) > 1]
        if in_letter:
            work += line
        elif len(plain) > len(line) * (reliance.plain if routes else 0.5) or _is_record(plain):
            work += [each for each in line if plain[0].span <= each.span <= plain[-1].span]
    return work


def _lines(sentences: list[Sentence]) -> list[list[Sentence]]:
    lines: list[list[Sentence]] = [[]]
    for each in sentences:
        if each.text.startswith("\n"):
            lines.append([])
        lines[-1].append(each)
        if each.text.endswith("\n"):
            lines.append([])
    return [line for line in lines if line]


def _names(text: str, agent: str) -> bool:
    name = " ".join(name_words(agent)) or agent
    return len(name) > 2 and name in text.lower().replace("_", " ")


def _is_record(sentences: list[Sentence]) -> bool:
    return len(values_in(terms_in(sentences)[0])) > 1


def _is_remark(text: str) -> bool:
    return any(each.search(text) for each in (phrases.NARRATION, phrases.ROUTING, phrases.APPROVAL))


def _is_short_request(text: str) -> bool:
    if not phrases.REQUEST.search(text):
        return False
    terms = terms_of(text)
    return len(terms) <= 2 * _FEW_WORDS and not values_in(terms)


def _weight_of(sentences: Iterable[Sentence]) -> int:
    return sum(weight(each.new) for each in sentences)


def _lost_weight(sentences: Iterable[Sentence]) -> int:
    return sum(weight(each.new - each.arrived) for each in sentences)
