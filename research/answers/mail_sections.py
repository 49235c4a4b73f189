"""Gives each question of a mail a heading, and under it a cited answer or word that it is open."""

import re
from collections.abc import Collection, Sequence

from research.answers.citing import citations_in, cited_numbers
from research.answers.mail import Asked, heading
from research.text.labels import Language, label
from research.text.markdown import with_fence_closed, without_code
from research.text.words import terms

_HEADING = re.compile(r"^(?:#{1,6} .*|(?:\d\d?\. )?\*\*[^*\n]{1,300}\*\*:? *)$", re.M)
_NUMBER = re.compile(r"(?i)[#* ]*(?:Q|Question ?|ご?質問 ?)?(\d\d?)(?!\d|,\d|\.\d)[.):：．\s]")
_SHARED_WORDS = 0.5


def under_headings(
    answer: str, questions: Sequence[Asked], ids: Collection[int], language: Language
) -> tuple[str, list[int], list[int]]:
    """The answer, the numbers of the questions that had no heading, and of all that are open."""
    answer = with_fence_closed(answer)
    starts = _starts(answer, questions)
    if not starts and len(questions) == 1:
        answer, starts = f"{heading(questions[0], 1)}\n\n{answer}", {1: 0}
    bounds = [*sorted(starts.values()), len(answer)]
    sections, left_open, note = [answer[: bounds[0]].rstrip()], [], label("question_open").text(language)
    for number, asked in enumerate(questions, 1):
        section = heading(asked, number)
        if number in starts:
            section = answer[starts[number] : bounds[bounds.index(starts[number]) + 1]].rstrip()
        cited = (
            each for match in citations_in(without_code(section), ids) for each in cited_numbers(match[1])
        )
        if note in section or not any(each in ids for each in cited):
            left_open.append(number)
            section += "" if note in section else f"\n\n{note}"
        sections.append(section)
    missing = [number for number in range(1, len(questions) + 1) if number not in starts]
    return "\n\n".join(filter(None, sections)), missing, left_open


def _starts(answer: str, questions: Sequence[Asked]) -> dict[int, int]:
    """Where each question's section begins. A heading is known by its number, its words or its place."""
    found = [
        (match.start(), answer[slice(*match.span())]) for match in _HEADING.finditer(without_code(answer))
    ]
    numbered = ((_NUMBER.match(line), start) for start, line in reversed(found))
    starts = {int(match[1]): at for match, at in numbered if match and 0 < int(match[1]) <= len(questions)}
    words = [set(terms(asked.text)) for asked in questions]
    by_words: dict[int, int] = {}
    for start, line in (each for each in found if each[0] not in starts.values()):
        own = set(terms(line))
        shares = [len(own & each) / (min(len(own), len(each)) or 1) for each in words]
        if max(shares) >= _SHARED_WORDS:
            by_words.setdefault(shares.index(max(shares)) + 1, start)
    starts = by_words | starts
    level = min((line.count("#", 0, 6) or 7 for _, line in found), default=0)
    outer = [start for start, line in found if (line.count("#", 0, 6) or 7) == level]
    for places in (outer, [start for start, _ in found if start not in outer], [start for start, _ in found]):
        if len(starts) < len(places) == len(questions):
            return dict(enumerate(places, 1))
    return starts
