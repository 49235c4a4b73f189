"""Fetches one configured feed, with a deadline, a size cap and a short cache."""

import asyncio
import logging
import time
from collections.abc import Callable

from research.config import limits
from research.config.addresses import shown
from research.sources.feeds.parsing import FeedEntry, parse_feed
from research.sources.masking import masked
from research.sources.outages import SourceError, explain, refusal
from research.sources.passages import Health, HealthState
from research.text import secrets
from research.text.display import counted

log = logging.getLogger(__name__)

CACHE_SECONDS = 300.0
_HEADERS = {
    "User-Agent": "research-tui",
    "Accept": "application/rss+xml, application/atom+xml, application/xml;q=0.9, */*;q=0.8",
}


class Feed:
    def __init__(self, url: str, seconds: float, on_change: Callable[[], None]) -> None:
        secrets.remember_inside(url)
        self.name = shown(url)
        self.health: Health | None = None
        """None until it is first fetched."""
        self._url = url
        self._seconds = seconds
        self._on_change = on_change
        self._entries: list[FeedEntry] = []
        self._fetched_at: float | None = None
        self._fetching = asyncio.Lock()
        self._failures = 0

    def is_called(self, address: str) -> bool:
        """A model knows a feed by its name or from a prompt, and its calls arrive masked."""
        return masked(address).rstrip("/") in (masked(each).rstrip("/") for each in (self.name, self._url))

    async def read(self, fresh: bool = False) -> list[FeedEntry] | Health:
        """Its entries, newest first. A failure is not cached, but those who waited for it share it."""
        failures = self._failures
        async with self._fetching:
            if self._failures > failures and self.health and self.health.state == "down":
                return self.health
            if not fresh and self._fetched_at and time.time() - self._fetched_at < CACHE_SECONDS:
                return self._entries
            try:
                self._entries = await asyncio.to_thread(parse_feed, *await self._download())
            except Exception as error:
                log.warning("Feed %s is down. %s", self.name, detail := explain(error))
                self._fetched_at = None
                self._failures += 1
                return self._report("down", detail)
            # The wall clock, because the monotonic one stands still while a laptop sleeps.
            self._fetched_at = time.time()
            self._report("up", f"{coverage(self._entries)}.")
            return self._entries

    async def _download(self) -> tuple[bytes, str, str]:
        """The body, the address that it came from after redirects, and its content type."""
        import httpx2

        from research.sources.transport import ProxyTransport

        try:
            async with (
                asyncio.timeout(self._seconds),
                httpx2.AsyncClient(
                    headers=_HEADERS, timeout=None, follow_redirects=True, transport=ProxyTransport()
                ) as client,
                client.stream("GET", self._url) as response,
            ):
                if not response.is_success:
                    raise refusal(response)
                body = bytearray()
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > limits.FEED_BYTES:
                        size = limits.FEED_BYTES // limits.MEGABYTE
                        raise SourceError(f"It is larger than the limit of {size} MB. Check the address.")
        except TimeoutError as error:
            raise SourceError(
                f"It did not arrive within {self._seconds:g} s. Try again, or raise sources.feed_seconds."
            ) from error
        # Relative links are joined to this address, and must not inherit its credentials.
        base = response.url.copy_with(userinfo=b"", query=None)
        return bytes(body), str(base), response.headers.get("content-type", "")

    def _report(self, state: HealthState, detail: str) -> Health:
        self.health = Health(self.name, "feeds", state, detail)
        self._on_change()
        return self.health


def coverage(items: list[FeedEntry]) -> str:
    dates = [item.published for item in items if item.published]
    span = f", from {min(dates)} to {max(dates)}" if dates else ", undated" if items else ""
    return counted(len(items), "item") + span
