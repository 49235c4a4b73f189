import asyncio
import gzip
import os
import subprocess
import sys
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from research.config import limits
from research.run.state import RunState
from research.sources.feeds import fetching
from research.sources.feeds.fetching import Feed, FeedEntry, parse_feed
from research.sources.feeds.tools import search_tool
from research.sources.numbering import enter
from research.sources.outages import SourceError
from research.sources.passages import Passage
from research.text import secrets
from tests.support.feeds import ANNOUNCEMENTS, FeedServer, rss
from tests.support.source_pool import DEADLINE, until
from tests.support.web import unused_url

SQS, LAMBDA, S3, EBS = (each["title"] for each in ANNOUNCEMENTS)
BASE = "https://example.com/news/feed.xml"
JAPANESE = [
    {"title": title, "url": f"https://example.com/{day}", "date": f"2026-12-0{day}", "text": text}
    for day, title, text in [
        (3, "AWS Lambda が同時実行数の上限を引き上げ", "関数の同時実行数を増やせるようになりました。"),
        (2, "Amazon S3 が大阪リージョンで暗号化に対応", "バケットを暗号化できるようになりました。"),
        (1, "Amazon EC2 の新しいインスタンス", "東京リージョンで利用できるようになりました。"),
    ]
]


@pytest.fixture
def server():
    with FeedServer() as server:
        yield server


def tool(*urls, seconds=20):
    return search_tool([Feed(url, seconds, lambda: None) for url in urls])


async def titles(server, query, **filters):
    return [passage.title for passage in (await tool(server.url).call({"query": query, **filters})).passages]


async def test_items_that_share_a_link_are_separate_sources(server):
    items = [
        ("1", "Slow sends"),
        ("2", "Back to normal"),
        ("2", "Back to normal"),
        ("3", "&lt;![odd[ x ]]&gt;"),
    ]
    server.body = rss([]).replace(
        "</channel>",
        "".join(
            f"<item><title>SQS status</title><link>https://status.example.com/</link><guid>{guid}</guid>"
            f"<description>{text}</description></item>"
            for guid, text in items
        )
        + "</channel>",
    )
    found, state = await tool(server.url).call({"query": "SQS"}), RunState()
    numbers = [enter(each, "Reader", state.sources, state.apply) for each in found.passages * 2]
    assert numbers == [*state.sources] * 2
    assert [source.text for source in state.sources.values()][:2] == ["Slow sends", "Back to normal"]
    assert {source.url for source in state.sources.values()} == {"https://status.example.com/"}


async def test_a_match_comes_with_its_date_and_the_dates_that_the_feed_covers(server):
    found = await tool(server.url).call({"query": "SQS FIFO throughput"})
    assert found.passages == (Passage(SQS, ANNOUNCEMENTS[0]["url"], ANNOUNCEMENTS[0]["text"], "2026-12-18"),)
    assert "4 items, from 2026-12-04 to 2026-12-18" in found.remark
    assert "does not mean not announced" in found.remark


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("What's new in AWS Lambda this month?", [LAMBDA]),
        ("conditional copy", [S3]),
        ("ＬＡＭＢＤＡの最新情報を教えて", [LAMBDA]),
        ("Lambda cold start SnapStart pricing", [LAMBDA]),
        ("Kinesis shard throughput", []),
        ("How do I copy a sourdough starter?", []),
        ("", [SQS, LAMBDA, S3, EBS]),
        ("What's new lately?", [SQS, LAMBDA, S3, EBS]),
        ("AWS announcements of the last 7 days, December 2026", [SQS, LAMBDA, S3, EBS]),
        ("最近のAWSの新機能は何ですか", [SQS, LAMBDA, S3, EBS]),
    ],
)
async def test_only_items_about_the_query_are_returned(server, query, expected):
    assert await titles(server, query) == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("同時実行数について教えて", [0]),
        ("バケットの暗号化", [1]),
        ("東京リージョン", [2]),
        ("今日の天気", []),
        ("すし", []),
    ],
)
async def test_japanese_is_matched(server, query, expected):
    server.body = rss(JAPANESE)
    assert await titles(server, query) == [JAPANESE[index]["title"] for index in expected]


