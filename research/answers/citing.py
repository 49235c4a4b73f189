"""Finds the citations in an answer, and gives them other numbers."""

import re
from collections.abc import Collection, Iterator, Mapping

from research.text.markdown import without_code

_NUMBERS = r"\d{1,6}(?: ?[,、;–-] ?\d{1,6}){0,50}"
CITATION = re.compile(
    # Reservations[0] and Records[1].body are indexes.
    r"(?<!\\)(?!(?<=[A-Za-z_])\[(?:0\]|\d+\](?:\[\d+\])?(?:\.[a-z_]|\.[A-Z]\w+[A-Z\[]|\[['\"])))"
    rf"[\[【［]\^?({_NUMBERS})[\]】］]"
)
MARK = re.compile(
    r"⚠ (?:unverified|未確認|\((?:unverified link|not in the source|未確認のリンク|出典にない数値)\))"
)
_MARKED = re.compile(rf"\[({_NUMBERS}) ⚠ (?:unverified|未確認)(?: ([\d, ]+))?\]")
_NAME_BEFORE = re.compile(r"(?<![\w.])[A-Za-z_][\w.]{0,60}(?:\[[\w'\"]{1,30}\]){0,4}$", re.A)
_CODE_NAME = re.compile(
    r"\w\.(?!js$|com$|NET$)[A-Za-z]\w|_|^[a-z]+[A-Z]|^(?:arg[sv]|arr|array|matrix)$|\[[0'\"]"
)
_RANGE_BEFORE = re.compile(
    r"(?:\b(?:ranges?|intervals?|between|ports?|list|array)(?: of| is|:)? |(?:範囲|区間)[はが]? ?)$"
)
_CLAUSE_END = re.compile(r"[.,;:!)*。、]*(?:\[|$)|[.,;:!)*]+\s|[。、]| \|", re.M)
_ENTRY = re.compile(r"- \[(\d{1,6})\] .*")
_LARGEST_SLIP = 99
_WIDEST_RANGE = 5


def cited_numbers(inside: str) -> list[int]:
    """`1, 3-5` is 1, 3, 4 and 5."""
    numbers: list[int] = []
    for part in re.split("[,、;]", inside):
        ends = [int(end) for end in re.split("[–-]", part)]
        numbers += range(ends[0], ends[-1] + 1) if 0 < ends[-1] - ends[0] < 100 else ends
    return numbers


def citations_in(prose: str, ids: Collection[int]) -> Iterator[re.Match[str]]:
    """In text whose code is blanked out. Indexes, years and ranges of values are left out."""
    arrays = set(re.findall(r"\b(\w{1,60})\[0\]", prose, re.A)) if "[0]" in prose else ()
    spaced = bool(re.search(r" \[\d", prose))
    for match in CITATION.finditer(prose):
        before, numbers = prose[max(0, match.start() - 80) : match.start()], cited_numbers(match[1])
        strange = [number for number in numbers if number not in ids]
        name = _NAME_BEFORE.search(before) if before[-1:].isascii() and before[-1:].strip() else None
        is_index = name and (
            name[0] in arrays
            or _CODE_NAME.search(name[0])
            or (strange and (spaced or not _CLAUSE_END.match(prose, match.end())))
        )
        is_range = len(numbers) > 1 and (
            numbers[0] == 0 or len(strange) > _WIDEST_RANGE or (strange and _RANGE_BEFORE.search(before))
        )
        if not (is_index or is_range or max(strange, default=0) > _LARGEST_SLIP):
            yield match


def renumbered(answer: str, numbers: Mapping[int, int], ids: Collection[int] = ()) -> str:
    """The answer citing the same sources under new numbers. Citations of the other `ids` are dropped."""
    pieces, done = [], 0
    for match in citations_in(without_code(answer), {*ids, *numbers}):
        old = cited_numbers(match[1])
        kept = (numbers.get(number, number) for number in old if number in numbers or number not in ids)
        pieces += [answer[done : match.start()], *(f"[{number}]" for number in kept)]
        done = match.end()
    return "".join(pieces) + answer[done:]


def in_reading_order(markdown: str, source_ids: Collection[int]) -> tuple[str, tuple[int, ...]]:
    """The text with its sources numbered from 1 as they are first cited, and their ids in that order."""
    if not source_ids:
        return markdown, ()
    markdown = _MARKED.sub(_apart, markdown)
    found = citations_in(without_code(markdown), source_ids)
    cited = (number for match in found for number in cited_numbers(match[1]) if number in source_ids)
    order = tuple(dict.fromkeys(cited))
    body, gap, listed = renumbered(markdown, {old: new for new, old in enumerate(order, 1)}).rpartition(
        "\n## "
    )
    blocks = (_sorted(block) for block in listed.split("\n\n")) if gap else [listed]
    return body + gap + "\n\n".join(blocks), order


def _apart(match: re.Match[str]) -> str:
    """Stored runs may have `[1, 9 ⚠ unverified 9]`, of which 1 is a citation like any other."""
    if not match[2]:
        return match[0]
    missing = cited_numbers(match[2].strip(", ") or "0")
    found = "".join(f"[{number}]" for number in cited_numbers(match[1]) if number not in missing)
    return f"{found}[{match[2]} ⚠ unverified]"


def _sorted(block: str) -> str:
    entries = [_ENTRY.fullmatch(line) for line in block.split("\n")]
    listed = sorted(filter(None, entries), key=lambda entry: int(entry[1]))
    return "\n".join(entry[0] for entry in listed) if all(entries) else block
