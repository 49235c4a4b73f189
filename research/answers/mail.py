"""Finds the questions in a pasted mail, among its headers, greeting, signature and quoted history."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import groupby, pairwise

from research.text.markdown import escaped
from research.text.personal import keys_in
from research.text.sentences import sentences
from research.text.word_lists import opens_with, starts_with, word_lists

_HEADER = re.compile(
    r"(?i)\**(?:(?P<sender>from|差出人|送信者)|(?P<subject>subject|件名)|to|cc|date|sent|宛先|(?:送信)?日時)"
    r"\**\s?[:：]\**\s*(?:(?:re|fwd?)[:：] *)*(?P<value>.*)"
)
_ITEM = re.compile(
    r"(?:[-*•]\s|[・●①-⑳]|(?P<named>(?:Q|Question ?|質問)\d\d?[.:：)．\s]|【(?:質問|Q)\d*】)"
    r"|[(（]?(?:\d\d?|[a-h])(?:[)）．、]|\.(?!\d|[a-z]\.)))\s*"
)
_HEADING_CHARACTERS = 200
_CONTEXT_CHARACTERS = 400


@dataclass(frozen=True)
class Asked:
    """One question of a mail."""

    text: str
    context: str
    """The sentences that lead up to it. For one that has none, the mail's subject and opening."""


@dataclass
class _Body:
    subject: str = ""
    lines: list[str] = field(default_factory=list)
    """Those that the sender wrote, without the greeting and the signature."""
    is_mail: bool = False
    """A header, a greeting, a sign-off or the like showed that the text is a mail."""


@dataclass
class _Paragraph:
    item: re.Match[str] | None
    """Its bullet or number, if it is in a list."""
    sentences: list[str]


@lru_cache(maxsize=16)
def questions_in(text: str) -> tuple[Asked, ...]:
    """Empty for a text that is no mail and no list of questions, which is best read whole."""
    body = _body(text)
    asked: list[Asked] = []
    opening = body.subject
    lead_up = ""
    paragraphs_that_ask = 0
    for paragraph, asks in _with_questions_marked(_paragraphs(body.lines), body.is_mail):
        if paragraph.item:
            lead_up = "" if asked else opening
        follows_question = False
        for sentence, is_question in zip(paragraph.sentences, asks, strict=True):
            if not is_question:
                if not _is_courtesy(sentence):
                    lead_up = f"{lead_up} {sentence}"
                lead_up = lead_up.strip()[-_CONTEXT_CHARACTERS:]
            elif follows_question and _continues_question(sentence, paragraph):
                asked[-1] = Asked(f"{asked[-1].text} {sentence}", asked[-1].context)
            else:
                asked.append(Asked(sentence, lead_up or opening))
                lead_up = ""
            follows_question = is_question
        if any(asks):
            paragraphs_that_ask += 1
        if not asked and not paragraph.item:
            opening = f"{body.subject} {lead_up}".strip()
    return tuple(asked) if body.is_mail or paragraphs_that_ask > 1 else ()


def subject_line(text: str) -> str:
    """Without "Re:" and "Fwd:". Empty if the text has none."""
    return _body(text).subject.strip()


def begins_with_greeting(text: str) -> bool:
    return bool(_pattern("greeting").match(text))


def has_a_question(text: str) -> bool:
    return any(map(_asks, mail_sentences(text)))


def speaks_to_a_person(text: str) -> bool:
    return bool(_pattern("personal").search(text))


def mail_sentences(text: str) -> list[str]:
    """Japanese mails often end a question with か and a space, and no mark."""
    for ending in ("すか", "うか"):
        text = text.replace(f"{ending} ", f"{ending}\n").replace(f"{ending}\u3000", f"{ending}\n")
    return sentences(text, in_quotes=True)


def heading(asked: Asked, number: int) -> str:
    """The Markdown heading of a question's answer, without any key that was pasted into the question."""
    text = asked.text
    for key in keys_in(text):
        text = text.replace(key, "…")
    return f"## {number}. {escaped(text, _HEADING_CHARACTERS)}"


@cache
def _pattern(kind: str) -> re.Pattern[str]:
    """Matches any entry of that list in mail.toml."""
    return re.compile("|".join(word_lists(__file__)["patterns"][kind]), re.I)


