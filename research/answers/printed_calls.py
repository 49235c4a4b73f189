"""Finds a tool call that a model printed in its answer, in place of making it."""

import re
from string import ascii_letters, digits

from research.run.events import HANDOFF_TOOL
from research.run.state import RunState
from research.text.markdown import without_code
from research.text.word_lists import word_lists

_CALL_OPENING_CHARACTERS = 420


def before_printed_call(written: str, state: RunState, asked: str, has_sources: bool) -> str | None:
    """The lines before the call, without a fence that opens it. None if no call was printed."""
    call = _printed_call(written, state, asked, has_sources)
    if call is None:
        return None
    before = written[: written.rfind("\n", 0, call) + 1].rstrip()
    rest, fence, language = before.rpartition("```")
    return rest.rstrip() if fence and not language.strip(f"{ascii_letters}{digits}_") else before


def _printed_call(written: str, state: RunState, asked: str, has_sources: bool) -> int | None:
    """Where the model began to print a tool call in place of making one, if it did.

    An answer may show a call as an example, so tools and markup that the question names do not count, nor
    does markup in code. A team with no sources may have been asked to write nothing but a call.
    """
    if has_sources and _is_only_a_call(written):
        return 0
    starts = [_call_of_our_tool(written, state, asked)]
    if _first_call_markup(asked) is None:
        starts.append(_first_call_markup(without_code(written)))
    return min((start for start in starts if start is not None), default=None)


def _call_of_our_tool(written: str, state: RunState, asked: str) -> int | None:
    tools = {HANDOFF_TOOL, *(call.started.tool for call in state.tool_calls)}
    # A name with no underscore, such as "editor", is an ordinary word too.
    tools.update(tool for member in state.shape.agents for tool in member.tools if "_" in tool)
    names = "|".join(re.escape(tool) for tool in tools if tool not in asked)
    if not names:
        return None
    # The title of a call's whole result looks like a call, and the answer may quote it, partly as code.
    for credit in {source.tool for source in state.sources.values() if source.tool}:
        server, _, tool = credit.rpartition(" ")
        for quoted in (credit, f"{server} `{tool}"):
            written = written.replace(quoted, " " * len(quoted))
    call = re.search(
        rf"""(?:(?:\{{\s*"\w+)?": ?"|name=["']|Action: ?)(?:{names})\b|\b(?:{names})\s?[({{]""", written
    )
    return call.start() if call else None


def _first_call_markup(text: str) -> int | None:
    # İ is the one letter that grows in lower case, which would move the offsets after it.
    text = text.replace("İ", "I").lower()
    return min(
        (text.index(markup) for markup in word_lists(__file__)["call_markup"] if markup in text), default=None
    )


def _is_only_a_call(written: str) -> bool:
    """Whether the whole text, fenced or not, looks like JSON that names a tool and gives its arguments."""
    text = written.strip()
    if text.startswith(("```tool_code", "```tool_call")):
        return True
    if text.startswith("```"):
        text = text.removeprefix("```").lstrip(ascii_letters + digits)
    text = text.removesuffix("```").strip()
    if not (text.startswith(("[", "{")) and text.endswith(("]", "}"))):
        return False
    opening = "".join(text[:_CALL_OPENING_CHARACTERS].split())
    lists = word_lists(__file__)
    return all(any(f'"{key}":' in opening for key in lists[keys]) for keys in ("tool_keys", "argument_keys"))
