"""Writes the answer and the review's gaps: the statement that answers first, then a few short passages."""

import re
from collections.abc import Iterator, Sequence

from research.answers import mail
from research.answers.extractive.kinds import Kind
from research.answers.extractive.passages import field_and_text, operation_of, statements, subject_of
from research.answers.extractive.questions import Question
from research.answers.extractive.relevance import Assessment, Coverage, Quote
from research.sources.reference.features import Measurement
from research.sources.reference.query import read_query
from research.sources.reference.valid_values import verdict
from research.text.display import one_line
from research.text.labels import Language, joined, label, language_of
from research.text.urls import may_become_a_link

ANSWER_CHARACTERS = 2_250
"""The room for an answer, which includes the lines that its sources will take in the list under it."""
_SECTION_CHARACTERS = 1_000
_ASIDE_CHARACTERS = 700
_SOURCE_CHARACTERS = 130
_EXCERPT_CHARACTERS = 400
# This many characters may come before the statement that answers, since they often say what a figure is of.
_PREFACE_CHARACTERS = 130
_OPENING_BONUS = 0.15
_FIGURE_BONUS = 0.5
_MOST_RELATED = 5
_RELATED_WHEN_SURE = 2
_NEARLY_ALL = 0.85
_FEW_WORDS = 4
_MOST_MISSING = 3
_WORTH_SHOWING = 40
_CANNOT_ANSWER: dict[Kind, str] = {
    "price": "cannot_answer_price",
    "design": "cannot_answer_design",
    "comparison": "cannot_answer_comparison",
    "news": "cannot_answer_news",
}
_GAPS: dict[Kind, str] = {
    "price": "gap_price",
    "design": "gap_design",
    "comparison": "gap_comparison",
    "news": "gap_news",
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


def written_answer(query: str, assessed: Sequence[tuple[Question, Assessment]]) -> str:
    language = language_of(query)
    blocks: list[str] = []
    for number, (question, assessment) in enumerate(assessed, 1):
        if question.asked:
            blocks.append(mail.heading(question.asked, number))
        open_note = mail.open_note(query) if question.asked else ""
        room = _SECTION_CHARACTERS if len(assessed) > 1 else ANSWER_CHARACTERS
        blocks += _section(assessment, language, open_note, room)
    return "\n\n".join(blocks)


def gaps(query: str, assessed: Sequence[tuple[Question, Assessment]]) -> list[str]:
    language = language_of(query)
    return [
        label("gap_question", number=number, question=one_line(question.asked.text)).text(language)
        if question.asked
        else _gap(assessment, language)
        for number, (question, assessment) in enumerate(assessed, 1)
        if not assessment.answers
    ]


def _gap(assessment: Assessment, language: Language) -> str:
    if assessment.lacks:
        return label(_GAPS[assessment.lacks]).text(language)
    if assessment.not_understood:
        words = _listed(assessment.not_understood[:_MOST_MISSING], language)
        return label("gap_not_understood", words=words).text(language)
    if not assessment.quotes:
        return label("gap_no_source").text(language)
    # Missing words are named only for a brief question. No passage is expected to hold those of a story.
    if read_query(assessment.question).is_brief and 0 < len(assessment.missing) <= _MOST_MISSING:
        return label("gap_not_mentioned", words=_listed(assessment.missing, language)).text(language)
    return label("gap_unconfirmed").text(language)


def _listed(words: Sequence[str], language: Language) -> str:
    if language == "ja":
        return "".join(f"「{word}」" for word in words)
    *most, last = (f"“{word}”" for word in words)
    return f"{', '.join(most)} or {last}" if most else last


def _section(assessment: Assessment, language: Language, open_note: str, room: int) -> Iterator[str]:
    quotes = assessment.quotes
    is_shown = bool(quotes) and not (open_note and assessment.score < _WORTH_SHOWING)
    if assessment.lacks:
        yield from filter(None, (label(_CANNOT_ANSWER[assessment.lacks]).text(language), open_note))
    elif not is_shown:
        yield open_note or label("nothing_relevant").text(language)
    if not is_shown:
        return
    if not assessment.answers:
        opening = [label("may_help")] if assessment.lacks else [label("unanswered"), label("closest_passage")]
        yield joined(opening, language)
        room = min(room, _ASIDE_CHARACTERS) if assessment.lacks or open_note else room
    elif said := _verdict(assessment, language):
        yield said
    elif language != "en" and language_of(quotes[0].text) == "en":
        yield label("quoted_in_english").text(language)
    yield from _quotations(assessment, language, room)


def _verdict(assessment: Assessment, language: Language) -> str:
    first = assessment.quotes[0]
    judged = verdict(assessment.question, first.source.attributes.get("title", ""), first.text)
    if not judged or not judged.settles:
        return ""
    sentence = "value_listed" if judged.listed else "value_not_listed"
    said = label(sentence, value=f"`{judged.value}`", field=f"`{judged.field}`").text(language)
    said += f" [{first.source.attributes['id']}]{'。' if language == 'ja' else '.'}"
    about_it = (
        quote.text
        for quote in assessment.quotes
        if field_and_text(quote.source, quote.text)[0] == judged.field
    )
    caveat = judged.listed and any("deprecated" in text for text in about_it)
    return f"{said} {label('values_deprecated').text(language)}" if caveat else said


def _quotations(assessment: Assessment, language: Language, room: int) -> Iterator[str]:
    coverage = Coverage(read_query(assessment.question))
    most = _RELATED_WHEN_SURE if _is_settled(assessment, coverage) else _MOST_RELATED
    lines: list[str] = []
    cited: set[str] = set()
    for quote in assessment.quotes:
        for excerpt in _excerpts(coverage, quote, leads=not lines):
            line = _line(quote, excerpt)
            cost = len(line) if quote.source.attributes["id"] in cited else len(line) + _SOURCE_CHARACTERS
            if not lines or (cost <= room and len(lines) <= most):
                lines.append(line)
                cited.add(quote.source.attributes["id"])
                room -= cost
    yield lines[0]
    if lines[1:]:
        yield label("related_passages").text(language)
        yield "\n".join(f"- {line}" for line in lines[1:])


def _is_settled(assessment: Assessment, coverage: Coverage) -> bool:
    """Whether the first passage holds a short question's words, and a figure of the kind that it asks for."""
    first = assessment.quotes[0]
    has_figure = Measurement(coverage.query).found_in(first.text)
    is_short = len(coverage.query.of_kind("word")) <= _FEW_WORDS
    return assessment.answers and is_short and has_figure and first.coverage >= _NEARLY_ALL


def _excerpts(coverage: Coverage, quote: Quote, leads: bool) -> list[str]:
    """The statement that best matches the question, and as many around it as fit.

    The one that leads the answer begins at that statement, and what came before it follows on its own.
    """
    parts = statements(field_and_text(quote.source, quote.text)[1])
    measurement = Measurement(coverage.query)

    def merit(place: int) -> float:
        figure_bonus = _FIGURE_BONUS if measurement.found_in(parts[place]) else 0
        opening_bonus = _OPENING_BONUS if place == 0 else 0
        return coverage.share(coverage.held_in(parts[place])) + figure_bonus + opening_bonus

    best = first = last = max(range(len(parts)), key=merit)
    while last + 1 < len(parts) and sum(map(len, parts[first : last + 2])) <= _EXCERPT_CHARACTERS:
        last += 1
    while first and sum(map(len, parts[first - 1 : best if leads else last + 1])) <= _EXCERPT_CHARACTERS:
        first -= 1
    before, rest = " ".join(parts[first:best]), " ".join(parts[best : last + 1])
    return [rest, before] if leads and len(before) > _PREFACE_CHARACTERS else [f"{before} {rest}".strip()]


def _line(quote: Quote, excerpt: str) -> str:
    """A passage of the reference needs its name before it: "Specifies whether…" has no subject."""
    attributes = quote.source.attributes
    quoted = f"“{as_text(excerpt)}” [{attributes['id']}]"
    if page := operation_of(quote.source):
        service, operation = page
        field = subject_of(quote.source, quote.text, excerpt)
        if operation == "overview":
            return quoted
        return (
            f"`{field}` ({as_text(service)} {operation}): {quoted}"
            if field
            else f"`{operation}` ({as_text(service)}): {quoted}"
        )
    about = filter(None, (one_line(attributes.get("title", ""), 120), attributes.get("published")))
    return f"{quoted} — {as_text(', '.join(about))}".removesuffix(" — ")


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
