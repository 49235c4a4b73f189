"""Markdown as models mean it, as rules for markdown-it. HTML is never parsed: most tags are placeholders."""

import re

from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.common.normalize_url import validateLink
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.rules_inline.state_inline import Delimiter

from research.text.urls import url_limit

_BREAK = re.compile(r"<br ?/?>[ \t]*\n?", re.I)
_SCAFFOLD = re.compile(r"(?:</?(?:details|ul|ol)(?: open)?>|</li>)\s*")
_LONGEST_LIST_ITEM = 2000


class Dialect(MarkdownIt):
    def __init__(self) -> None:
        super().__init__("commonmark", {"html": False, "linkify": True})
        # Without text_join, an escaped bracket stays apart from the text, and so is not taken for a citation.
        # Without lheading, the dashes above a signature do not make a heading of "Regards".
        self.enable(["table", "strikethrough"]).disable(["text_join", "lheading"])
        self.block.ruler.at("table", _table, {"alt": ["paragraph", "reference"]})
        self.block.ruler.push("after_table", _after_table, {"alt": ["blockquote"]})
        self.inline.ruler.at("autolink", _autolink)
        self.inline.ruler.after("text", "address", _address)
        self.inline.ruler.push("layout_tag", _layout_tag)
        self.inline.ruler.at("emphasis", _tokenize_emphasis)
        self.inline.ruler2.at("emphasis", _style_pairs)

    def validateLink(self, url: str) -> bool:
        """`handlers[name](event)` and `[Name]: Taro` are text."""
        return validateLink(url) and any(sign in url for sign in ":/#.")


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A table also ends a list item that it follows with no blank line."""
    indent = state.blkIndent
    state.blkIndent = min(indent, max(state.sCount[start], 0)) if silent else indent
    found = rules_block.table(state, start, end, silent)
    state.blkIndent = indent
    return found


def _after_table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A line with no bar in it is not one more row."""
    return (
        silent
        and state.parentType == "table"
        and "|" not in state.src[state.bMarks[start] : state.eMarks[start]]
    )


def _autolink(state: StateInline, silent: bool) -> bool:
    """`<arn:aws:iam::id:role>` keeps its brackets."""
    is_web = state.src[state.pos : state.pos + 9].lower().startswith(("<http://", "<https://"))
    return is_web and rules_inline.autolink(state, silent)


def _address(state: StateInline, silent: bool) -> bool:
    """A bare address ends where Japanese or a citation follows it with no space."""
    whole = state.src
    if not whole.startswith("://", state.pos):
        return False
    state.src = whole[: url_limit(whole, state.pos)]
    found = rules_inline.linkify(state, silent)
    state.src = whole
    return found


def _opens_a_list_item(state: StateInline) -> bool:
    """An `<li>` that is not closed on its line is being written about, and stays text."""
    if not state.src.startswith("<li>", state.pos):
        return False
    ahead = state.src[state.pos : min(state.pos + _LONGEST_LIST_ITEM, state.posMax)]
    return "</li>" in ahead.partition("\n")[0]


def _layout_tag(state: StateInline, silent: bool) -> bool:
    """The tags with which models break lines, mostly in table cells, and fold text away."""
    source, at = state.src, state.pos
    if silent or source[at] != "<":
        return False
    if tag := _BREAK.match(source, at, state.posMax):
        state.push("hardbreak", "br", 0)
    elif _opens_a_list_item(state):
        if state.pending or state.tokens:
            state.push("hardbreak", "br", 0)
        state.pending += "• "
        state.pos += len("<li>")
        return True
    else:
        tag = _SCAFFOLD.match(source, at, state.posMax)
        among_words = tag and "/" not in tag[0] and source[:at].rpartition("\n")[2] and "</li>" not in source
        if not tag or among_words:
            return False
    state.pos = tag.end()
    return True


# Emphasis is ours, as CommonMark's misses it beside Japanese or punctuation, and sees it in `4*5*6`.
_STYLES = {
    **dict.fromkeys(("**", "__", "b", "strong", "summary"), "strong"),
    **dict.fromkeys(("*", "_", "i", "em", "u"), "em"),
    **dict.fromkeys(("code", "kbd"), "code"),
    **dict.fromkeys(("sub", "sup"), ""),
}
# Each has a marker of its own, so that the star of `s3:Get*` cannot close half of a `**`.
_MARKERS = {name: -number for number, name in enumerate(_STYLES, 1)}
_TAGS = {_MARKERS[name]: style for name, style in _STYLES.items()}
_SIGN = re.compile(rf"(__[A-Za-z]\w*__)|\*+|_+|</?({'|'.join(filter(str.isalpha, _STYLES))})>", re.A)
_OPENS_ONE = re.compile(r"""[^A-Za-z0-9/:.=)\]-]\*(?:[^\s!-/:-@\\\]-_{-~]|(?<!["'`(]\*)["'(])""")


def _tokenize_emphasis(state: StateInline, silent: bool) -> bool:
    """Each star, underscore or tag stays text, unless markdown-it finds the one that closes it."""
    if silent or not (sign := _SIGN.match(state.src, state.pos, state.posMax)):
        return False
    run, name, tag = sign[0], sign[1], sign[2]
    before, after = state.src[sign.start() - 1 : sign.start()] or " ", state.src[sign.end() :][:1] or " "
    if tag:
        _push(state, run, tag, "/" not in run, "/" in run)
    elif name or len(run) > 3:
        state.pending += run
    elif run[0] == "_":
        scanned = state.scanDelims(state.pos, False)
        for part in _parts(run, scanned.can_open):
            _push(state, part, part, scanned.can_open, scanned.can_close)
    else:
        for part in _parts(run, not before.strip() or (not before.isascii() and after.isalnum())):
            _push(state, part, part, *_stars(before, part, after))
    state.pos = sign.end()
    return True


def _parts(run: str, opening: bool) -> list[str]:
    return [run] if len(run) < 3 else [run[:2], run[0]] if opening else [run[0], run[:2]]


def _stars(before: str, stars: str, after: str) -> tuple[bool, bool]:
    """Whether they can open, and whether they can close. Products, powers and wildcards cannot open."""
    closes = not before.isspace() and not (before in "([" and after.isalnum())
    if stars == "**":
        is_in_a_term = before == "/" or (before.isascii() and before.isalnum())
        return not after.isspace() and not is_in_a_term, closes
    return bool(_OPENS_ONE.match(f"{before}*{after}")), closes and before != "/" and not after.isdigit()


def _push(state: StateInline, text: str, name: str, opens: bool, closes: bool) -> None:
    state.push("text", "", 0).content = text
    state.delimiters.append(Delimiter(_MARKERS[name], 0, len(state.tokens) - 1, -1, opens, closes))


def _style_pairs(state: StateInline) -> None:
    for delimiters in (state.delimiters, *(meta["delimiters"] for meta in state.tokens_meta if meta)):
        for opener in (each for each in delimiters if each.marker in _TAGS and each.end >= 0):
            first, last = state.tokens[opener.token], state.tokens[delimiters[opener.end].token]
            first.content = last.content = ""
            if tag := _TAGS[opener.marker]:
                first.type, first.tag, first.nesting = f"{tag}_open", tag, 1
                last.type, last.tag, last.nesting = f"{tag}_close", tag, -1
