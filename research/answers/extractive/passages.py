"""Cuts a source into passages of plain text."""

import re

from research.sources.chunking import PASSAGE_CHARACTERS, chunks
from research.sources.prompt_blocks import PromptBlock
from research.sources.reference.service_models import DEFINITION
from research.text.plain_text import prose_paragraphs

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
