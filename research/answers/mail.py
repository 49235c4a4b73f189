"""Finds the questions in a pasted mail, among its headers, greeting, signature and quoted history."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from research.answers import mail_phrases as phrases
from research.text.labels import label, language_of
from research.text.markdown import escaped
from research.text.personal import keys_in

_HEADING_CHARACTERS = 200
_CONTEXT_CHARACTERS = 400


@dataclass(frozen=True)
class Asked:
    text: str
    context: str
    """The sentences that lead up to it. For one that has none, the mail's subject and opening."""


@dataclass
class _Paragraph:
    item: re.Match[str] | None
    """Its mark, if it is in a list."""
    sentences: list[str]


@lru_cache(maxsize=16)
def questions_in(text: str) -> tuple[Asked, ...]:
    """Empty for a text that is no mail and no list of questions, which is best read whole."""
    subject, lines, is_mail = _body(text)
    asked: list[Asked] = []
    opening, lead, places = subject, "", set()
    for place, (paragraph, asks) in enumerate(_judged(_paragraphs(lines), is_mail)):
        lead, follows = ("" if asked else opening) if paragraph.item else lead, False
        for sentence, is_question in zip(paragraph.sentences, asks, strict=True):
            goes_on = (paragraph.item or phrases.GOES_ON.match(sentence)) and follows
            if not is_question:
                told = "" if _is_courtesy(sentence) else sentence
                lead, follows = f"{lead} {told}".strip()[-_CONTEXT_CHARACTERS:], False
            elif goes_on and not phrases.NEW_SUBJECT.match(sentence):
                asked[-1] = Asked(f"{asked[-1].text} {sentence}", asked[-1].context)
            else:
                asked.append(Asked(sentence, lead or opening))
                places.add(place)
                lead, follows = "", True
        if not asked and not paragraph.item:
            opening = f"{subject} {lead}".strip()
    return tuple(asked) if is_mail or len(places) > 1 else ()


def heading(asked: Asked, number: int) -> str:
    text = asked.text
    for key in keys_in(text):
        text = text.replace(key, "…")
    return f"## {number}. {escaped(text, _HEADING_CHARACTERS)}"


def open_note(text: str) -> str:
    return label("question_open").text(language_of(text))


def _body(text: str) -> tuple[str, list[str], bool]:
    """The subject, the lines that the sender wrote, and whether anything showed it to be a mail."""
    lines = [line.strip() for line in re.sub(r"(?s)```.*?```", "", text.lstrip("\ufeff")).splitlines()]
    if not any(phrases.ASKS.search(line) for line in lines if not line.startswith(">")):
        lines = [line.removeprefix(">").strip() for line in lines]
    subject, body = "", list[str]()
    is_mail = begun = signed = False
    for line in (line for line in lines if not line.startswith(">")):
        if stamp := phrases.CHAT_STAMP.match(line):
            line, is_mail = line[stamp.end() :], True
            body.append("")
        header = phrases.HEADER.fullmatch(line)
        if phrases.FORWARD.match(line):
            body, is_mail, begun, signed = [], True, False, False
        elif begun and (phrases.HISTORY.match(line) or (header and header["sender"])):
            return subject, body, True
        elif header and not begun:
            subject = header["value"] if header["subject"] else subject
            is_mail = is_mail or bool(subject)
        elif begun and phrases.SIGN_OFF.fullmatch(line):
            is_mail = signed = True
        elif not signed or phrases.POSTSCRIPT.match(line):
            if not begun and (greeting := phrases.GREETING.match(line)):
                line = line[greeting.end() :].strip()
                is_mail = is_mail or len(lines) > 2 or sum(map(_asks, _sentences(line))) > 1
            body += ["", line] if signed else [line]
            begun = begun or bool(phrases.ITEM.match(line)) or any(map(_asks, _sentences(line)))
    return subject, body, is_mail


def _paragraphs(lines: list[str]) -> list[_Paragraph]:
    """Lines that were wrapped are joined again."""
    found: list[tuple[re.Match[str] | None, list[str]]] = []
    for before, line in zip(["", *lines], lines, strict=False):
        item = phrases.ITEM.match(line)
        if line and (item or not before or phrases.TITLE.match(line)):
            found.append((item, []))
        if line:
            found[-1][1].append(line[item.end() if item else 0 :])
    joined = ((item, re.sub(r"(?<=[^ -~か]) (?=[^ -~])", "", " ".join(each))) for item, each in found)
    return [_Paragraph(item, sentences) for item, text in joined if (sentences := _sentences(text))]


def _judged(paragraphs: list[_Paragraph], is_mail: bool) -> Iterator[tuple[_Paragraph, list[bool]]]:
    """Which sentences ask. In a list of questions, "the largest size of an item" is one too."""
    groups = [list(group) for _, group in groupby(paragraphs, lambda each: bool(each.item))]
    for at, group in enumerate(groups):
        around = [each for other in groups[max(0, at - 1) : at] for each in other[-1].sentences[-1:]]
        around += [
            each for other in groups[at + 1 : at + 2] for each in other[0].sentences[:1] if "上記" in each
        ]
        judged = [(each, list(map(_asks, each.sentences))) for each in group]
        mostly_asks = 2 * sum(any(asks) for _, asks in judged) >= len(group)
        lists_questions = is_mail and (mostly_asks or any(map(phrases.ANNOUNCES.search, around)))
        for paragraph, asks in judged:
            if paragraph.item and (lists_questions or paragraph.item["named"]) and not any(asks):
                asks[0] = not phrases.EMPTY.search(paragraph.sentences[0])
            yield paragraph, asks


def _sentences(text: str) -> list[str]:
    return [sentence for sentence in phrases.SENTENCE_END.split(text) if sentence]


def _asks(sentence: str) -> bool:
    return bool(phrases.ASKS.search(sentence)) and not _is_courtesy(sentence)


def _is_courtesy(sentence: str) -> bool:
    is_small_talk = phrases.PERSONAL.search(sentence) and not phrases.INFORMATIVE.search(sentence)
    return bool(is_small_talk or phrases.EMPTY.search(sentence) or phrases.ANNOUNCES.search(sentence))
