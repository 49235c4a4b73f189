"""Parses one section into the tokens that are drawn, and finds its citations with the claim of each."""

import re
from collections.abc import Iterator
from itertools import count

from markdown_it.token import Token

from research.answers.citing import CITATION, MARK, citations_in, cited_numbers
from research.answers.supporting import claim_around
from research.text.display import printable
from tui.rendering.blocks import CITATION_LINK, Citation
from tui.rendering.markdown_dialect import Dialect

WARNING_LINK = "warning:"
_PARSER = Dialect()
_LEADS = {"[ ]": "☐", "[x]": "☑", "[X]": "☑"} | {
    f"[!{kind.upper()}]": f"{kind}:" for kind in ("Note", "Tip", "Important", "Warning", "Caution")
}
_LEAD = re.compile(rf"^(?:{'|'.join(map(re.escape, _LEADS))})(?!\S)")


def parse(markdown: str, references: dict[str, str], sources: int) -> list[Token]:
    """The numbers from 1 to `sources` can be cited, even where the text defines one of them as a link."""
    ids = range(1, sources + 1)
    known = {name: {"href": href, "title": ""} for name, href in references.items()}
    for number in filter(lambda number: str(number) in known, ids):
        del known[str(number)]
    tokens, counter = _PARSER.parse(markdown, {"references": known}), count()
    for token in tokens:
        if children := token.children:
            children[0].content = _LEAD.sub(lambda lead: _LEADS[lead[0]], children[0].content)
            token.children = list(_inline(children, ids, counter))
    return tokens


def citations(tokens: list[Token]) -> Iterator[Citation]:
    inside: list[str] = []
    previous = ""
    for index, token in enumerate(tokens):
        if token.nesting:
            inside.append(token.tag) if token.nesting > 0 else inside.pop()
        text = ""
        for child in token.children or ():
            if number := child.meta.get("number"):
                whole = _plain(token)
                if "tr" in inside:
                    claim = " ".join([*_uncited_cells(tokens, index), claim_around(whole, len(text))])
                elif "li" in inside and not text:
                    claim = ""
                elif "blockquote" in inside:
                    claim = next(filter(str.strip, CITATION.sub("\0", text).split("\0")[::-1]), previous)
                else:
                    claim = claim_around(whole, len(text)) or previous
                yield Citation(str(child.attrs["href"]), number, claim)
            text += _plain(child)
        previous = text or previous


def _uncited_cells(tokens: list[Token], index: int) -> list[str]:
    """Those in the same row. A cell with a citation of its own is another claim."""
    start = next(at for at in range(index, -1, -1) if tokens[at].type == "tr_open")
    end = next(at for at in range(index, len(tokens)) if tokens[at].type == "tr_close")
    return [text for cell in tokens[start:end] if (text := _plain(cell)) and not CITATION.search(text)]


def _plain(token: Token) -> str:
    if token.children:
        return "".join(map(_plain, token.children))
    return "\n" if token.type == "hardbreak" else token.content


def _inline(tokens: list[Token], ids: range, counter: Iterator[int]) -> Iterator[Token]:
    in_link = False
    for token in tokens:
        in_link = token.type == "link_open" or (in_link and token.type != "link_close")
        if token.type == "softbreak":
            yield Token("hardbreak", "br", 0)
        elif token.type == "image":
            label = f"[image: {token.content}]" if token.content else "[image]"
            yield from [_text(label)] if in_link else _link(label, str(token.attrs["src"]))
        elif token.type not in ("text", "text_special"):
            yield token
        elif in_link:
            yield _text(token.content)
        else:
            yield from _with_citations(token.content, ids, counter)


def _with_citations(text: str, ids: range, counter: Iterator[int]) -> Iterator[Token]:
    at = 0
    for match in sorted([*citations_in(text, ids), *MARK.finditer(text)], key=lambda match: match.start()):
        if match.re is MARK:
            yield from (_text(text[at : match.start()]), *_link(match[0], WARNING_LINK))
            at = match.end()
        elif any(number in ids for number in cited_numbers(match[1])):
            yield _text(text[at : match.start()])
            for number in cited_numbers(match[1]):
                link = _link(f"[{number}]", f"{CITATION_LINK}{next(counter)}", number=number)
                yield from link if number in ids else [_text(f"[{number}]")]
            at = match.end()
    yield _text(text[at:])


def _link(text: str, target: str, **meta: int) -> list[Token]:
    return [
        Token("link_open", "a", 1, {"href": target}, meta=meta),
        _text(text),
        Token("link_close", "a", -1),
    ]


def _text(content: str) -> Token:
    return Token("text", "", 0, content=printable(content))
