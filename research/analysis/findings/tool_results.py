"""Judges which of a sender's tool results were lost: those that held something, of which nothing came."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from research.analysis.findings import phrases
from research.analysis.findings.content import (
    ADDRESS,
    FIGURE,
    IDENTIFIER,
    MOMENT,
    terms_of,
    values_in,
    weight,
)
from research.analysis.findings.losses import JSON_KEY, Sentence, terms_in
from research.text.words import name_words

_SEARCHES = {"search", "find", "list", "retrieve", "grep", "browse", "web"}
_READS = _SEARCHES | {"get", "read", "fetch", "query", "lookup"}
_RECEIPTS = {"save", "write", "store", "log", "send", "notify", "set", "mark", "ping", "sleep", "think"}
_ACTIONS = _RECEIPTS | {"publish", "post", "create", "book", "submit", "deploy", "issue", "upload", "update"}
_CHECKS = {"check", "verify", "validate", "health", "lint"}
_CLOCK = {"get", "current", "local", "time", "date", "datetime", "now", "today", "clock"}

# In facts, where a figure is one.
_WORTH = {ADDRESS: 2, FIGURE: 1, IDENTIFIER: 1, MOMENT: 0.5}
_WORD, _FIELD_WORTH = 0.25, 2 / 3
_RECORD, _SEVERAL_SMALL, _SHORT = 2, 3, 4

_START = 2000
"""A result's size is plain from this many characters."""

_FIELD = re.compile(r"""(?<!status)["']: ?\[?["']?([^\s"',{\[][^"',]{0,40})""")
_ERROR = re.compile(r"\W*(?:error|not found|no (?:\w+ )?(?:results?|match|found)|エラー|該当)", re.I)
_ALL_WELL = re.compile(r"\b(?:ok|healthy|valid|authenticated|up)\b", re.I)


@dataclass(frozen=True)
class Result:
    tool: str
    asked: set[str]
    """The terms of the call's input."""
    text: str
    sentences: list[Sentence]


def lost_results(results: list[Result], message: str, given: set[str]) -> list[int]:
    """Their places in the list. Results that are too small to miss one by one can be missed together."""
    sizes = {at: _facts(results[at]) for at in _unused(results, message, given)}
    if records := [at for at, size in sizes.items() if size >= _RECORD]:
        return records
    return [at for at, size in sizes.items() if size] if sum(sizes.values()) >= _SEVERAL_SMALL else []


def is_more_than_a_check(tool: str, result: str) -> bool:
    return not _ACTIONS.isdisjoint(name_words(tool)) or weight(terms_of(result[:_START])) > 2 * _SHORT


def has_arrived(sentences: list[Sentence], is_search: bool = False) -> bool:
    """Whether a value, a sentence or the gist of a result did. To leave out the rest was then a choice."""
    new, arrived = terms_in(sentences)
    values = values_in(arrived)
    # To name a record is not to pass it on, but to name a hit is to choose it.
    only_named = len(values) == 1 and min(values)[0] == IDENTIFIER and len(arrived) <= 3
    if only_named and not is_search and len(values_in(new)) > 3:
        values = set()
    # The label of a row of figures is not the row.
    prose = (each for each in sentences if len(values_in(each.new)) < 2)
    restated = any(len(each.arrived) >= max(3, len(each.new) / 4) for each in prose)
    return bool(values) or restated or weight(arrived) * 3 >= weight(new)


def _unused(results: list[Result], message: str, given: set[str]) -> Iterator[int]:
    own = terms_of(message) - given.union(*(each.asked | terms_in(each.sentences)[0] for each in results))
    searches = [not _SEARCHES.isdisjoint(name_words(each.tool)) for each in results]
    used = [has_arrived(each.sentences, search) for each, search in zip(results, searches, strict=True)]
    answered = {each.tool for each, was_used in zip(results, used, strict=True) if was_used}
    nothing_found = phrases.NOTHING_FOUND.search(message)
    asked_later: set[str] = set()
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
    if result.text.count("{") != 1 or sum(term[0] == FIGURE for term in new) > 2:
        return False
    fields = (terms_of(value) for value in _FIELD.findall(result.text[:_START]))
    return any(terms and terms <= arrived and all(map(str.isalpha, terms)) for terms in fields)


def _was_worked_up(result: set[str], own: set[str]) -> bool:
    """Whether the sender passed on a total or a translation, which share no term with the result."""
    if sum(term[0] == FIGURE for term in result) > 1 and any(_is_precise(term) for term in own):
        return True
    is_prose = len(values_in(result)) * 10 < len(result)
    return is_prose and len(own) * 2 >= min(len(result), 30) and _is_latin(result) != _is_latin(own)


def _is_precise(term: str) -> bool:
    """Unlike a count of rows."""
    return term[0] == FIGURE and len(term) > len("#999")


def _is_latin(terms: set[str]) -> bool:
    return sum(map(str.isascii, terms)) * 2 > len(terms)


def _facts(result: Result) -> float:
    """About how many it holds. The time, a receipt, an error and word that all is well hold none."""
    name, text = name_words(result.tool), JSON_KEY.sub("", result.text[:_START])
    terms = terms_of(text)
    digits = sum(term.isdigit() for term in terms - {"0", "1"})
    fields = sum(bool(terms_of(value) - {"0"}) for value in _FIELD.findall(result.text[:_START]))
    fields += any(term[0] == IDENTIFIER for term in terms)
    facts = max(sum(_WORTH.get(term[0], _WORD) for term in terms) + digits * _WORD, fields * _FIELD_WORTH)
    writes = (not _RECEIPTS.isdisjoint(name[:1]) or "write" in name) and _READS.isdisjoint(name)
    is_receipt = writes or bool(name and _CLOCK.issuperset(name))
    all_well = phrases.APPROVAL.search(text) or (
        not _CHECKS.isdisjoint(name) and _ALL_WELL.search(result.text)
    )
    return (
        0
        if (is_receipt and facts < 2 * _SHORT) or ((all_well or _ERROR.match(result.text)) and facts < _SHORT)
        else facts
    )
