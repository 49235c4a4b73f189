"""The model in real Strands agents, and in the whole engine."""

import socket
from contextlib import closing
from datetime import date

import pytest
from strands import Agent, tool
from strands.multiagent import Swarm

from research.answers.extractive.model import ExtractiveModel
from research.config.settings import Settings, SourceSettings
from research.engine.session import Session
from research.run import events as ev
from research.run.state import RunState
from research.sources import prompt_blocks
from research.sources.closeness import Closeness, remark_on
from tests.support.bedrock import Reply
from tests.support.feeds import FeedServer
from tests.support.knowledge import KnowledgeServer
from tests.support.reference import link_index
from tests.support.scripted import ScriptedModel


async def ask(session, question, previous=None):
    state = RunState()
    events = [event async for event in session.ask(question, previous)]
    for event in events:
        state.apply(event)
    return events, state


def route(events):
    return [event.target.removesuffix("Agent") for event in events if isinstance(event, ev.Handoff)]


@pytest.fixture
def offline(home, tmp_path_factory):
    link_index(home, tmp_path_factory)
    with closing(Session(Settings(offline=True))) as session:
        yield session


@pytest.fixture
def online():
    with KnowledgeServer(skill_hit=True) as docs, FeedServer() as feed:
        sources = SourceSettings(knowledge_url=docs.url)
        with closing(Session(Settings(provider="extractive", feeds=(feed.url,), sources=sources))) as session:
            yield session


async def test_a_question_and_its_follow_up_are_searched_for_in_the_reference(offline):
    events, state = await ask(offline, "How do I avoid overwriting an item when I put it in Dynamo?")
    run = events[-1]
    assert run.status == "completed" and "attribute_not_exists" in run.answer
    assert route(events) == ["Plan", "Retrieval", "Review", "Orchestrator"]
    assert (run.usage.input_tokens, run.usage.output_tokens) == (0, 0)
    assert not [event for event in events if isinstance(event, ev.Finding)]

    _, state = await ask(offline, "How many messages can one SQS batch send?", state)
    events, _ = await ask(offline, "What about SNS?", state)
    assert "PublishBatch" in events[-1].written.partition("\n")[0] and "DynamoDB" not in events[-1].written


async def test_a_question_that_is_not_about_aws_is_searched_again_and_ends_partial(offline):
    events, _ = await ask(offline, "How long should I boil an egg?")
    assert route(events).count("Plan") == 2
    assert events[-1].status == "partial" and events[-1].written.startswith("Nothing relevant was found")


async def test_each_question_of_a_mail_has_its_own_matches_or_is_said_to_have_none(offline):
    mail = (
        "Hi Sam,\n\nWe use SQS in account 123456789012.\n\n1. How long can it keep a message?\n"
        "2. What is the largest message size?\n3. How much does it cost?\n"
        "4. Can it sing to wombats?\n\nBest regards,\nKim"
    )
    events, state = await ask(offline, mail)
    _, kept, size, price, _ = f"\n{events[-1].written}".split("\n## ")
    assert "14 days" in kept and "MiB" in size and "Pricing Calculator" in price
    assert (events[-1].status, events[-1].reason) == ("partial", "Questions with no close match: 3, 4.")
    searched = [
        call.arguments["search_phrase"] for call in state.tool_calls if "search_phrase" in call.arguments
    ]
    assert len(searched) == len(set(searched)) == 5 and "wombats" in searched[-1]
    assert not state.findings


async def test_the_knowledge_server_and_the_feed_are_both_quoted(online):
    events, _ = await ask(online, "What is the throughput of an SQS FIFO queue?")
    run = events[-1]
    assert route(events)[:4] == ["Plan", "Retrieval", "WhatsNewSearch", "Review"]
    assert run.status == "completed"
    assert "300 requests per second" in run.written and "90,000 messages per second" in run.written
    assert "multipart" not in run.written and "gp3" not in run.written


async def test_the_reference_matches_the_same_in_place_of_a_server_that_is_down(offline):
    """With a feed, two searchers hand off to the reviewer, and it gets their messages as one."""
    question = "How big can /tmp be in Lambda?"
    _, alone = await ask(offline, question)
    with socket.socket() as closed, FeedServer() as feed:
        closed.bind(("127.0.0.1", 0))
        sources = SourceSettings(knowledge_url=f"http://127.0.0.1:{closed.getsockname()[1]}")
        with closing(Session(Settings(provider="extractive", feeds=(feed.url,), sources=sources))) as session:
            _, in_its_place = await ask(session, question)

    assert in_its_place.finished.status == "completed"
    assert in_its_place.finished.written == alone.finished.written


