"""Cuts a source into passages of plain text, and a passage into statements that can stand alone."""

import re

from research.sources.chunking import PASSAGE_CHARACTERS, chunks
from research.sources.prompt_blocks import PromptBlock
from research.sources.reference.service_models import DEFINITION
from research.text.plain_text import prose_paragraphs
from research.text.sentences import sentences
from research.text.word_lists import opens_with, word_lists

# HTML tags such as anchors, and what is left of a link when an excerpt ends inside it.
_LITTER = re.compile(
    r"</?(?:a|b|i|p|br|div|span|code)\b[^<>]{0,200}>|\]\([^\s)]{0,300}$"
    r"|\[(?=[^\]]{0,200}(?:\]\([^\s)]{0,300})?$)"
)
_DATE = r"(?:[A-Za-z]{3,9}\.? \d\d?,? \d{4}|\d\d? [A-Za-z]{3,9},? \d{4}|\d{4}-\d\d-\d\d)"
_BYLINE = re.compile(
    rf"^(?i:posted|published|(?:last )?(?:updated|modified)|date)(?i: on)?:? {_DATE}(?:\.?$| (?=[A-Z]))"
    rf"|^(?i:(?:posted |written )?by|authors?:)(?: [A-Z][\w.'-]*,?| and)+(?:[ |]+(?:on )?{_DATE}.{{0,200}})?$"
    rf"|^{_DATE}$"
)
_FRAGMENT_CHARACTERS = 45


def operation_of(source: PromptBlock) -> tuple[str, str] | None:
    """The service and the operation, if the source is a page of the API reference.

    Only its title tells. The reference also runs as an MCP server, whose hits have no field for them.
    """
    page, from_botocore, _ = source.attributes.get("title", "").partition(" (botocore ")
    service, _, operation = page.rpartition(" API: ")
    return (service, operation) if from_botocore and service and operation.isalnum() else None


def passages_of(source: PromptBlock) -> list[str]:
    """The reference is plain text already. Any other source may be Markdown."""
    if operation_of(source):
        paragraphs = source.text.split("\n\n")
    else:
        paragraphs = [_LITTER.sub(" ", paragraph) for paragraph in prose_paragraphs(source.text)]
    lines = filter(None, (_BYLINE.sub("", " ".join(paragraph.split())) for paragraph in paragraphs))
    longest = PASSAGE_CHARACTERS * (3 if operation_of(source) else 2)
    return [text for line in lines for text in (chunks([line]) if len(line) > longest else [line])]


def field_and_text(source: PromptBlock, passage: str) -> tuple[str, str]:
    """Splits a passage of the reference, which is `Field: text`. The field is empty for any other."""
    field, _, text = passage.partition(": ")
    if not (operation_of(source) and text and field.replace("_", "").isalnum()):
        return "", passage
    # A setting that is a key in a map begins with its own name, which says more than the map's.
    return "" if DEFINITION.match(text) else field, text


def subject_of(source: PromptBlock, passage: str, excerpt: str) -> str:
    """The field or the setting that an excerpt is about, unless it begins with that name."""
    field, text = field_and_text(source, passage)
    defined = DEFINITION.match(text)
    return defined[0].rstrip(" -–—") if defined and not excerpt.startswith(defined[0]) else field


def statements(text: str) -> list[str]:
    """Sentences, each with the fragments and the sentences after it that make no sense without it."""
    found: list[str] = []
    kept = [each for each in sentences(text, in_quotes=True) if not _points_elsewhere(each)]
    # A last sentence that ends in a colon introduces what is not here.
    if text.endswith(":") and len(kept) > 1:
        kept.pop()
    for sentence in kept:
        if found and (len(sentence) < _FRAGMENT_CHARACTERS or _leans_back(sentence)):
            found[-1] += sentence if found[-1].endswith("。") else f" {sentence}"
        else:
            found.append(sentence)
    return found


def _points_elsewhere(sentence: str) -> bool:
    """Whether it only refers to another page, as "For the limits, see Quotas" does."""
    return sentence.startswith("For ") and sentence.partition(",")[2].startswith(" see ")


def _leans_back(sentence: str) -> bool:
    lists = word_lists(__file__)
    return opens_with(sentence, lists["leaning_back"]) and not opens_with(sentence, lists["standing_alone"])
