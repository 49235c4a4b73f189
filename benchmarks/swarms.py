"""Our swarm against a plain one, on one scripted stand-in for Bedrock: python -m benchmarks.swarms

Calls and tokens are counted from the real requests, and time is taken by the clock, from the question to the
answer. Exits 1 when a target is missed. With `densities`, it also varies how many facts a passage holds.
"""

import asyncio
import json
import os
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from unittest.mock import patch

from benchmarks import plain_swarm
from benchmarks.paced import PacedBedrock, dollars, input_tokens
from benchmarks.swarm_script import QUESTION, Corpus, Script, role_of, uncited
from benchmarks.targets import MISSED, report
from research.config.settings import Settings, SourceSettings
from research.engine.session import Session
from research.run import events as ev
from tests.support.feeds import FeedServer, rss
from tests.support.knowledge import KnowledgeServer

USUAL_DENSITY = 2
MOST_CALLS = {1: 5, 2: 10}
"""Not counting the checker's."""
MOST_TIME, MOST_COST = 0.52, 1.0
SLOW_CONNECT_SECONDS = 6


@dataclass(frozen=True)
class Measure:
    calls: int
    checks: int
    """The checker's calls, which are not among `calls`."""
    input_tokens: int
    output_tokens: int
    first_word: float | None
    seconds: float
    dollars: float
    retrieved: int
    reviewed: int
    """How many of the retrieved facts were in the reviewer's last input."""
    written_from: int


@contextmanager
def stand_ins(corpus, rounds, plain=False, slowness=1.0, wary=False):
    """With none of the user's own AWS or research-tui settings, so that nothing reaches a real account."""
    pages = {"aws___read_documentation": {"content": {"result": corpus.pages}}}
    with (
        PacedBedrock(Script(corpus, rounds, plain, wary), slowness) as bedrock,
        KnowledgeServer(corpus.hits, results=pages) as knowledge,
        FeedServer(rss(corpus.announcements)) as feed,
        tempfile.TemporaryDirectory() as home,
    ):
        kept = {
            name: os.environ[name] for name in os.environ if not name.startswith(("AWS_", "RESEARCH_TUI_"))
        }
        absent = os.path.join(home, "absent")
        files = {"RESEARCH_TUI_HOME": home, "AWS_CONFIG_FILE": absent, "AWS_SHARED_CREDENTIALS_FILE": absent}
        with patch.dict(os.environ, kept | files | bedrock.environment(), clear=True, no_proxy="127.0.0.1"):
            yield bedrock, knowledge, feed


def measure(rounds, team="aws", density=USUAL_DENSITY, slowness=1.0, wary=False):
    """With no team, the plain swarm."""
    corpus = Corpus(density)
    with stand_ins(corpus, rounds, not team, slowness, wary) as (bedrock, knowledge, feed):
        if team:
            firsts = asyncio.run(ask_ours(team, knowledge.url, feed.url))
            first_word, seconds = firsts[ev.Text], firsts[ev.RunFinished]
        else:
            first_word, seconds = None, asyncio.run(plain_swarm.ask(QUESTION, knowledge.url, feed.url))
    requests = bedrock.requests
    served = corpus.hits + corpus.pages + (corpus.announcements if rounds > 1 else [])
    last_input = {role_of(request): uncited(request.text) for request in requests}
    checks = sum(role_of(request) == "check" for request in requests)
    return Measure(
        calls=len(requests) - checks,
        checks=checks,
        first_word=first_word,
        input_tokens=sum(map(input_tokens, requests)),
        output_tokens=sum(request.usage["outputTokens"] for request in requests),
        seconds=seconds,
        dollars=sum(map(dollars, requests)),
        retrieved=len(corpus.facts_in(json.dumps(served))),
        reviewed=len(corpus.facts_in(last_input.get("review", ""))),
        written_from=len(corpus.facts_in(last_input["writer"])),
    )


async def ask_ours(team, knowledge_url, feed_url, waits_for_server=True):
    """The seconds from the question to the first event of each kind."""
    ready = ("up",) if waits_for_server else ("up", "connecting")
    session = Session(Settings(team=team, feeds=(feed_url,), sources=SourceSettings(knowledge_url)))
    try:
        session.warm_up()
        while not (session.status.models and any(each.state in ready for each in session.status.sources)):
            await asyncio.sleep(0.01)
        asked, firsts = time.monotonic(), {}
        async for event in session.ask(QUESTION):
            firsts.setdefault(type(event), time.monotonic() - asked)
        assert event.status == "completed", event.reason
        return firsts
    finally:
        session.close()


def plan_begins(connect_seconds):
    with stand_ins(Corpus(USUAL_DENSITY), 1, slowness=0) as (_, knowledge, feed):
        knowledge.delays["initialize"] = connect_seconds
        return asyncio.run(ask_ours("aws", knowledge.url, feed.url, waits_for_server=False))[ev.ModelStarted]


def describe(m):
    facts = f"{m.reviewed} of {m.retrieved} facts reviewed and {m.written_from} written from"
    tokens = f"{m.input_tokens:,} / {m.output_tokens:,} tokens"
    first_word = f"the first word at {m.first_word:.1f} s, " if m.first_word else ""
    return f"{m.calls} + {m.checks} calls, {tokens}, {first_word}{m.seconds:.1f} s, ${m.dollars:.4f}, {facts}"


def compare(rounds, density):
    """The targets of time and cost are for one round, the usual density and a searcher that does as told."""
    case, plain = f"{rounds} round(s), {density} facts", measure(rounds, None, density)
    report(f"{case}, plain", describe(plain))
    for wary in (False, True):
        ours, name = measure(rounds, density=density, wary=wary), f"{case}, {'wary' if wary else 'ours'}"
        loses_nothing = ours.retrieved == ours.reviewed == ours.written_from
        report(name, describe(ours), loses_nothing and ours.calls <= MOST_CALLS[rounds])
        time_ratio, cost_ratio = ours.seconds / plain.seconds, ours.dollars / plain.dollars
        has_targets = (rounds, density, wary) == (1, USUAL_DENSITY, False)
        met = not has_targets or (time_ratio <= MOST_TIME and cost_ratio <= MOST_COST)
        report(f"{name}, against plain", f"{time_ratio:.3f}× the time, {cost_ratio:.3f}× the cost", met)


def main():
    for rounds in MOST_CALLS:
        compare(rounds, USUAL_DENSITY)
    for density in (1, 3) if "densities" in sys.argv else ():
        compare(1, density)
    quick = measure(1, "aws-quick")
    report("aws-quick", describe(quick), quick.calls <= 2)
    at_once, slow = plan_begins(0), plan_begins(SLOW_CONNECT_SECONDS)
    figure = f"{slow * 1000:.0f} ms, against {at_once * 1000:.0f} ms when it answers at once"
    report(
        f"Plan's call while a server takes {SLOW_CONNECT_SECONDS} s to connect", figure, slow < at_once + 0.1
    )
    return 1 if MISSED else 0


if __name__ == "__main__":
    sys.exit(main())