async def test_the_whole_feed_is_ranked_and_a_title_outweighs_a_mention(server):
    mention = ANNOUNCEMENTS[0] | {"text": "Works with Lambda too."}
    server.body = rss([mention | {"url": f"https://example.com/{n}"} for n in range(99)] + [ANNOUNCEMENTS[1]])
    assert await titles(server, "Lambda", limit=2) == [LAMBDA, SQS]


async def test_common_words_do_not_make_up_for_a_rare_one_that_no_item_holds(server):
    everywhere = [each | {"text": "Now available in more Regions."} for each in ANNOUNCEMENTS]
    server.body = rss(everywhere)
    assert await titles(server, "Kinesis available regions") == []


@pytest.mark.parametrize("query", ['"SQS', "SQS AND", "NOT SQS*", "^SQS: (", "SQS\x00 \ud800"])
async def test_a_query_is_text_and_never_syntax(server, query):
    assert await titles(server, query) == [SQS]


async def test_categories_are_searched(server):
    server.body = rss([ANNOUNCEMENTS[0] | {"category": "general:products/amazon-ecr,marketing:x/containers"}])
    assert await titles(server, "ECR") == [SQS]


async def test_date_filters_include_both_ends_and_say_what_they_left_out(server):
    assert await titles(server, "", since="2026-12-09", until="2026-12-15T00:00:00Z") == [LAMBDA, S3]
    found = await tool(server.url).call({"query": "EBS", "since": "2026-12-10", "until": None})
    assert found.passages == ()
    assert "left out 1 item" in found.remark


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"since": "last week"}, "since must be a date written as YYYY-MM-DD, not 'last week'"),
        ({"until": "2026-02-30"}, "until must be a date"),
        ({"since": "2026-12-02", "until": "2026-12-01"}, "is after until"),
        ({"limit": "many"}, "limit must be a whole number"),
        ({"url": "https://example.com/feed"}, "There is no argument 'url'"),
    ],
)
async def test_a_bad_argument_is_explained_before_any_fetch(server, arguments, message):
    found = await tool(server.url).call({"query": "SQS", **arguments})
    assert found.failed and message in found.remark
    assert server.requests == []


async def test_with_no_feeds_it_says_so():
    found = await tool().call({"query": "SQS"})
    assert (found.passages, found.outages, found.failed) == ((), (), False)
    assert "No feed is configured" in found.remark


@pytest.mark.parametrize("fault", [None, 500])
async def test_searches_at_once_share_one_fetch_even_if_it_fails(server, fault):
    server.fault, search = fault, tool(server.url)
    found = await asyncio.gather(*(search.call({"query": query}) for query in ("SQS", "Lambda", "EBS")))
    assert [each.failed for each in found] == [bool(fault)] * 3
    assert len(server.requests) == 1


async def test_a_search_fetches_for_itself_if_the_one_before_it_is_cancelled(server):
    server.fault, search = "hang", tool(server.url)
    first, second = (asyncio.create_task(search.call({"query": "SQS"})) for _ in range(2))
    await until(server.hanging.is_set)
    server.fault = None
    first.cancel()
    assert (await second).passages


async def test_a_feed_is_fetched_once_until_its_cache_expires(server, monkeypatch):
    search = tool(server.url)
    await asyncio.gather(search.call({"query": "SQS"}), search.call({"query": "S3"}))
    assert len(server.requests) == 1
    monkeypatch.setattr(fetching, "CACHE_SECONDS", 0)
    await search.call({"query": "SQS"})
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (503, "HTTP 503"),
        (403, "HTTP 403"),
        ("login", "login page"),
        ("hang", "within 1000 s"),
        ("stall", "within 1000 s"),
    ],
)
async def test_a_feed_that_is_down_is_an_outage_and_is_tried_again(server, fault, message, outwait):
    search = tool(server.url, seconds=DEADLINE)
    server.fault = fault
    work = search.call({"query": "SQS"})
    found = await (outwait(work, server.hanging.is_set) if fault in ("hang", "stall") else work)
    assert found.failed and message in found.outages[0].detail
    assert "No item" not in found.remark
    server.fault = None
    assert (await search.call({"query": "SQS"})).passages[0].title == SQS


async def test_the_size_cap_counts_unpacked_bytes(server):
    server.body, server.headers = gzip.compress(b" " * (limits.FEED_BYTES + 1)), {"Content-Encoding": "gzip"}
    assert "limit of 10 MB" in (await tool(server.url).call({"query": ""})).outages[0].detail


