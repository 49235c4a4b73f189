"""The two tools that search feeds, `search_feeds` and `rss`. Neither reads a feed that is not configured."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from typing import Any

from research.sources.feeds.fetching import Feed, FeedEntry, coverage
from research.sources.feeds.ranking import MatchKind, rank
from research.sources.passages import RSS_TOOL, Found, Health, Passage, SourceTool
from research.text.display import counted, one_line

_USUAL_RESULTS = 5
_MOST_RESULTS = 25
_DESCRIPTION = (
    "Search recent announcements in the configured news feeds. A feed holds only its latest items, often "
    "two or three weeks' worth, and the result says which dates it covers."
)
_SCHEMA = {
    "type": "object",
    "properties": {
        "query": {
            "type": "string",
            "description": "A few keywords in the feed's language, such as a service and a feature. "
            "Empty for the latest items.",
        },
        "since": {"type": "string", "description": "Only items from this day on, as YYYY-MM-DD."},
        "until": {"type": "string", "description": "Only items up to and including this day, as YYYY-MM-DD."},
        "limit": {
            "type": "integer",
            "description": f"How many items to return: {_USUAL_RESULTS} by default, {_MOST_RESULTS} at most.",
        },
    },
    "required": ["query"],
}
_NO_FEEDS = "No feed is configured, so announcements were not searched. That does not mean there are none."
_NOT_ALL = "A feed holds only its latest items: not in the feed does not mean not announced."
_USUAL_ENTRIES = 10
_READS = ("fetch", "search", "read", "update")
_RSS_SCHEMA = {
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


@dataclass(frozen=True)
class _FeedQuery:
    query: str
    since: date | None
    until: date | None
    limit: int

    def admits(self, entry: FeedEntry) -> bool:
        if entry.published is None:
            return not (self.since or self.until)
        return (self.since or date.min) <= entry.published <= (self.until or date.max)


def search_tool(feeds: Sequence[Feed]) -> SourceTool:
    return SourceTool("search_feeds", _DESCRIPTION, _SCHEMA, partial(_search_feeds, feeds), is_local=True)


async def _search_feeds(feeds: Sequence[Feed], arguments: dict[str, Any]) -> Found:
    if not feeds:
        return Found(remark=_NO_FEEDS)
    try:
        search = _read_arguments(arguments)
    except ValueError as error:
        return Found(remark=str(error), failed=True)
    items: list[FeedEntry] = []
    outages = []
    remarks = []
    for feed, read in zip(feeds, await asyncio.gather(*(feed.read() for feed in feeds)), strict=True):
        if isinstance(read, Health):
            outages.append(read)
            remarks.append(f"{feed.name} could not be read, so what it announces is unknown. {read.detail}")
        else:
            items += read
            remarks.append(f"{feed.name} holds {coverage(read)}.")
    if len(outages) == len(feeds):
        return Found(outages=tuple(outages), remark="\n".join(remarks), failed=True)
    items.sort(key=lambda item: item.published or date.min, reverse=True)
    ranked, match = await asyncio.to_thread(rank, search.query, items)
    passages = _passages([entry for entry in ranked if search.admits(entry)])
    summary = _summary(len(passages), search, match)
    if outside := sum(not search.admits(entry) for entry in ranked):
        summary += f" The date filter left out {counted(outside, 'item')}."
    return Found(tuple(passages[: search.limit]), tuple(outages), "\n".join([summary, *remarks, _NOT_ALL]))


def _passages(entries: list[FeedEntry]) -> list[Passage]:
    """Each announcement once, although two feeds may carry it."""
    passages: dict[object, Passage] = {}
    for entry in entries:
        title = entry.title if entry.url else f"search_feeds: {entry.title}"
        published = entry.published.isoformat() if entry.published else None
        passage = Passage(title, entry.url, entry.text, published, entry.shares_url)
        passages.setdefault(passage if entry.shares_url else (entry.url, title), passage)
    return list(passages.values())


def _summary(total: int, search: _FeedQuery, match: MatchKind) -> str:
    if not total:
        return "No item matches."
    shown = f"{min(total, search.limit)} of {counted(total, 'item')}"
    return {
        "query": f"The best {shown} matching the query.",
        "service": f"No item matches the query as a whole. Here are {shown} about a service that it names.",
        "latest": f"The latest {shown}.",
    }[match]


def _read_arguments(arguments: dict[str, Any]) -> _FeedQuery:
    if unknown := [name for name in arguments if name not in _SCHEMA["properties"]]:
        raise ValueError(f"There is no argument {one_line(unknown[0])!r}. Use query, since, until and limit.")
    since, until = _day(arguments, "since"), _day(arguments, "until")
    if since and until and since > until:
        raise ValueError(f"since ({since}) is after until ({until}). Swap them.")
    limit = str(arguments.get("limit") or _USUAL_RESULTS).removesuffix(".0")
    if not limit.isdecimal():
        raise ValueError(f"limit must be a whole number from 1 to {_MOST_RESULTS}.")
    return _FeedQuery(str(arguments.get("query") or ""), since, until, max(1, min(int(limit), _MOST_RESULTS)))


def _day(arguments: dict[str, Any], name: str) -> date | None:
    written = str(arguments.get(name) or "").strip()
    try:
        return datetime.fromisoformat(written).date() if written else None
    except ValueError:
        raise ValueError(f"{name} must be a date written as YYYY-MM-DD, not {one_line(written)!r}.") from None


def rss_tool(feeds: Sequence[Feed]) -> SourceTool:
    """Takes the reading calls of the `rss` tool in strands_tools, for which people have written prompts.

    That tool is not used itself, because it opens any address or local file with no limit of time or size.
    """
    about = f"Read or search the configured news feeds. It can read nothing else. {_listed(feeds)}"
    return SourceTool(RSS_TOOL, about, _RSS_SCHEMA, partial(_rss, feeds), is_local=True)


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