def _body(text: str) -> _Body:
    lines = [line.strip() for line in re.sub(r"(?s)```.*?```", "", text.lstrip("\ufeff")).splitlines()]
    if not any(_pattern("asks").search(line) for line in lines if not line.startswith(">")):
        # Only the quoted part asks anything, so that is the mail.
        lines = [line.removeprefix(">").strip() for line in lines]
    body = _Body()
    # Until something has been asked, a header or a "Thanks" belongs to this mail's opening.
    has_asked = False
    has_signed = False
    for line in lines:
        if line.startswith(">"):
            continue
        if stamp := _pattern("chat_stamp").match(line):
            line = line[stamp.end() :]
            body.is_mail = True
            body.lines.append("")
        header = _HEADER.fullmatch(line)
        if opens_with(line, word_lists(__file__)["forward"]):
            body = _Body(body.subject, is_mail=True)
            has_asked = has_signed = False
        elif has_asked and (_pattern("history").match(line) or (header and header["sender"])):
            body.is_mail = True
            break
        elif header and not has_asked:
            if header["subject"]:
                body.subject = header["value"]
            body.is_mail |= bool(body.subject)
        elif has_asked and _pattern("sign_off").fullmatch(line):
            body.is_mail = has_signed = True
        elif not has_signed or starts_with(line, word_lists(__file__)["postscript"]):
            if not has_asked and (greeting := _pattern("greeting").match(line)):
                line = line[greeting.end() :].strip()
                # "Hi, how big can /tmp be?" is a typed question, and no mail.
                body.is_mail |= len(lines) > 2 or sum(map(_asks, mail_sentences(line))) > 1
            body.lines += ["", line] if has_signed else [line]
            has_asked = has_asked or bool(_ITEM.match(line)) or has_a_question(line)
    return body


def _paragraphs(lines: list[str]) -> list[_Paragraph]:
    """Lines that were wrapped are joined again."""
    groups: list[tuple[re.Match[str] | None, list[str]]] = []
    for before, line in pairwise(["", *lines]):
        if not line:
            continue
        item = _ITEM.match(line)
        if item or not before or _is_a_title(line):
            groups.append((item, []))
        groups[-1][1].append(line[item.end() :] if item else line)
    paragraphs = []
    for item, wrapped in groups:
        # Japanese lines join with no space, except after a か, which may end a question.
        text = re.sub(r"(?<=[^ -~か]) (?=[^ -~])", "", " ".join(wrapped))
        if found := mail_sentences(text):
            paragraphs.append(_Paragraph(item, found))
    return paragraphs


def _is_a_title(line: str) -> bool:
    is_a_tag = line.startswith("[") and line.endswith("]") and line.strip("[/]").isalnum()
    return is_a_tag or line.startswith(("■", "◆", "【", "#"))


def _with_questions_marked(
    paragraphs: list[_Paragraph], is_mail: bool
) -> Iterator[tuple[_Paragraph, list[bool]]]:
    """Each paragraph, and for each of its sentences whether it asks.

    In a list of questions, an item such as "the largest size of an item" is a question too.
    """
    groups = [list(group) for _, group in groupby(paragraphs, lambda each: bool(each.item))]
    for place, group in enumerate(groups):
        # A list is announced by the sentence before it, or by a Japanese one after it that says "the above".
        neighbours = [groups[place - 1][-1].sentences[-1]] if place > 0 else []
        if place + 1 < len(groups) and "上記" in groups[place + 1][0].sentences[0]:
            neighbours.append(groups[place + 1][0].sentences[0])
        marked = [(each, list(map(_asks, each.sentences))) for each in group]
        mostly_asks = 2 * sum(any(asks) for _, asks in marked) >= len(group)
        lists_questions = is_mail and (mostly_asks or any(map(_pattern("announces").search, neighbours)))
        for paragraph, asks in marked:
            if paragraph.item and (lists_questions or paragraph.item["named"]) and not any(asks):
                asks[0] = not _pattern("nothing_to_research").search(paragraph.sentences[0])
            yield paragraph, asks


def _continues_question(sentence: str, paragraph: _Paragraph) -> bool:
    goes_on = paragraph.item or _pattern("goes_on").match(sentence)
    return bool(goes_on) and not starts_with(sentence, word_lists(__file__)["new_subject"])


def _asks(sentence: str) -> bool:
    return bool(_pattern("asks").search(sentence)) and not _is_courtesy(sentence)


def _is_courtesy(sentence: str) -> bool:
    """Whether it is small talk, or only leads into or out of the questions."""
    if speaks_to_a_person(sentence) and not _pattern("informative").search(sentence):
        return True
    return bool(_pattern("nothing_to_research").search(sentence) or _pattern("announces").search(sentence))