async def test_working_feeds_are_used_beside_one_that_is_down_and_repeats_are_dropped(server, monkeypatch):
    monkeypatch.setattr(secrets, "_known", ())
    down = unused_url().replace("//", "//me:pw@") + "/?token=abc"
    found = await tool(down, server.url, server.url.replace("/feed/", "/moved")).call({"query": "SQS"})
    assert ([passage.title for passage in found.passages], found.failed) == ([SQS], False)
    assert "refused the connection" in found.outages[0].detail
    assert "pw@" not in repr(found) and "abc" not in repr(found)


async def test_a_loopback_feed_does_not_go_through_a_proxy(server, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", unused_url())
    assert await titles(server, "SQS") == [SQS]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "body",
    [
        '\n<?xml version="1.0"?><feed xmlns="http://www.w3.org/2005/Atom"><entry><link href="/a"/>'
        '<title type="html">Caf&amp;eacute; &lt;b>R&amp;amp;D&lt;/b></title>'
        "<updated>2026-12-01T09:00:00Z</updated>"
        '<content type="html">&lt;p>1. See &lt;a href="/b">this&lt;/a>&lt;/p></content></entry></feed>',
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://purl.org/rss/1.0/" '
        'xmlns:dc="http://purl.org/dc/elements/1.1/"><item><title>Café R&amp;D</title><link>../a</link>'
        "<dc:date>2026-12-01</dc:date><description>1. See this</description></item></rdf:RDF>",
        '\ufeff<rss version="2.0"><channel>\r\n<item><title>Café\r\n   R&amp;D</title><link> /a </link>'
        "<pubDate>Tue, 01 Dec 2026 09:00:00 GMT</pubDate><description><![CDATA[<script>x()</script>"
        "1.&nbsp;See <em>this</em>]]></description></item></channel></rss>",
    ],
    ids=["atom", "rdf", "rss"],
)
def test_each_format_gives_the_same_entry(body):
    expected = FeedEntry("Café R&D", "https://example.com/a", "1. See this", date(2026, 12, 1))
    assert parse_feed(body.encode(), BASE, "text/xml") == [expected]


def test_a_declared_encoding_is_honoured_and_items_are_put_in_order():
    body = rss(JAPANESE[::-1]).replace("UTF-8", "Shift_JIS").encode("shift_jis")
    assert [entry.title for entry in parse_feed(body, BASE)] == [each["title"] for each in JAPANESE]


def test_odd_items_do_not_harm_their_neighbours():
    items = (
        "<item><title>Open</title><link>javascript:x()</link><description>&lt;script></description></item>"
        "<item><title>Next</title><pubDate>soon</pubDate><description>&lt;p>Text</description></item>"
    )
    entries = parse_feed(f'<rss version="2.0"><channel>{items}</channel></rss>'.encode(), BASE)
    assert entries == [FeedEntry("Open", None, "Open", None), FeedEntry("Next", None, "Text", None)]


def test_an_empty_feed_is_not_confused_with_a_broken_one(tmp_path):
    assert parse_feed(rss([]).encode(), BASE) == []
    (tmp_path / "feed.xml").write_text(rss())
    for body in (b"", b'<rss version="2.0"><channel><ti', b'{"message": "no"}', bytes(tmp_path / "feed.xml")):
        with pytest.raises(SourceError):
            parse_feed(body, BASE)


@given(st.text(st.characters(exclude_categories=["Cs"]), max_size=40))
def test_any_text_in_an_item_leaves_the_next_item_whole(text):
    body = rss([ANNOUNCEMENTS[0] | {"title": text, "text": text}, ANNOUNCEMENTS[1]])
    first, second = parse_feed(body.encode(), BASE)
    assert first.title and "\x1b" not in first.title
    assert (second.title, second.text) == (LAMBDA, ANNOUNCEMENTS[1]["text"])


def test_parsing_prints_nothing_and_leaves_the_stock_rss_tool_alone(tmp_path):
    script = (
        "import os, sys, tempfile; from research.sources.feeds.fetching import parse_feed;"
        "parse_feed(sys.stdin.buffer.read(), '');"
        "made = lambda: print('strands_rss_feeds' in os.listdir(tempfile.gettempdir()));"
        "made(); import strands_tools.rss; made()"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", script], input=rss().encode(), env=environment, capture_output=True
    )
    assert (done.stdout.split(), done.stderr) == ([b"False", b"True"], b"")
