"""Judges whether what did not reach a receiver is lost work, or was rightly left behind.

A sender has three kinds of text, and each has its rule: its own prose, a text that it was handed, and the
results of its tools. Amounts of text are compared by the `weight` of their terms.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, reduce
from itertools import accumulate

from research.analysis.findings.terms import Term, among, terms_of, values_in, weight
from research.analysis.findings.verbatim import sentences_of
from research.text.sentences import Span
from research.text.word_lists import phrase_pattern, word_lists
from research.text.words import name_words

# The least weight that is a loss: in general, when the message refers to the text, and in a record.
_WORK = 10
_WORK_REFERRED_TO = 7
_WORK_IN_A_RECORD = 6
_FEW_WORDS = 3
_LONGEST_VERDICT = 15
"""A reply with more new terms than this is work of its own, and not only a verdict."""
_LARGE_PART = 0.3
"""If less than this share of a text is missing, none of it is lost."""
_CHARACTERS_READ = 200_000
"""Beyond this many characters only copies are looked for, since the run waits for the check."""

# A tool's result is measured in details. This is how many a term of each kind, or a field, is worth.
_DETAILS_IN_A_TERM = {"address": 2, "figure": 1, "identifier": 1, "moment": 0.5, "word": 0.25}
_DETAILS_IN_A_FIELD = 2 / 3
_DETAILS_IN_A_RECORD = 2
_DETAILS_IN_SMALL_RESULTS = 3
_DETAILS_IN_A_SHORT_RESULT = 4
_START_OF_A_RESULT = 2000
"""This many characters are enough to tell whether a result holds anything."""

_JSON_KEY = re.compile(r"""(["'])[\w -]{1,40}\1: ?""")
_JSON_VALUE = re.compile(r"""(?<!status)["']: ?\[?["']?([^\s"',{\[][^"',]{0,40})""")


def _has_phrase(kind: str, text: str) -> bool:
    """Whether the text holds one of the phrases that losses.toml lists under this name."""
    return bool(_phrases(kind).search(text))


@cache
def _phrases(kind: str) -> re.Pattern[str]:
    return phrase_pattern(word_lists(__file__)["phrases"][kind])


@cache
def _tool_words(*kinds: str) -> frozenset[str]:
    return frozenset(word for kind in kinds for word in word_lists(__file__)["tool_words"][kind])


@dataclass(frozen=True)
class _Reliance:
    """How far a message relies on the sender's text, which decides how strictly that is judged."""

    summary_share: float
    """The share of the text that must arrive, in any words, for the message to be a fair summary."""
    work_share: float
    """A line that says who is next counts as work only if more than this share of its sentences do."""


_NEEDS_TEXT = _Reliance(summary_share=0.7, work_share=0.5)
_POINTS_BACK = _Reliance(summary_share=0.3, work_share=0.7)
_STANDS_ALONE = _Reliance(summary_share=0.15, work_share=1)


@dataclass(frozen=True)
class Sentence:
    span: Span
    text: str
    copied: bool
    reworded: bool
    new: set[Term]
    """Its terms, without those that the sender was given for its task."""
    arrived: set[Term]
    """Those of them that the receiver got."""

    @property
    def missing(self) -> bool:
        return not (self.copied or self.reworded)


def compared(text: str, found: list[tuple[Span, bool]], got: set[Term], *known: set[Term]) -> list[Sentence]:
    """Each sentence of the text, with what became of it.

    `found` has their spans and whether each was copied. `got` has the terms of all that the receiver was
    given. Terms that are `known` are not the sender's work, so they are left out.
    """
    held = [
        terms_of(_JSON_KEY.sub("", text[start:end])) if start < _CHARACTERS_READ else set()
        for (start, end), _ in found
    ]
    # A word that arrived inside a copied sentence is no sign that another sentence with that word did.
    in_copies = set[Term]().union(*(terms for terms, (_, copied) in zip(held, found, strict=True) if copied))
    sentences = []
    for terms, ((start, end), copied) in zip(held, found, strict=True):
        new = reduce(set.difference, known, terms)
        arrived = new if copied else among(new - in_copies, got)
        unexplained = weight(new - in_copies)
        reworded = weight(arrived) * 2 >= unexplained if unexplained else bool(terms) and terms <= got
        sentences.append(Sentence((start, end), text[start:end], copied, reworded, new, arrived))
    return sentences


def terms_in(sentences: list[Sentence]) -> tuple[set[Term], set[Term]]:
    """The new terms of all these sentences, and those of them that arrived."""
    empty: set[Term] = set()
    return empty.union(*(each.new for each in sentences)), empty.union(*(each.arrived for each in sentences))


def refers_to_earlier_text(message: str) -> bool:
    return _reliance_of(message) is not _STANDS_ALONE


def _reliance_of(message: str) -> _Reliance:
    if _has_phrase("needs_the_text", message):
        return _NEEDS_TEXT
    timeless = _phrases("present_time").sub("", message)
    return _POINTS_BACK if _has_phrase("points_back", timeless) else _STANDS_ALONE


def lost_prose(sentences: list[Sentence], message: str, receiver: str) -> list[Sentence]:
    """The lost sentences of a sender's own prose.

    A draft or a large part of one is lost, unless it was summed up for a reader who needs no more.
    """
    reliance = _reliance_of(message)
    final = _final_version(sentences)
    work = _without_remarks(final, reliance, receiver)
    if reliance is _STANDS_ALONE and _weight_of(work) < 0.6 * _weight_of(final):
        return []  # The prose was largely remarks, and the message needs none of it.
    lost = _lost_part(work, reliance)
    return lost if _lost_weight(lost) >= (_WORK if reliance is _STANDS_ALONE else _WORK_REFERRED_TO) else []


def is_sign_off(text: str, lost: list[Sentence], receiver: str, passed: set[Term]) -> bool:
    """Whether the text only describes the work that was passed on, as a model often does after a handoff."""
    opening = text.partition("\n")[0]
    reports = _has_phrase("routing", opening) or (_is_remark(opening) and _names(opening, receiver))
    return reports and weight(passed) > 2 * _lost_weight(lost)


def lost_of_handed_text(sentences: list[Sentence]) -> list[Sentence]:
    """The lost sentences of a text that the sender was handed. Its requests were for the sender alone."""
    work = [each for each in sentences if not _is_short_request(each.text)]
    lost = _lost_part(_without_remarks(work, _NEEDS_TEXT, ""), _POINTS_BACK)
    return lost if _lost_weight(lost) >= (_WORK_IN_A_RECORD if _is_record(lost) else _WORK) else []


def replaces(output: str, handed: list[Sentence], given: set[Term], sender: str, acted: bool) -> bool:
    """Whether an agent made work of its own from what it was handed, rather than only commenting on it.

    `given` has the terms of its input, and `acted` says that it did something with a tool.
    """
    handed_terms = terms_in(handed)[0]
    has_commented = False
    own: set[Term] = set()
    for sentence in sentences_of(output):
        terms = terms_of(sentence)
        is_only_a_remark = _is_remark(sentence) and len(terms - given) <= _FEW_WORDS
        # After an action, "the text" is as likely to begin a report of what was done with it.
        if _has_phrase("approval", sentence) or (_has_phrase("critique", sentence) and not acted):
            has_commented = True
        elif not (_is_short_request(sentence) or is_only_a_remark):
            own |= terms
    made = own - given
    if weight(made) * 2 > _weight_of(handed):
        return True
    if has_commented or _has_phrase("checker_name", " ".join(name_words(sender)) or sender):
        return False
    if len(made) > _LONGEST_VERDICT:
        return True
    # A short reply is work if it has a value, draws on the text as a headline does, or reports an action.
    is_derived = len(own & handed_terms) * 3 >= len(made) and len(own & handed_terms) > 1
    return bool(values_in(made)) or is_derived or (acted and bool(made) and not _is_record(handed))


def _lost_part(work: list[Sentence], reliance: _Reliance) -> list[Sentence]:
    """The missing sentences, unless they are a small part of the work or a fair summary of it arrived."""
    missing = [each for each in work if each.missing]
    if _lost_weight(missing) < _LARGE_PART * _weight_of(work):
        return []
    copied = _weight_of(each for each in work if each.copied)
    was_cut = copied and work[-len(missing) :] == missing
    if was_cut or copied * 2 > _weight_of(work) - _weight_of(missing):
        return missing  # What arrived is an excerpt, not a summary.
    new, arrived = terms_in(work)
    keeps_values = len(values_in(arrived)) >= max(2, len(values_in(new)) / 2)
    is_summary = weight(arrived) >= reliance.summary_share * weight(new)
    return [] if is_summary or (keeps_values and reliance is not _NEEDS_TEXT) else missing


def _final_version(sentences: list[Sentence]) -> list[Sentence]:
    """The sentences that are the result of the prose.

    Once a result has arrived, nobody misses the attempts that led to it, or the explanation around code.
    """
    fences = zip(sentences, accumulate(each.text.count("```") for each in sentences), strict=True)
    code = [each for each, count in fences if count % 2 and "```" not in each.text]
    if code and all(each.copied for each in code):
        return code
    ends = [at for at, each in enumerate(sentences) if _has_phrase("conclusion", each.text)]
    last = sentences[ends[-1] :] if ends else sentences
    new, arrived = terms_in(last)
    # A short conclusion such as "I prefer the first" chooses an earlier attempt, which was then passed on.
    chose_earlier = weight(new) < _WORK and any(each.copied and each.new for each in sentences)
    return last if chose_earlier or (arrived and weight(arrived) * 4 >= weight(new)) else sentences


def _without_remarks(sentences: list[Sentence], reliance: _Reliance, receiver: str) -> list[Sentence]:
    """Leaves out what the agent said about its work.

    A line that is mostly remarks is left out whole. Any other line loses the remarks at its start and end.
    """
    work: list[Sentence] = []
    in_letter = False
    for line in _lines(sentences):
        text = "".join(each.text for each in line)
        in_letter |= _has_phrase("salutation", f"{text}\n")
        # A draft may be about agents too, so a role counts only beside a remark or at the very end.
        near = ""
        if _is_remark(text):
            near = text
        elif line[-1] is sentences[-1]:
            near = line[-1].text
        routes = _has_phrase("routing", text) or _has_phrase("role", near) or _names(near, receiver)
        plain = [each for each in line if not _is_remark(each.text) or len(values_in(each.new)) > 1]
        if in_letter:
            work += line
        elif len(plain) > len(line) * (reliance.work_share if routes else 0.5) or _is_record(plain):
            work += [each for each in line if plain[0].span <= each.span <= plain[-1].span]
    return work


def _lines(sentences: list[Sentence]) -> list[list[Sentence]]:
    """Groups the sentences by line. A line break belongs to the sentence that follows it."""
    lines: list[list[Sentence]] = [[]]
    for each in sentences:
        if each.text.lstrip(" \t\r").startswith("\n"):
            lines.append([])
        lines[-1].append(each)
    return [line for line in lines if line]


def _names(text: str, agent: str) -> bool:
    name = " ".join(name_words(agent)) or agent
    return len(name) > 2 and name in text.lower().replace("_", " ")


def _is_record(sentences: list[Sentence]) -> bool:
    return len(values_in(terms_in(sentences)[0])) > 1


def _is_remark(text: str) -> bool:
    return any(_has_phrase(kind, text) for kind in ("narration", "routing", "approval"))


def _is_short_request(text: str) -> bool:
    if not _has_phrase("request", text):
        return False
    terms = terms_of(text)
    return len(terms) <= 2 * _FEW_WORDS and not values_in(terms)


def _weight_of(sentences: Iterable[Sentence]) -> int:
    return sum(weight(each.new) for each in sentences)


def _lost_weight(sentences: Iterable[Sentence]) -> int:
    return sum(weight(each.new - each.arrived) for each in sentences)


@dataclass(frozen=True)
class Result:
    tool: str
    asked: set[Term]
    """The terms of the call's input."""
    text: str
    sentences: list[Sentence]


def lost_results(results: list[Result], message: str, given: set[Term]) -> list[int]:
    """The indexes of the results that held something, of which nothing arrived.

    Results that are too small to miss one by one can be missed together.
    """
    sizes = {at: _details(results[at]) for at in _unused(results, message, given)}
    if records := [at for at, size in sizes.items() if size >= _DETAILS_IN_A_RECORD]:
        return records
    if sum(sizes.values()) < _DETAILS_IN_SMALL_RESULTS:
        return []
    return [at for at, size in sizes.items() if size]


def is_more_than_a_check(tool: str, result: str) -> bool:
    """Whether the call changed something or returned much, unlike one that only says yes or no."""
    if not _tool_words("receipt", "action").isdisjoint(name_words(tool)):
        return True
    return weight(terms_of(result[:_START_OF_A_RESULT])) > 2 * _DETAILS_IN_A_SHORT_RESULT


def has_arrived(sentences: list[Sentence], is_search: bool = False) -> bool:
    """Whether a value, a sentence or the gist of a result arrived. If so, the rest was left out by choice."""
    new, arrived = terms_in(sentences)
    values = values_in(arrived)
    # A record's id alone does not pass the record on. A search hit's id does say which hit was chosen.
    only_named = len(values) == 1 and min(values).kind == "identifier" and len(arrived) <= 3
    if only_named and not is_search and len(values_in(new)) > 3:
        values = set()
    # A row of figures has not been restated when only the words of its label arrived.
    prose = (each for each in sentences if len(values_in(each.new)) < 2)
    restated = any(len(each.arrived) >= max(3, len(each.new) / 4) for each in prose)
    return bool(values) or restated or weight(arrived) * 3 >= weight(new)


def _unused(results: list[Result], message: str, given: set[Term]) -> Iterator[int]:
    """The indexes of the results that left no trace in the message or in a later call, last first."""
    own = terms_of(message) - given.union(*(each.asked | terms_in(each.sentences)[0] for each in results))
    searches = [not _tool_words("search").isdisjoint(name_words(each.tool)) for each in results]
    used = [has_arrived(each.sentences, search) for each, search in zip(results, searches, strict=True)]
    answered = {each.tool for each, was_used in zip(results, used, strict=True) if was_used}
    nothing_found = _has_phrase("nothing_found", message)
    asked_later: set[Term] = set()
    for at, result in reversed(list(enumerate(results))):
        new = terms_in(result.sentences)[0]
        # A result that led to a later call, as a hit leads to its page, has done its job.
        led_on = not asked_later.isdisjoint(values_in(new) or new)
        asked_later |= result.asked
        passed_over = searches[at] and (nothing_found or result.tool in answered)
        if not (used[at] or led_on or passed_over or _was_worked_up(new, own) or _gave_a_field(result)):
            yield at


def _gave_a_field(result: Result) -> bool:
    """Whether a word such as a tier or a town was taken from one record that is not mainly figures."""
    new, arrived = terms_in(result.sentences)
    if result.text.count("{") != 1 or sum(term.kind == "figure" for term in new) > 2:
        return False
    fields = (terms_of(value) for value in _JSON_VALUE.findall(result.text[:_START_OF_A_RESULT]))
    return any(terms and terms <= arrived and all(term.text.isalpha() for term in terms) for terms in fields)


def _was_worked_up(result: set[Term], own: set[Term]) -> bool:
    """Whether the sender passed on a total or a translation, which share no term with the result."""
    if sum(term.kind == "figure" for term in result) > 1 and any(_is_long_figure(term) for term in own):
        return True
    is_prose = len(values_in(result)) * 10 < len(result)
    return is_prose and len(own) * 2 >= min(len(result), 30) and _is_latin(result) != _is_latin(own)


def _is_long_figure(term: Term) -> bool:
    """A figure of four digits or more is probably a total, and a shorter one may only count the rows."""
    return term.kind == "figure" and len(term.text) > 3


def _is_latin(terms: set[Term]) -> bool:
    return sum(term.text.isascii() for term in terms) * 2 > len(terms)


def _details(result: Result) -> float:
    """About how many details a result holds. The time, a receipt, an error and an all-clear hold none."""
    start = result.text[:_START_OF_A_RESULT]
    text = _JSON_KEY.sub("", start)
    terms = terms_of(text)
    # A small count is only a word among the terms, but in a result it says more. Here it counts as two.
    counts = sum(
        term.kind == "word" and term.text.isdigit() and term.text not in ("0", "1") for term in terms
    )
    by_terms = sum(_DETAILS_IN_A_TERM[term.kind] for term in terms) + counts * _DETAILS_IN_A_TERM["word"]
    fields = sum(bool(terms_of(value) - {Term("word", "0")}) for value in _JSON_VALUE.findall(start))
    if any(term.kind == "identifier" for term in terms):
        fields += 1
    details = max(by_terms, fields * _DETAILS_IN_A_FIELD)

    name = name_words(result.tool)
    if details < 2 * _DETAILS_IN_A_SHORT_RESULT and _returns_a_receipt(name):
        return 0
    if details < _DETAILS_IN_A_SHORT_RESULT:
        is_a_check = not _tool_words("check").isdisjoint(name)
        all_clear = _has_phrase("approval", text) or (is_a_check and _has_phrase("all_clear", start))
        if all_clear or _has_phrase("error", start):
            return 0
    return details


def _returns_a_receipt(name: list[str]) -> bool:
    """Whether a tool with these words in its name only writes something, or tells the time."""
    writes = not _tool_words("receipt").isdisjoint(name[:1]) or "write" in name
    reads = not _tool_words("search", "read").isdisjoint(name)
    return (writes and not reads) or (bool(name) and _tool_words("clock").issuperset(name))
