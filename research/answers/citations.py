"""Checks that an answer's citations and links lead to retrieved sources, and that its figures occur there.

It does not check that a claim is true.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from research.answers.citation_styles import in_our_style
from research.answers.citing import MARK, citations_in, cited_numbers
from research.answers.claims import claims_in
from research.answers.figures import unsupported
from research.answers.links import LINK, host_of, is_only_an_address, links_in
from research.run.events import Finding
from research.run.records import Source
from research.text.display import one_line
from research.text.labels import Language, label
from research.text.markdown import without_code
from research.text.urls import page_of

# A mark goes after the word and its emphasis. Inside a secret, it would keep that from being redacted.
_REST_OF_WORD = re.compile(r"(?:[!#-'+/-9=@-Z^_a-z~-]|[.:](?=\w))*[%*`]*", re.A)
_FIGURE_AS_CODE = re.compile(r"(?<!`)`\d[\d,.]{0,20}(?: ?[A-Za-z]{1,7})?`(?!`)")
_FINDINGS_A_KIND = 50


@dataclass(frozen=True)
class Checked:
    text: str
    """The answer citing in our style, with whatever failed marked in place."""
    cited: tuple[int, ...]
    findings: tuple[Finding, ...]
    unverified: int
    """How many different citations and links did not resolve. Only the first have a finding each."""
    unsupported: int
    """How many figures their sources do not hold."""


@dataclass(frozen=True)
class _Mark:
    start: int
    end: int
    text: str
    finding: Finding


def check_citations(
    answer: str, sources: Mapping[int, Source], asked: str = "", today: str = "", language: Language = "en"
) -> Checked:
    """`asked` is all that the asker wrote. Its figures and addresses need no source."""
    # A model that rewords an earlier answer copies its marks too.
    answer = in_our_style(re.sub(f" {MARK.pattern}", "", re.sub(r"\r\n?", "\n", answer)), sources)
    prose = without_code(answer)
    marks = list(_unverified_links(answer, prose, sources, asked, label("mark_link").text(language)))
    prose = LINK.sub(lambda match: match[0][0].ljust(len(match[0])), prose)
    citations: list[tuple[int, int]] = []
    for match in citations_in(prose, sources):
        numbers = cited_numbers(match[1])
        found = [number for number in numbers if number in sources]
        citations += sorted((match.start(), number) for number in found)
        if missing := ", ".join([str(number) for number in numbers if number not in sources][:5]):
            marked = "".join(
                f"[{each}]" for each in (*found, f"{missing} {label('mark_citation').text(language)}")
            )
            marks.append(
                _Mark(*match.span(), marked, _unverified(f"The citation [{missing}]", answer, match.start()))
            )
    unverified = {mark.finding.detail: mark.finding for mark in reversed(marks)}
    figures = (
        list(_unsupported_figures(answer, prose, citations, sources, asked, today, language))
        if sources
        else []
    )

    pieces: list[str] = []
    done = 0
    for mark in sorted([*marks, *figures], key=lambda mark: mark.start):
        if mark.start > done or not pieces or mark.end > mark.start:
            pieces += [answer[done : mark.start], mark.text]
            done = mark.end
    doubted = dict.fromkeys(mark.finding for mark in figures)
    findings = (*islice(reversed(unverified.values()), _FINDINGS_A_KIND), *islice(doubted, _FINDINGS_A_KIND))
    cited = tuple(sorted({number for _, number in citations}))
    return Checked("".join(pieces) + answer[done:], cited, findings, len(unverified), len(doubted))


def _unverified_links(
    answer: str, prose: str, sources: Mapping[int, Source], asked: str, mark: str
) -> Iterator[_Mark]:
    if not (strange := [link for link in links_in(prose, sources) if link.source is None]):
        return
    hosts = {host_of(source.url) for source in sources.values() if source.url}
    given = "\n".join([asked, *(source.text for source in sources.values())])
    quoted = {page_of(link.url) for link in links_in(given, {})}
    for link in strange:
        if page_of(link.url) not in quoted and not is_only_an_address(link, prose, hosts):
            # After a link's definition, a mark in parentheses alone would be its title, and never show.
            yield _Mark(
                link.end,
                link.end,
                f" {mark}",
                _unverified(f"The link {one_line(link.url)}", answer, link.end),
            )


def _unverified(name: str, answer: str, at: int) -> Finding:
    # From the start of a word, since the end of a secret alone would not be redacted.
    before = re.sub(r"^[!-~]*" * (at > 120), "", answer[max(0, at - 120) : at])
    around = one_line(before.rpartition("\n")[2])
    return Finding("unverified_citation", f"{name} leads to no retrieved source.", evidence=(around,))


def _unsupported_figures(
    answer: str,
    prose: str,
    citations: list[tuple[int, int]],
    sources: Mapping[int, Source],
    asked: str,
    today: str,
    language: Language,
) -> Iterator[_Mark]:
    letters = list(prose)
    for code in _FIGURE_AS_CODE.finditer(answer):
        if prose[max(0, code.start() - 3) : code.end() + 3].strip():
            letters[code.start() : code.end()] = code[0]
    mark = f" {label('mark_figure').text(language)}"
    for each in unsupported(claims_in("".join(letters), citations), sources, asked, today):
        claim, quantity = each.claim, each.quantity
        rest = _REST_OF_WORD.match(claim.text, quantity.end, quantity.end + 200)
        at = claim.start + (rest.end() if rest else quantity.end)
        where = f"source {', '.join(map(str, claim.ids))}" if claim.ids else "any source"
        figure = one_line(re.sub("[*`)]", "", claim.text[quantity.start : quantity.end]), 40)
        shown = one_line(answer[claim.start : claim.start + min(len(claim.text), 1000)])
        yield _Mark(
            at,
            at,
            mark,
            Finding("unsupported_figure", f"The figure {figure} is not in {where}.", evidence=(shown,)),
        )
