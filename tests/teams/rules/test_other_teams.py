"""`editorial`, `chat`, and the teams that users write."""

import json
import re
from pathlib import Path

import pytest

from research.config.errors import UsageError
from research.run import events as ev
from research.teams.loading import load_team
from research.text.labels import label
from tests.support.aws_team import SEARCH, AwsTeam, calling, handing, has_results, scoring
from tests.support.bedrock import Reply
from tests.support.feeds import ANNOUNCEMENTS
from tests.support.knowledge import PAGES

DRAFT = "# FIFO queues\n\n" + "\n\n".join(
    f"On the {word} side, a partition takes 300 requests per second [1]."
    for word in ["near", "far", "順序"] * 40
)
SEARCHING = calling(SEARCH, search_phrase="SQS FIFO throughput", limit=1)
DENIED = Reply(error=("AccessDeniedException", "Not authorized"))


def cast(team, **replies):
    """A script for any team, with replies by agent's name."""
    agents = load_team(team).definition.agents
    return AwsTeam(**{agents[name].prompt.strip(): reply for name, reply in replies.items()})


def editorial(**replies):
    usual = {
        "researcher": lambda request: handing("writer") if has_results(request) else SEARCHING,
        "writer": handing("editor", text=DRAFT),
        "editor": "Approved.",
    }
    return cast("editorial", **usual | replies)


@pytest.fixture
def team_file(tmp_path):
    def write(text):
        path = tmp_path / "mine.toml"
        path.write_text(text)
        return str(path)

    return write


@pytest.mark.parametrize("writer", [handing("editor", text=DRAFT), Reply(DRAFT)])
async def test_the_whole_draft_reaches_the_editor_untyped_and_is_the_answer(harness, writer):
    run = await harness.run(editorial(writer=writer), team="editorial")

    assert run.route == ["researcher", "writer", "editor"]
    assert len(run.handoffs[-1].message) < 100
    assert DRAFT in run.requests()[3].text
    assert PAGES[0]["context"] in run.requests()[2].text
    assert (run.end.status, run.end.written, run.findings) == ("completed", DRAFT, [])


@pytest.mark.parametrize("where", [{"message": DRAFT}, {"context": {"draft": DRAFT}}])
async def test_a_draft_that_was_put_into_the_handoff_is_still_the_answer(harness, where):
    run = await harness.run(editorial(writer=handing("editor", **where)), team="editorial")

    assert run.end.written == DRAFT


