"""Turns the styles in which models cite into ours, which is `[1]`."""

import re
from collections.abc import Callable, Mapping

from research.answers.citing import citations_in, cited_numbers
from research.answers.links import LINK, links_in
from research.run.records import Source
from research.text.markdown import without_code

_WORD = (
    r"(?:sources?(?:[ _]ids?)?|src|refs?|references?|doc(?:ument)?s?|cit(?:e|ation)s?|passages?"
    r"|出典|ソース|参照|参考|資料|情報源|引用)"
)
_LABEL = rf"(?:{_WORD}[ _:：#.=-]{{0,3}})"
_NUMBER = r"\[?\d{1,3}\]?"
_MORE = rf"(?:[ ]?(?:[,、，;&–-]|,?[ ]and|と)[ ]?(?:{_LABEL}|S)?{_NUMBER}){{0,20}}"
_LOCATOR = r"(?:(?:[:：]|[ ][–—-]|,(?=[ ](?:p\.|page|section|§|[\"“])))[ ](?!\d)[^\[\]()\n]{1,100})"
_PREFIX = rf"(?:{_LABEL}|id[ ]?[:=]?[ ]?|[S\#^])"
# Directly after a name, only a page tells a citation from a slice or an index.
_NOT_AN_INDEX = r"(?:(?<![A-Za-z\d_])|(?=\[\d+,[ ]p(?:\.|age)[ ]))"
# A link's address has no space in it, unless a title follows.
_NOT_A_LINK = r"(?!\((?![^\s()]+[ ][^\"')]))"
_NUMBERED = re.compile(
    rf"""
      [(（](?:see\ (?:also\ )?)?{_LABEL}(?P<a>{_NUMBER}{_MORE}){_LOCATOR}?[)）]
    | (?<![\\\]])[\[【［]{_PREFIX}(?P<b>\d{{1,3}}{_MORE})\^?[\]】］]{_NOT_A_LINK}(?!:\ )
    | (?<!\\){_NOT_AN_INDEX}\[{_LABEL}?(?P<k>\d{{1,3}}){_LOCATOR}\]{_NOT_A_LINK}(?!:\ )
    | (?<=\])\[{_PREFIX}(?P<c>\d{{1,3}})\^?\]{_NOT_A_LINK}
    | [【\[](?:\d+:)?(?P<d>\d{{1,3}})†[^】\]\n]{{0,100}}[】\]]
    | \[\[(?P<e>\d{{1,3}})\]\]{_NOT_A_LINK}
    | [【［](?P<f>\d{{1,3}}{_MORE})[】］]
    | (?<!\d)(?<!\b[a-z])<sup>(?P<g>{_NUMBER}(?:\[\d{{1,3}}\]|{_MORE}){{0,3}})</sup>
    | <(?:cite|citation|source|ref)>(?:{_LABEL})?(?P<h>{_NUMBER}{_MORE})</\w+>
    | <(?:cite|citation|source|ref)\ \w+=["']?(?P<i>\d{{1,3}}(?:,\ ?\d{{1,3}}){{0,20}})[^<>\n]{{0,40}}?
      (?:/>|>(?P<quoted>[^<]{{0,1000}})</\w+>|>)
    | (?<![\d⁰-⁹¹²³])(?<!\b[a-z])(?<!\b[kcm]m)(?<!\bft)(?P<j>[¹²³⁴-⁹][⁰¹²³⁴-⁹]?)(?![⁰-⁹¹²³])
    | \[(?P<m>\d{{1,2}}\][–-]\[\d{{1,2}})\]
    | \[cite_start\]
    """,
    re.I | re.X,
)
_NAMED = re.compile(
    r"(?i:\b(?:(?<=to )|(?<=per )|(?<=in )|(?<=see )|(?<=from )|(?-i:(?=S)))sources? #?|(?:出典|ソース) ?)"
    r"(?P<a>\d{1,2}(?:(?:, | and |, and |と|、)\d{1,2}(?![\d,] ?\d))*)(?![\d.:/]\d|\d)"
)
# Only for an answer that cites in no other way, since these are as often something else.
_LAST_RESORT = re.compile(
    r"\\\[(?P<a>\d{1,2})\\\]|[(（](?P<b>\d{1,2}(?:, ?\d{1,2}){0,5})[)）](?=[.。]|$)", re.M
)
_NUMBER_LINK = re.compile(rf"\[[\[^]?(?:{_LABEL}?\d{{1,3}}|{_WORD}|link)\]?$", re.I)
_CITED_NEXT = re.compile(r"[)）.。 ]{0,3}(?:\[\d+\])+")
_LIST_TITLE = re.compile(rf"[#*_ ]*(?:{_WORD}|参考(?:資料|文献|リンク))[*_ :：]*|[-*_]{{3,}}", re.I)
_DEFINITION = re.compile(r"(?:[-*] )?\**(?:\[\^?([\w-]{1,40})\]\**(:)?(?!\()|(\d{1,3})\. |(?=\[|http|<http))")
_ONE_LINE_LIST = re.compile(rf"\n\n[*_]*{_WORD}[*_]*[:：][*_ ]*\[\d+\] \w[^\n/]*\Z", re.I)
_ROW = re.compile(r"^ *\|.*`.*", re.M)
_BAR_IN_CODE = re.compile(r"`[^`\s](?:[^`\n]{0,200}[^`\s])?`")
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")


