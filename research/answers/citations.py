"""Checks that an answer's citations and links lead to retrieved sources, and that its figures occur there.

It does not check that a claim is true.
"""

import re
import string
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from research.answers.citation_styles import in_our_style
from research.answers.citing import MARK, citations_in, cited_numbers
from research.answers.claims import claims_in
from research.answers.figures import unsupported
from research.answers.links import is_only_an_address, links_in, without_links
from research.run.events import Finding, FindingKind
from research.run.records import Source
from research.text.display import one_line
from research.text.labels import Language, label
from research.text.markdown import without_code
from research.text.urls import host_of, page_of

# A mark goes after the word and its emphasis. Inside a secret, it would keep that from being redacted.
_REST_OF_WORD = re.compile(r"(?:[!#-'+/-9=@-Z^_a-z~-]|[.:](?=\w))*[%*`]*", re.A)
_FIGURE_AS_CODE = re.compile(r"(?<!`)`\d[\d,.]{0,20}(?: ?[A-Za-z]{1,7})?`(?!`)")
_MOST_FINDINGS_OF_A_KIND = 50
_EVIDENCE_CHARACTERS = 120


@dataclass(frozen=True)
class Checked:
    text: str
    """The answer citing in our style, with whatever failed marked in place."""
    cited: tuple[int, ...]
    findings: tuple[Finding, ...]
    unverified: int
    """How many different citations and links did not resolve. Only the first fifty get a finding."""
    unsupported: int
    """How many figures their sources do not hold."""


@dataclass(frozen=True)
class _Failure:
    """A citation, link or figure that failed its check. To mark it, `text` replaces this span."""

    start: int
    end: int
    text: str
    finding: Finding


def check_citations(
    answer: str, sources: Mapping[int, Source], asked: str = "", today: str = "", language: Language = "en"
) -> Checked:
    """`asked` is all that the asker wrote. Its figures and addresses need no source."""
    answer = answer.replace("\r\n", "\n").replace("\r", "\n")
    # A model that rewords an earlier answer copies its marks too.
    answer = in_our_style(re.sub(f" {MARK.pattern}", "", answer), sources)
    prose = without_code(answer)
    unresolved = list(_unverified_links(answer, prose, sources, asked, language))
    prose = without_links(prose)
    citations: list[tuple[int, int]] = []
    for match in citations_in(prose, sources):
        numbers = cited_numbers(match[1])
        found = [number for number in numbers if number in sources]
        citations += sorted((match.start(), number) for number in found)
        if missing := ", ".join([str(number) for number in numbers if number not in sources][:5]):
            marked = "".join(f"[{number}]" for number in found)
            marked += f"[{missing} {label('mark_citation').text(language)}]"
            finding = _unverified(f"The citation [{missing}]", answer, match.start())
            unresolved.append(_Failure(match.start(), match.end(), marked, finding))
    figures = list(_unsupported_figures(answer, prose, citations, sources, asked, today, language))

    # A citation or link that is repeated is marked each time, and reported once.
    unverified: dict[str, Finding] = {}
    for failure in unresolved:
        unverified.setdefault(failure.finding.detail, failure.finding)
    doubted = list(dict.fromkeys(failure.finding for failure in figures))
    return Checked(
        text=_with_marks(answer, [*unresolved, *figures]),
        cited=tuple(sorted({number for _, number in citations})),
        findings=(*list(unverified.values())[:_MOST_FINDINGS_OF_A_KIND], *doubted[:_MOST_FINDINGS_OF_A_KIND]),
        unverified=len(unverified),
        unsupported=len(doubted),
    )


def _with_marks(answer: str, failures: Iterable[_Failure]) -> str:
    pieces: list[str] = []
    done = 0
    for failure in sorted(failures, key=lambda failure: failure.start):
        # Two figures in one word would put their marks in the same place, and one mark is enough.
        is_marked_already = pieces and failure.start == failure.end <= done
        if not is_marked_already:
            pieces += [answer[done : failure.start], failure.text]
            done = failure.end
    return "".join(pieces) + answer[done:]


def _unverified_links(
    answer: str, prose: str, sources: Mapping[int, Source], asked: str, language: Language
) -> Iterator[_Failure]:
    """The links that lead to no source, and that neither the asker nor a source's text gave."""
    unknown = [link for link in links_in(prose, sources) if link.source is None]
    if not unknown:
        return
    hosts = {host_of(source.url) for source in sources.values() if source.url}
    given = "\n".join([asked, *(source.text for source in sources.values())])
    quoted = {page_of(link.url) for link in links_in(given, {})}
    for link in unknown:
        if page_of(link.url) not in quoted and not is_only_an_address(link, prose, hosts):
            # After a link's definition, a mark in parentheses alone would be its title, and never show.
            mark = f" {label('mark_link').text(language)}"
            finding = _unverified(f"The link {one_line(link.url)}", answer, link.end)
            yield _Failure(link.end, link.end, mark, finding)


def _unverified(name: str, answer: str, at: int) -> Finding:
    before = answer[max(0, at - _EVIDENCE_CHARACTERS) : at]
    if at > _EVIDENCE_CHARACTERS:
        # The first word may have been cut, and the end of a secret alone would not be redacted.
        before = before.lstrip(string.ascii_letters + string.digits + string.punctuation)
    around = one_line(before.rpartition("\n")[2])
    return Finding(
        FindingKind.UNVERIFIED_CITATION, f"{name} leads to no retrieved source.", evidence=(around,)
    )


def _unsupported_figures(
    answer: str,
    prose: str,
    citations: list[tuple[int, int]],
    sources: Mapping[int, Source],
    asked: str,
    today: str,
    language: Language,
) -> Iterator[_Failure]:
    if not sources:
        return
    # Inline code that holds only a figure is a claim like any other, so it is put back into the prose.
    letters = list(prose)
    for code in _FIGURE_AS_CODE.finditer(answer):
        if prose[max(0, code.start() - 3) : code.end() + 3].strip():
            letters[code.start() : code.end()] = code[0]
    mark = f" {label('mark_figure').text(language)}"
    for each in unsupported(claims_in("".join(letters), citations), sources, asked, today):
        claim = each.claim
        quantity = each.quantity
        rest = _REST_OF_WORD.match(claim.text, quantity.end, quantity.end + 200)
        at = claim.start + (rest.end() if rest else quantity.end)
        where = f"source {', '.join(map(str, claim.source_ids))}" if claim.source_ids else "any source"
        figure = one_line(re.sub("[*`)]", "", claim.text[quantity.start : quantity.end]), 40)
        shown = one_line(answer[claim.start : claim.start + min(len(claim.text), 1000)])
        finding = Finding(
            FindingKind.UNSUPPORTED_FIGURE, f"The figure {figure} is not in {where}.", evidence=(shown,)
        )
        yield _Failure(at, at, mark, finding)
