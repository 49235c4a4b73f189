"""The `rss` tool of team files.

It takes the reading calls of the tool of that name in strands_tools, for which prompts were written. That one
opens any address or local file, with no limit of time or size. This one reads the configured feeds alone.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from research.sources.feeds.fetching import Feed
from research.sources.feeds.tool import search_tool
from research.sources.passages import RSS_TOOL, Found, SourceTool
from research.text.display import one_line

_USUAL_ENTRIES = 10
_READS = ("fetch", "search", "read", "update")
_SCHEMA = {
    "type": "object",
    "properties": {
        "action": {
            "type": "string",
            "enum": ["fetch", "search", "list"],
            "description": "fetch gives the latest entries, search those that match, and list the feeds.",
        },
        "url": {"type": "string", "description": "One of the configured feeds. Leave it out for them all."},
        "query": {"type": "string", "description": "A few keywords in the feed's language."},
        "max_entries": {"type": "integer", "description": f"{_USUAL_ENTRIES} by default."},
    },
    "required": ["action"],
}


def rss_tool(feeds: Sequence[Feed]) -> SourceTool:
    about = f"Read or search the configured news feeds. It can read nothing else. {_listed(feeds)}"
    return SourceTool(RSS_TOOL, about, _SCHEMA, partial(_rss, feeds), is_local=True)


async def _rss(feeds: Sequence[Feed], arguments: dict[str, Any]) -> Found:
    action = arguments.get("action") or "fetch"
    if action == "list":
        return Found(remark=_listed(feeds))
    if action not in _READS:
        return Found(
            remark=f"There is no action {one_line(str(action))!r}. Use fetch, search or list.", failed=True
        )
    named = str(arguments.get("url") or arguments.get("feed_id") or "").strip()
    chosen = [feed for feed in feeds if not named or feed.is_called(named)]
    if named and not chosen:
        step = "The user can add one with --feed, or to feeds in the team file. --offline turns them all off."
        return Found(
            remark=f"That is not a configured feed, so it was not read. {_listed(feeds)} {step}", failed=True
        )
    wanted = {"query": arguments.get("query"), "limit": arguments.get("max_entries") or _USUAL_ENTRIES}
    return await search_tool(chosen).call(wanted)


def _listed(feeds: Sequence[Feed]) -> str:
    return f"The feeds are {', '.join(feed.name for feed in feeds)}." if feeds else "No feed is in use."