def in_our_style(answer: str, sources: Mapping[int, Source]) -> str:
    answer = _ROW.sub(lambda row: _BAR_IN_CODE.sub(_escaped_bars, row[0]), answer)
    answer = _without_own_list(answer, sources)
    answer = _rewritten(answer, _NUMBERED, _bracketed)
    answer = _rewritten(
        answer,
        _NAMED,
        lambda match: match[0][: match.start("a") - match.start()].rstrip("#") + _bracketed(match),
    )
    answer = _with_links_cited(answer, sources)
    if not any(citations_in(without_code(answer), sources)):
        answer = _rewritten(answer, _LAST_RESORT, _bracketed)
    return answer


def _escaped_bars(code: re.Match[str]) -> str:
    """A bare one ends its cell, and what follows it is lost from view with its citation and its marks."""
    return re.sub(r"(?<!\\)\|", r"\\|", code[0])


def _rewritten(answer: str, pattern: re.Pattern[str], rewrite: Callable[[re.Match[str]], str]) -> str:
    if not pattern.search(answer):
        return answer
    prose = LINK.sub(lambda link: link[0][:2].ljust(len(link[0])), without_code(answer))
    return pattern.sub(lambda match: match[0] if prose[match.start()] == " " else rewrite(match), answer)


def _bracketed(match: re.Match[str]) -> str:
    groups = match.groupdict()
    quoted = groups.pop("quoted", None)
    said = next(filter(None, groups.values()), "").translate(_SUPERSCRIPTS)
    parts = re.findall(r"\d+(?: ?[–-] ?\d+)?", re.sub(r"\]([–-])\[", r"\1", said))
    space = (
        " "
        if quoted or re.match(r"\w", match.string[max(0, match.start() - 1) : match.start()], re.A)
        else ""
    )
    cited = "".join(f"[{number}]" for part in parts for number in cited_numbers(part))
    return cited and f"{quoted or ''}{space}{cited}"


def _with_links_cited(answer: str, sources: Mapping[int, Source]) -> str:
    """A link to a source is followed by its number. One that shows only a number gives way to it."""
    prose, pieces, done = without_code(answer), [], 0
    for link in links_in(prose, sources):
        cited = _CITED_NEXT.match(prose, link.end)
        if (
            link.source is None
            or prose.startswith("](", link.end)
            or (cited and f"[{link.source}]" in cited[0])
        ):
            continue
        label = (
            _NUMBER_LINK.search(prose, max(done, link.start - 30), link.start)
            if prose[link.start] == "]"
            else None
        )
        pieces += [
            answer[done : label.start()] if label else answer[done : link.end] + " ",
            f"[{link.source}]",
        ]
        done = link.end
    return "".join(pieces) + answer[done:]


def _without_own_list(answer: str, sources: Mapping[int, Source]) -> str:
    """Our list replaces the model's, whose numbers may be its own. A line that leads nowhere stays."""
    if (listing := _ONE_LINE_LIST.search(answer.rstrip())) and "[" in answer[: listing.start()]:
        entries = re.findall(r"\[\d+\][^\[]*", listing[0])
        answer = "\n".join([answer[: listing.start()], "", "Sources", *entries])
    lines, blanked = answer.rstrip().split("\n"), without_code(answer).split("\n")
    start = len(lines)
    while start and (not lines[start - 1].strip() or _DEFINITION.match(blanked[start - 1].strip())):
        start -= 1
    titled = bool(
        start and _LIST_TITLE.fullmatch(lines[start - 1].strip()) and lines[start - 1].strip("-*_ ")
    )
    body, kept, numbers, listed = "\n".join(lines[: start - titled]).rstrip(), [], {}, []
    for line in lines[start:]:
        entry, links = _DEFINITION.match(line.strip()), list(links_in(line, sources))
        label = entry and (entry[1] or entry[3])
        named = (each.id for each in sources.values() if each.title and line.endswith(f" {each.title}"))
        own = int(label) if label and label.isdecimal() and int(label) in sources else next(named, None)
        number = links[0].source if links and all(link.source for link in links) else None if links else own
        if entry and number and (titled or entry[2] or (entry[1] and links)):
            numbers[label or ""] = number
            listed.append(number)
        else:
            kept.append(line)
    if not (listed and body):
        return answer

    def cite(match: re.Match[str]) -> str:
        labels = [label.strip() for label in match["labels"].split(",")]
        if not any(label in numbers for label in labels):
            return match[0]
        return (f"{match['text']} " if match["text"] else "") + "".join(
            f"[{numbers.get(each, each)}]" for each in labels
        )

    use = re.compile(r"(?:\[(?P<text>[^\[\]\n\d^][^\[\]\n]{3,200})\])?\[\^?(?P<labels>[\w, -]{1,40})\](?!\()")
    body = _rewritten(body, use, cite)
    rest = "\n".join(kept).strip()
    if rest:
        return "\n\n".join([body, *lines[start - titled : start], rest])
    cited = {
        n
        for match in citations_in(without_code(in_our_style(body, sources)), sources)
        for n in cited_numbers(match[1])
    }
    unused = "".join(f"[{number}]" for number in dict.fromkeys(listed) if number not in cited)
    return re.sub(r"\n\n[-*_]{3,}$", "", body) + (f"\n\n{unused}" if not cited else "")
