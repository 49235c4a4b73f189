"""Proxy variables, which are often set for other programs."""

import pytest

from research.config.addresses import proxy_for
from tests.support.feeds import FeedServer
from tests.support.socks import SocksProxy
from tests.support.source_pool import ask
from tests.support.web import unused_url

UNUSABLE = ["socks4://127.0.0.1:1", "http://[", "http://127.0.0.1:port", "://", "http://a b:1"]


def far(url):
    return url.replace("127.0.0.1", "wiki.test")


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
async def test_servers_and_feeds_are_reached_through_a_socks_proxy(pool, knowledge, monkeypatch, scheme):
    with SocksProxy() as proxy, FeedServer() as feed:
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://{proxy.address}")
        sources = pool({"far": {"url": far(knowledge.url)}}, feeds=(far(feed.url), feed.url))
        assert [each.state for each in await sources.check()] == ["up"] * 3
        assert (await ask(sources)).passages and proxy.hosts == {"wiki.test"}


async def test_an_unusable_proxy_costs_only_the_addresses_that_need_it(pool, knowledge, monkeypatch):
    for value in UNUSABLE:
        monkeypatch.setenv("ALL_PROXY", value)
        near, other = await pool({"near": {"url": knowledge.url}, "far": {"url": far(knowledge.url)}}).check()
        assert (near.state, other.state) == ("up", "down")
        assert other.detail.startswith("ALL_PROXY is not") and "add wiki.test to NO_PROXY" in other.detail


async def test_a_proxy_that_is_down_is_named_without_its_password(pool, monkeypatch):
    address = unused_url().removeprefix("http://")
    monkeypatch.setenv("ALL_PROXY", f"socks5://me:hunter2hunter2@{address}")
    (feed,) = await pool({}, feeds=("http://wiki.test/feed",)).check()
    assert f"the proxy socks5://{address}" in feed.detail and "hunter2" not in feed.detail


@pytest.mark.parametrize(
    ("url", "entry", "is_exempt"),
    [
        ("https://wiki.example.com/mcp", "example.com", True),
        ("https://wiki.example.com/mcp", ".EXAMPLE.com", True),
        ("https://wiki.example.com/mcp", "*.example.com:443", True),
        ("https://wiki.example.com/mcp", "*", True),
        ("https://wiki.example.com/mcp", "ample.com", False),
        ("https://wiki.example.com/mcp", "example.com:8080", False),
        ("http://10.1.2.3:8080", "10.0.0.0/8", True),
        ("http://10.1.2.3:8080", "10.1.2.3:8080", True),
        ("http://10.1.2.3:8080", "10.2.0.0/16", False),
        ("http://[fd00::1]:8080", "fd00::/8", True),
        ("http://[fd00::1]:8080", "[fd00::1]:8080", True),
        ("http://[::1]:8080", "", True),
    ],
)
def test_no_proxy_holds_beside_odd_entries(monkeypatch, url, entry, is_exempt):
    monkeypatch.setenv("all_proxy", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", f"::1,[,fe80::/10, <local>,a:b,,. {entry}")
    assert proxy_for(url) == (None if is_exempt else "http://proxy.test:3128")
