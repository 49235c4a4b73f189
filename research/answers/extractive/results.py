"""Sets out search results: the best few passages for each question, whole, under their pages' titles."""

import re
from collections.abc import Iterator, Sequence
from typing import get_args

from research.answers import mail
from research.answers.extractive.kinds import Kind
from research.answers.extractive.passages import field_and_text, operation_of
from research.answers.extractive.questions import Question
from research.answers.extractive.relevance import Matches, Quote
from research.sources.prompt_blocks import PromptBlock
from research.text.display import one_line
from research.text.labels import Language, joined, label, language_of
from research.text.urls import may_become_a_link

MOST_PASSAGES = 7
MOST_CHARACTERS = 2_300
# Several questions share the reader's attention.
_PASSAGES_AMONG_SEVERAL = 3
_CHARACTERS_AMONG_SEVERAL = 1_100
_WHERE_TO_LOOK: dict[Kind, str] = {
    "price": "look_for_price",
    "design": "look_for_design",
    "comparison": "look_for_comparison",
    "news": "look_for_news",
}
_CITATION_LIKE = re.compile(r"[\[［【]\^?\d")
_ACTS_AS_MARKUP = re.compile(
    r"""
      \\(?![^\W_]) | ` | (?<=.)\*    # an escape, a code span, a star that could close emphasis
    | (?<![^\W_])_ | _(?![^\W_])     # emphasis, which an underscore inside a word is not
    | <(?!$) | &(?=\#?\w+;)          # HTML, an autolink, an entity
    | (?<=\])[(\[:] | ~(?=~)         # a link or its definition, a strikethrough
    """,
    re.X,
)


def written_results(query: str, matched: Sequence[tuple[Question, Matches]]) -> str:
    language = language_of(query)
    blocks: list[str] = []
    for number, (question, matches) in enumerate(matched, 1):
        if question.asked:
            about = f" ({as_text(', '.join(question.assumed))})" if question.assumed else ""
            blocks.append(mail.heading(question.asked, number) + about)
        if not matches.is_close:
            blocks.append(_shortfall(matches, language))
        blocks += _by_page(best_few(matches, among_several=len(matched) > 1))
    return "\n\n".join(blocks)


def unmatched_in(results: str) -> list[int]:
    """The numbers of the questions that have no close match. A question with no heading has the number 0.

    A model can return nothing but text, so this is read back from it. No passage can pass for one of these
    sentences or for a heading, since a passage never begins a line.
    """
    openings = ("no_close_match", "nothing_relevant")
    sentences = tuple(label(each).text(language) for each in openings for language in get_args(Language))
    sections = f"\n{results}".split("\n## ")
    return [number for number, text in enumerate(sections) if any(f"\n{each}" in text for each in sentences)]


def best_few(matches: Matches, among_several: bool) -> list[Quote]:
    most, room = MOST_PASSAGES, MOST_CHARACTERS
    if among_several:
        most, room = _PASSAGES_AMONG_SEVERAL, _CHARACTERS_AMONG_SEVERAL
    shown: list[Quote] = []
    for quote in matches.quotes:
        if not shown or (len(shown) < most and len(quote.text) <= room):
            shown.append(quote)
            room -= len(quote.text)
    return shown


def _shortfall(matches: Matches, language: Language) -> str:
    sentences = [label("no_close_match" if matches.quotes else "nothing_relevant")]
    if matches.not_understood:
        sentences.append(label("not_understood", words=as_text("、".join(matches.not_understood))))
    if matches.lacks:
        sentences.append(label(_WHERE_TO_LOOK[matches.lacks]))
    if matches.quotes:
        sentences.append(label("nearest_passages"))
    return joined(sentences, language)


def _by_page(quotes: Sequence[Quote]) -> Iterator[str]:
    pages: dict[str, list[Quote]] = {}
    for quote in quotes:
        pages.setdefault(quote.source.attributes["id"], []).append(quote)
    for on_page in pages.values():
        if title := _title(on_page[0].source):
            yield title
        yield "\n".join(map(_item, on_page))


def _title(source: PromptBlock) -> str:
    title = source.attributes.get("title", "")
    # The list of sources gives the version of botocore.
    title = title.rpartition(" (")[0] if operation_of(source) else title
    about = filter(None, (one_line(title, 120), source.attributes.get("published")))
    text = as_text(", ".join(about))
    return f"### {text}" if text else ""


def _item(quote: Quote) -> str:
    field, text = field_and_text(quote.source, quote.text)
    return f"- {f'`{field}`: ' if field else ''}“{as_text(text)}” [{quote.source.attributes['id']}]"


def as_text(text: str) -> str:
    """Markdown that shows as this text inside a line. A word that would act as markup is set as code."""
    return " ".join(map(_word_as_text, text.split()))


def _word_as_text(word: str) -> str:
    """Uses code and not backslashes, which would litter a copy and would not stop a citation or a link."""
    if not (
        _ACTS_AS_MARKUP.search(word)
        or "://" in word
        or _CITATION_LIKE.search(word)
        or may_become_a_link(word)
    ):
        return word
    code = word.rstrip(".,;")
    fence = "`" * (1 + max(map(len, re.findall("`+", code)), default=0))
    space = " " if "`" in code else ""
    return f"{fence}{space}{code}{space}{fence}{word[len(code) :]}"
