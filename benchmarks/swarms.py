"""Our swarm against a plain one, on one scripted stand-in for Bedrock: python -m benchmarks.swarms

Calls and tokens are counted from the real requests. Time is modelled. Exits 1 when a target is missed.
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from benchmarks import plain_swarm
from benchmarks.swarm_script import QUESTION, Corpus, Script, role_of, uncited
from tests.support.bedrock import BedrockServer
from tests.support.feeds import FeedServer, rss
from tests.support.knowledge import KnowledgeServer

FIRST_TOKEN_SECONDS = 1.25
# Sonnet's published speeds run from 50 to 95. The fastest is the kindest to the baseline.
TOKENS_PER_SECOND = {"haiku": 97, "sonnet": 95, "opus": 40}
DOLLARS_PER_MILLION = {"haiku": (1, 5), "sonnet": (3, 15), "opus": (5, 25)}
CACHE_READ, CACHE_WRITE = 0.1, 1.25

USUAL_DENSITY = 2
MOST_CALLS = {1: 7, 2: 11}
MOST_TIME, MOST_COST = 0.5, 0.75


@dataclass(frozen=True)
class Measure:
    calls: int
    input_tokens: int
    output_tokens: int
    seconds: float
    dollars: float
    retrieved: int
    reviewed: int
    """How many of the retrieved facts were in the reviewer's last input."""
    written_from: int


def measure(rounds, plain, density=USUAL_DENSITY):
    corpus = Corpus(density)
    pages = {"aws___read_documentation": {"content": {"result": corpus.pages}}}
    with (
        BedrockServer(Script(corpus, rounds, plain)) as bedrock,
        KnowledgeServer(corpus.hits, results=pages) as knowledge,
        FeedServer(rss(corpus.announcements)) as feed,
        tempfile.TemporaryDirectory() as home,
        patch.dict(os.environ, environment(bedrock, home), clear=True),
    ):
        if plain:
            asyncio.run(plain_swarm.ask(QUESTION, knowledge.url, feed.url))
        else:
            ask_ours(knowledge.url, feed.url, Path(home))
    requests = bedrock.requests
    served = corpus.hits + corpus.pages + (corpus.announcements if rounds > 1 else [])
    last_input = {role_of(request): uncited(request.text) for request in requests}
    return Measure(
        calls=len(requests),
        input_tokens=sum(r.usage["totalTokens"] - r.usage["outputTokens"] for r in requests),
        output_tokens=sum(r.usage["outputTokens"] for r in requests),
        seconds=sum(map(seconds, requests)),
        dollars=sum(map(dollars, requests)),
        retrieved=len(corpus.facts_in(json.dumps(served))),
        reviewed=len(corpus.facts_in(last_input["review"])),
        written_from=len(corpus.facts_in(last_input["writer"])),
    )


def environment(bedrock, home):
    """None of the user's own AWS or research-tui settings, so that nothing reaches a real account."""
    kept = {
        name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "RESEARCH_TUI_"))
    }
    absent = os.path.join(home, "absent")
    files = {"RESEARCH_TUI_HOME": home, "AWS_CONFIG_FILE": absent, "AWS_SHARED_CREDENTIALS_FILE": absent}
    return kept | files | bedrock.environment() | {"no_proxy": "127.0.0.1"}


def ask_ours(knowledge_url, feed_url, home):
    (home / "config.toml").write_text(f'[sources]\nknowledge_url = "{knowledge_url}"\n')
    command = [Path(sys.executable).with_name("research-tui"), "ask", QUESTION, "--feed", feed_url]
    run = subprocess.run(command, capture_output=True, text=True)
    if run.returncode:
        sys.exit(f"Our swarm did not complete:\n{run.stderr}")


def of_model(table, request):
    return next(value for family, value in table.items() if family in request.model)


def seconds(request):
    return FIRST_TOKEN_SECONDS + request.usage["outputTokens"] / of_model(TOKENS_PER_SECOND, request)


def dollars(request):
    usage, (rate_in, rate_out) = request.usage, of_model(DOLLARS_PER_MILLION, request)
    cached = CACHE_READ * usage["cacheReadInputTokens"] + CACHE_WRITE * usage["cacheWriteInputTokens"]
    return ((usage["inputTokens"] + cached) * rate_in + usage["outputTokens"] * rate_out) / 1e6


def misses(rounds, ours, plain):
    targets = {
        f"at most {MOST_CALLS[rounds]} calls": ours.calls <= MOST_CALLS[rounds],
        f"at most {MOST_TIME} of the time": ours.seconds <= MOST_TIME * plain.seconds,
        f"at most {MOST_COST} of the cost": ours.dollars <= MOST_COST * plain.dollars,
        "every fact before the reviewer": ours.reviewed == ours.retrieved,
        "every fact before the writer": ours.written_from == ours.retrieved,
    }
    return [f"Missed with {rounds} round(s): {target}" for target, met in targets.items() if not met]


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|")


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def ratios(ours, plain):
    return f"{ours.seconds / plain.seconds:.2f}×", f"{ours.dollars / plain.dollars:.2f}×"


def main():
    cases = [(density, rounds) for density in (1, USUAL_DENSITY, 3) for rounds in MOST_CALLS]
    pairs = {(d, rounds): (measure(rounds, False, d), measure(rounds, True, d)) for d, rounds in cases}
    header(
        "Rounds",
        "Swarm",
        "Calls",
        "Tokens in",
        "Tokens out",
        "Time",
        "Cost",
        "Facts: found, reviewer, writer",
    )
    for rounds in MOST_CALLS:
        for name, m in zip(("ours", "plain"), pairs[USUAL_DENSITY, rounds], strict=True):
            sizes = f"{m.input_tokens:,}", f"{m.output_tokens:,}", f"{m.seconds:.1f} s", f"${m.dollars:.4f}"
            row(rounds, name, m.calls, *sizes, f"{m.retrieved}, {m.reviewed}, {m.written_from}")
    header("Facts in an excerpt", "Rounds", "Facts in all", "Time, ours over plain", "Cost, ours over plain")
    for (density, rounds), (ours, plain) in pairs.items():
        row(density, rounds, ours.retrieved, *ratios(ours, plain))
    missed = [miss for rounds in MOST_CALLS for miss in misses(rounds, *pairs[USUAL_DENSITY, rounds])]
    print("", *missed or ["Every target is met."], sep="\n")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
