"""Cuts a source into passages of plain text, and a passage into statements that can stand alone."""

import re
from collections.abc import Iterator
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

from research.sources.chunking import PASSAGE_CHARACTERS, SENTENCE_END, chunks
from research.sources.prompt_blocks import PromptBlock
from research.sources.reference.service_models import DEFINITION

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")
_REFERENCE_TITLE = re.compile(r"(.+) API: (\w+) \(botocore ")
_FIELD = re.compile(r"(\w+): (.+)")
# Anchors, and what is left of a link when an excerpt ends inside it.
_LITTER = re.compile(
    r"</?(?:a|b|i|p|br|div|span|code)\b[^<>]{0,200}>|\]\([^\s)]{0,300}$"
    r"|\[(?=[^\]]{0,200}(?:\]\([^\s)]{0,300})?$)"
)
_POINTER = re.compile(r"For [^.,]{1,120}, see [^.]{1,160}\.?")
_LEANS_BACK = re.compile(
    r"(?:This (?!operation|action|API)|That |These |It |They |Otherwise|However|Instead|If not|For example)"
)
_DATE = r"(?:[A-Za-z]{3,9}\.? \d\d?,? \d{4}|\d\d? [A-Za-z]{3,9},? \d{4}|\d{4}-\d\d-\d\d)"
_BYLINE = re.compile(
    rf"^(?i:posted|published|(?:last )?(?:updated|modified)|date)(?i: on)?:? {_DATE}(?:\.?$| (?=[A-Z]))"
    rf"|^(?i:(?:posted |written )?by|authors?:)(?: [A-Z][\w.'-]*,?| and)+(?:[ |]+(?:on )?{_DATE}.{{0,200}})?$"
    rf"|^{_DATE}$"
)
_FRAGMENT_CHARACTERS = 45


def operation_of(source: PromptBlock) -> tuple[str, str] | None:
    """The service and the operation, if the source is a page of the API reference."""
    found = _REFERENCE_TITLE.match(source.attributes.get("title", ""))
    return (found[1], found[2]) if found else None


def passages_of(source: PromptBlock) -> list[str]:
    """The reference is plain text already. Any other source may be Markdown."""
    paragraphs = source.text.split("\n\n") if operation_of(source) else _paragraphs(source.text)
    lines = filter(None, (_BYLINE.sub("", " ".join(paragraph.split())) for paragraph in paragraphs))
    longest = PASSAGE_CHARACTERS * (3 if operation_of(source) else 2)
    return [text for line in lines for text in (chunks([line]) if len(line) > longest else [line])]


def field_and_text(source: PromptBlock, passage: str) -> tuple[str, str]:
    found = _FIELD.fullmatch(passage) if operation_of(source) else None
    if not found:
        return "", passage
    # A setting that is a key in a map begins with its own name, which says more than the map's.
    return "" if DEFINITION.match(found[2]) else found[1], found[2]


def subject_of(source: PromptBlock, passage: str, excerpt: str) -> str:
    """The field or the setting that an excerpt is about, unless it begins with that name."""
    field, text = field_and_text(source, passage)
    defined = DEFINITION.match(text)
    return defined[0].rstrip(" -–—") if defined and not excerpt.startswith(defined[0]) else field


def statements(text: str) -> list[str]:
    """Sentences, each with the fragments and the sentences after it that make no sense without it."""
    found: list[str] = []
    sentences = [each for each in SENTENCE_END.split(text) if each and not _POINTER.fullmatch(each)]
    # A last sentence that ends in a colon introduces what is not here.
    for sentence in sentences[:-1] if text.endswith(":") and sentences[1:] else sentences:
        if found and (len(sentence) < _FRAGMENT_CHARACTERS or _LEANS_BACK.match(sentence)):
            found[-1] += sentence if found[-1].endswith("。") else f" {sentence}"
        else:
            found.append(sentence)
    return found


def _paragraphs(markdown: str) -> Iterator[str]:
    """A table's row is a paragraph, with each cell named for its column. Headings and code are no prose."""
    tokens = _MARKDOWN.parse(markdown)
    columns: list[str] = []
    row: list[str] = []
    for before, token in pairwise(tokens):
        if token.type == "inline" and before.type != "heading_open":
            if before.type == "paragraph_open":
                yield _plain(token)
            else:
                (columns if before.type == "th_open" else row).append(_plain(token))
        elif token.type == "tr_close":
            cells = zip(columns, row, strict=False)
            yield "; ".join(f"{column}: {cell}" if column else cell for column, cell in cells if cell)
            row = []
        elif token.type == "table_close":
            columns = []


def _plain(inline: Token) -> str:
    parts = (" " if part.type.endswith("break") else part.content for part in inline.children or ())
    return _LITTER.sub(" ", "".join(parts))
