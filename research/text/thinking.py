"""Takes out of a reply the thinking that a model wrote into its text."""

import re
from functools import cache

from research.text.word_lists import any_of, word_lists


def without_thinking(reply: str) -> str:
    """A chat template may have opened the thinking, so a closing tag alone ends all that came before."""
    kept: list[str] = []
    done = counted = fences = 0
    thinking = spoken_of = False
    for tag in _tags().finditer(reply):
        if not thinking:
            fences += _fences_in(reply, counted, tag.start())
        counted = tag.start()
        is_in_code = fences % 2 or reply[tag.start() - 1 : tag.start()] == "`"
        if is_in_code:
            continue
        if not _is_closing(tag[0]):
            if not thinking:
                thinking = _begins_a_sentence(reply, tag, done)
                spoken_of = not thinking
                if thinking:
                    kept.append(reply[done : tag.start()])
        elif not spoken_of:
            if not thinking:
                kept.clear()
            done = tag.end()
            thinking = False
    text = _unwrapped("".join(kept) + ("" if thinking else reply[done:]))
    return text.strip() if done or thinking else text


@cache
def _tags() -> re.Pattern[str]:
    """Each form begins with a fixed character, so the search is quick enough for every frame of a stream."""
    words = word_lists(__file__)
    others = "|".join(map(re.escape, [*words["opening"], *words["closing"]]))
    return re.compile(f"</?(?i:{any_of(words['elements'])})>|{others}")


def _is_closing(tag: str) -> bool:
    return tag.startswith("</") or tag in word_lists(__file__)["closing"]


def _fences_in(reply: str, start: int, end: int) -> int:
    """How many of the lines that begin in this span open or close a block of code."""
    lines = reply[start:end].split("\n")
    if start and reply[start - 1] != "\n":
        del lines[0]
    return sum(line.lstrip(" ").startswith(("```", "~~~")) for line in lines)


def _begins_a_sentence(reply: str, tag: re.Match[str], start: int) -> bool:
    """A tag in the middle of a sentence is one that the answer speaks of, and opens no thinking."""
    before = reply[max(start, tag.start() - 20) : tag.start()].rstrip(" ")
    return not before or before[-1] in "\n.!?。]>"


def _unwrapped(text: str) -> str:
    """Takes off an element such as <answer> that is around the whole text. It need not be closed yet."""
    stripped = text.strip()
    for name in word_lists(__file__)["answer_elements"]:
        if stripped.startswith(f"<{name}>"):
            return stripped.removeprefix(f"<{name}>").removesuffix(f"</{name}>").strip()
    return text
