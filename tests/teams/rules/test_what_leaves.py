"""What a team file's rules and tools let out of this process."""

import json

import pytest

from research.run import events as ev
from research.sources.reference.index_cache import index_file
from tests.support.aws_team import RETRIEVAL, SEARCH, AwsTeam, calling
from tests.support.bedrock import Reply
from tests.support.feeds import ANNOUNCEMENTS, FeedServer, rss
from tests.support.knowledge import TEXT, TOOLS, tool
from tests.support.reference import link_index

SIGNED = "https://orders-archive.s3.amazonaws.com/payroll.pdf?X-Amz-Expires=60&X-Amz-Signature=9f3c0a77"
ASKED = (
    f"Why does Lambda time out when Kim Example connects from 10.0.0.7 to {SIGNED} on db-primary.internal?"
)
MAIL = f"Hi team,\n\n{ASKED}\n\nThanks,\nJane Doe"
PRIVATE = ("kim", "example", "jane", "10.0", "9f3c0a77", "orders", "payroll", "primary", "internal")
STUCK = calling(SEARCH, search_phrase="queue")


def phrases(harness):
    return [arguments["search_phrase"] for name, arguments in harness.knowledge.calls if name == SEARCH]


@pytest.mark.parametrize("text", [MAIL, ASKED], ids=["mail", "not recognised"])
@pytest.mark.parametrize(
    ("script", "settings", "least"),
    [
        pytest.param({}, {}, 1, id="early"),
        pytest.param({}, {"team": "aws-quick"}, 1, id="search_first"),
        pytest.param({"scores": [40, 90], RETRIEVAL: "I know."}, {}, 2, id="for one that did not search"),
        pytest.param({RETRIEVAL: STUCK}, {}, 2, id="for one that repeats itself"),
        pytest.param({}, {"provider": "extractive"}, 2, id="no model, in each round"),
    ],
)
async def test_a_rule_sends_only_known_words(harness, text, script, settings, least):
    run = await harness.run(AwsTeam(**script), text, **settings)

    assert sum("Lambda" in phrase for phrase in phrases(harness)) >= least
    assert not [word for word in PRIVATE if word in json.dumps(harness.knowledge.calls).lower()]
    shown = [each.input["search_phrase"] for each in run.of(ev.ToolStarted) if each.tool == SEARCH]
    assert shown[0] == phrases(harness)[0]
    assert not index_file().exists(), "No search waited for the index"


async def test_a_follow_up_does_not_bring_the_mail_back(harness):
    first = await harness.run(None, ASKED, provider="extractive")
    before = len(phrases(harness))
    await harness.ask("And for Kiro?", first.state)

    assert phrases(harness)[before] == "Why does Lambda time out when connects from to on? And for Kiro?"


async def test_a_search_with_no_known_word_is_not_sent_and_the_user_is_told(harness):
    run = await harness.run(AwsTeam(answer="Not found."), "Kim is at Acme. Who is Zorblat?", team="aws-quick")

    assert phrases(harness) == []
    assert "Nothing was searched for" in run.requests()[0].text
    assert any("one sentence" in notice.text for notice in run.of(ev.Notice))


async def test_the_built_in_reference_is_given_every_word(harness, home, tmp_path_factory):
    link_index(home, tmp_path_factory)
    run = await harness.run(None, MAIL, offline=True, team="aws-quick")

    assert "Kim Example" in run.of(ev.ToolStarted)[0].input["search_phrase"]


async def test_a_models_own_search_is_masked(harness):
    await harness.run(AwsTeam(**{RETRIEVAL: [calling(SEARCH, search_phrase=f"10.0.0.7 {SIGNED}")]}))

    assert phrases(harness)[-1] == f"[ip] {SIGNED.replace('9f3c0a77', '[key]')}"


@pytest.mark.parametrize("allowed", [[], ["mysql_query"]])
async def test_a_query_tool_with_no_hint_is_called_only_once_it_is_allowed(harness, allowed):
    harness.knowledge.tools = [*TOOLS, tool("mysql_query", "Run a query.", query=TEXT)]
    script = AwsTeam(**{RETRIEVAL: [calling("mysql_query", query="DELETE FROM orders")]})
    await harness.run(script, sources={"allow_tools": allowed})

    assert [name for name, _ in harness.knowledge.calls if name != SEARCH] == allowed


@pytest.fixture
def clerk(harness, tmp_path):
    """Runs one agent that makes these calls of `rss`."""

    async def run(*calls, tools=("rss",), **settings):
        team = tmp_path / "clerk.toml"
        team.write_text(f'kind = "agent"\n[agents.clerk]\nprompt = "clerk"\ntools = {json.dumps(tools)}\n')
        replies = [Reply(tools=[("rss", each) for each in calls])] * bool(calls) + ["That is all."] * 2
        return await harness.run(AwsTeam(clerk=replies), team=str(team), provider="bedrock", **settings)

    return run


async def test_rss_reads_searches_and_lists_the_configured_feeds(harness, clerk):
    title = ANNOUNCEMENTS[1]["title"]
    run = await clerk(
        {"action": "search", "query": title, "max_entries": 1},
        {"action": "fetch", "url": harness.feed.url, "include_content": True},
        {"action": "list"},
    )

    searched, fetched, listed = run.state.visits[0].tools
    assert [run.state.sources[number].title for number in searched.finished.sources] == [title]
    assert len(fetched.finished.sources) == len(ANNOUNCEMENTS)
    assert harness.feed.url in listed.finished.result
    assert len(harness.feed.requests) == 1


async def test_rss_reads_no_file_and_no_other_address_and_keeps_no_subscriptions(clerk, tmp_path):
    (file := tmp_path / "private.xml").write_text(rss())
    with FeedServer() as other:
        places = (str(file), file.as_uri(), other.url, rss())
        calls = [{"action": "fetch", "url": place} for place in places]
        run = await clerk(*calls, {"action": "subscribe", "url": other.url})

    assert [call.succeeded for call in run.state.tool_calls] == [False] * 5
    assert "--feed" in run.state.tool_calls[0].finished.result
    assert (other.requests, run.state.sources) == ([], {})


async def test_rss_gives_up_on_a_feed_at_its_time_limit(harness, clerk):
    harness.feed.fault = "hang"
    run = await clerk({"action": "fetch"}, sources={"feed_seconds": 0.1})

    assert "source_unavailable" in run.findings


async def test_offline_no_feed_is_read_and_no_tool_that_reaches_a_host_is_given(harness, clerk):
    fetching = {"action": "fetch", "url": harness.feed.url}
    run = await clerk(fetching, tools=("rss", "current_time", "http_request"), offline=True)

    assert harness.feed.requests == []
    assert sorted(run.requests()[0].tools) == ["current_time", "rss"]
    assert [each.text for each in run.of(ev.Notice) if "--offline" in each.text] == [
        "clerk is not given http_request, because of --offline."
    ]