async def test_an_announcement_from_the_knowledge_server_is_news_and_is_quoted_as_text():
    hit = {
        "title": "Amazon SQS adds fair queues",
        "url": f"https://aws.amazon.com/about-aws/whats-new/{date.today():%Y/%m}/sqs-fair-queues/",
        "context": "## Fair queues\n\n[Amazon SQS](https://aws.amazon.com/sqs/) now has **fair** queues\\.",
    }
    with KnowledgeServer([hit]) as docs:
        settings = Settings(provider="extractive", feeds=(), sources=SourceSettings(knowledge_url=docs.url))
        with closing(Session(settings)) as session:
            events, _ = await ask(session, "What's new in SQS?")
    assert events[-1].status == "completed"
    assert events[-1].written.endswith("\n- “Amazon SQS now has fair queues.” [1]")


async def test_what_a_feed_says_when_nothing_matches_reaches_the_reviewer(online):
    events, _ = await ask(online, "How many parts can a multipart upload have?")
    handoffs = [event for event in events if isinstance(event, ev.Handoff)]
    (told,) = [handoff for handoff in handoffs if handoff.source == "WhatsNewSearchAgent"]
    assert "2026-12-04" in told.context["remarks"][0]
    assert not [event for event in events if isinstance(event, ev.Finding)]


async def test_hits_that_come_back_for_nonsense_are_not_quoted(online):
    events, state = await ask(online, "Who painted the Mona Lisa?")
    assert state.sources and events[-1].status == "partial" and ">" not in events[-1].written


async def searched_for(brief):
    phrases = []

    @tool
    async def search(query: str) -> str:
        """Searches."""
        phrases.append(query)
        raise ConnectionError("the server is down")

    result = await Agent(model=ExtractiveModel(), tools=[search], callback_handler=None).invoke_async(brief)
    return phrases, str(result)


async def test_a_searcher_follows_an_edited_handoff_and_reports_a_failure():
    brief = (
        prompt_blocks.block("question", "SQS quotas")
        + "\n\nHandoff Message: Search for: FIFO\n\nSearch for: DLQ\n\nTask"
    )
    phrases, said = await searched_for(brief)
    assert sorted(phrases) == ["DLQ", "FIFO"]
    assert said.startswith("The search failed") and "the server is down" in said


async def test_a_question_that_no_rule_searched_for_is_not_given_the_search_of_another():
    """A rule searches with each of two tools for the first eight of nine questions."""
    mail = "Hi,\n\n" + "".join(f"{number}. How long does SQS keep a message?\n" for number in range(1, 9))
    mail += "9. How large may an SQS message be?\n\nThanks,\nKim"
    source = prompt_blocks.block("source", "SQS keeps a message for 4 days.", id=1, title="SQS")
    found = f"{remark_on(Closeness.CLOSE)}\n"
    found += prompt_blocks.group("sources", [source])
    searches = [prompt_blocks.group("search", [found])] * 16
    reviews = []

    @tool
    def report_matches(sources: list[int], gaps: list[str], search_again: bool) -> str:
        """Takes the review."""
        reviews.append(gaps)
        return "Taken."

    reviewer = Agent(model=ExtractiveModel(), tools=[report_matches], callback_handler=None)
    await reviewer.invoke_async("\n\n".join([prompt_blocks.block("question", mail), *searches]))

    assert reviews == [["How large may an SQS message be?"]]


async def test_a_searcher_finds_the_handoff_message_in_the_text_that_strands_writes():
    """Fails when Strands rewords a receiver's input."""
    phrases = []

    @tool
    async def search(query: str) -> str:
        """Searches."""
        phrases.append(query)
        return "Nothing."

    handoff = ("handoff_to_agent", {"agent_name": "searcher", "message": "Search for: FIFO"})
    script = ScriptedModel(Reply(tools=[handoff]), "Done.")
    planner = Agent(name="planner", model=script, callback_handler=None)
    searcher = Agent(name="searcher", model=ExtractiveModel(), tools=[search], callback_handler=None)
    await Swarm([planner, searcher]).invoke_async("SQS quotas")
    assert phrases == ["FIFO"]


async def test_with_no_plan_a_searcher_searches_for_the_question():
    phrases, _ = await searched_for("SQS quotas")
    assert phrases == ["SQS quotas"]