async def test_a_long_approval_does_not_take_the_place_of_the_draft(harness):
    praise = "Approved. " + "It reads well, and is true to its sources. " * (len(DRAFT) // 40)
    run = await harness.run(editorial(editor=praise), team="editorial")

    assert (run.end.status, run.end.written) == ("completed", DRAFT)


async def test_the_editors_own_version_is_the_answer(harness):
    edited = DRAFT.replace("side", "hand")
    run = await harness.run(editorial(editor=edited), team="editorial")

    assert run.end.written == edited


async def test_a_draft_that_is_sent_back_gives_way_to_its_rewrite(harness):
    shorter = "A partition takes 300 requests per second, and keeps them in order [1]."
    script = editorial(
        writer=[handing("editor", text=DRAFT), handing("editor", text=shorter)],
        editor=[handing("writer", message="Too long."), "Approved."],
    )
    run = await harness.run(script, team="editorial")

    assert DRAFT in run.requests()[4].text
    assert (run.end.status, run.end.written) == ("completed", shorter)


@pytest.mark.parametrize(("editor", "limits"), [(DENIED, {}), (handing("writer"), {"model_calls": 4})])
async def test_a_draft_outlives_a_failure_or_a_limit(harness, editor, limits):
    run = await harness.run(editorial(editor=editor), team="editorial", limits=limits)

    assert (run.end.status, run.end.written) == ("partial", DRAFT)


async def test_the_writer_of_a_follow_up_has_the_previous_article(harness):
    first = await harness.run(editorial(), team="editorial")
    second = await harness.ask("Make it friendlier.", first.state)

    assert second.requests()[2].text.count(DRAFT) == 1


async def test_chat_streams_and_remembers_the_conversation(harness):
    script = cast("chat", assistant=[Reply("Hello, Aiko. See a[1].", chunk=4), "Aiko."])
    first = await harness.run(script, "My name is Aiko.", team="chat")
    second = await harness.ask("What is my name?", first.state)

    assert len(first.of(ev.Text)) > 1
    assert (first.end.status, first.end.answer) == ("completed", "Hello, Aiko. See a[1].")
    asked, answered, again = (each["content"][0]["text"] for each in second.requests()[0].messages)
    assert ("My name is Aiko." in asked, answered, "What is my name?" in again) == (
        True,
        first.end.answer,
        True,
    )
    assert harness.knowledge.requests == harness.feed.requests == []


@pytest.mark.parametrize("team", ["chat", "editorial"])
async def test_a_team_that_needs_a_model_says_so(harness, team):
    with pytest.raises(UsageError, match=f"The team {team} needs a language model"):
        await harness.run(team=team, provider="extractive")


STOCK = 'kind = "agent"\n[agents.clerk]\nprompt = "clerk"\ntools = ["rss", "current_time"]\n'


async def test_stock_tools_run_and_their_results_are_sources(harness, team_file, capfd):
    uses = [("current_time", {"timezone": "UTC"}), ("rss", {"action": "fetch", "url": harness.feed.url})]
    script = AwsTeam(clerk=[Reply(tools=uses), "It is late [1]. Python 3.15 is out [3]."])
    run = await harness.run(script, team=team_file(STOCK))

    assert sorted(run.requests()[0].tools) == ["current_time", "rss"]
    assert re.match(r"\d{4}-\d\d-\d\dT", run.state.sources[1].text)
    assert run.state.sources[3].title == ANNOUNCEMENTS[1]["title"]
    assert (run.end.status, run.findings, capfd.readouterr()) == ("completed", [], ("", ""))


async def test_an_agent_that_needed_none_of_its_tools_is_labelled_not_faulted(harness, team_file):
    run = await harness.run(AwsTeam(clerk="Hello."), "Hi", team=team_file(STOCK))

    assert run.end.status == "completed"
    assert label("no_research").english in run.end.answer


async def test_the_rule_tries_another_edge_when_the_first_only_leads_back(harness, team_file):
    team = 'kind = "swarm"\nedges = [["a", "b"], ["b", "a"], ["b", "c"]]\n' + "".join(
        f'[agents.{name}]\nprompt = "{name}"\n' for name in "abc"
    )
    run = await harness.run(AwsTeam(a="From a.", b="From b.", c="From c."), team=team_file(team))

    assert (run.route, run.end.status, run.end.answer) == (list("ababc"), "completed", "From c.")


async def test_a_swarm_with_no_edges_and_a_reviewer_revises_its_text(harness, team_file):
    team = (
        'kind = "swarm"\nreview_threshold = 95\n[agents."書き手"]\nprompt = "poet"\n'
        '[agents."批評家"]\nprompt = "critic"\ntools = ["submit_review"]\n'
    )
    script = AwsTeam(poet=["First try.", "Second try."], critic=[scoring(90, "Rhyme"), scoring(95)])
    run = await harness.run(script, team=team_file(team))

    assert run.route == ["書き手", "批評家"] * 2
    assert (run.end.status, run.end.answer) == ("completed", "Second try.")


async def test_the_example_in_the_docs_runs_on_its_own_server_and_feed(harness, home, monkeypatch):
    page = (Path(__file__).parents[3] / "docs" / "reference" / "team-files.md").read_text(encoding="utf-8")
    example = re.search(r"```toml\n(.*?)```", page, re.S)[1]
    example = re.sub(r'(?m)^url = ".*"', f'url = "{harness.knowledge.url}"', example)
    example = re.sub(r"(?m)^feeds = .*", f"feeds = {json.dumps([harness.feed.url])}", example)
    (home / "teams").mkdir()
    (home / "teams" / "briefing.toml").write_text(example, encoding="utf-8")
    monkeypatch.setenv("DOCS_TOKEN", "a-token-for-the-docs")
    brief = "A partition takes 300 requests a second [1], and a new mode 90,000 [2]."
    searches = Reply(tools=[*SEARCHING.tools, ("search_feeds", {"query": "SQS FIFO", "limit": 1})])
    script = cast(
        "briefing",
        scout=[searches, handing("writer")],
        writer=handing("checker", text=brief),
        checker=scoring(85),
    )

    run = await harness.run(
        script, team="briefing", feeds=None, sources={"knowledge_url": "http://127.0.0.1:1"}
    )

    assert run.route == ["scout", "writer", "checker"]
    assert (run.end.status, run.end.written, run.findings) == ("completed", brief, [])
    assert harness.knowledge.requests[-1]["headers"]["Authorization"] == "Bearer a-token-for-the-docs"
    assert "a-token-for-the-docs" not in run.stored().path.read_text()
