"""The made-up sources and the scripted model that both swarms are measured on.

The script is one function of the request. It repeats only facts that the request holds, so a fact that a
swarm loses on the way is missing further down.
"""

import itertools
import json
import re

from research.sources import prompt_blocks
from tests.support.aws_team import claims_of
from tests.support.model_server import Reply, tokens

QUESTION = "What limits the throughput of an SQS FIFO queue, and has that changed lately?"
PLAN = (
    "Search for 'Amazon SQS FIFO queue throughput quotas' and 'SQS high throughput mode partitions'. A "
    "complete answer gives the limit for each partition and each queue, with and without batching, how "
    "message groups affect it, and how it differs by Region."
)
REPLAN = (
    "Search the announcements for 'SQS FIFO throughput quota'. A complete answer gives each recent change "
    "to the quotas, with its date, the new figure and the Regions in which it applies."
)
SEARCHED = "I looked for the FIFO throughput quotas and found them."
GAP = "Recent announcements of changes to the FIFO throughput quotas."
SIGN_OFF = "I have handed this over to the next agent."

HITS, PAGES_READ, ANNOUNCEMENTS = 4, 2, 3
EXCERPT_CHARACTERS, PAGE_CHARACTERS, ANNOUNCEMENT_CHARACTERS = 600, 5000, 1200
_FILLER = "This part of the guide gives background that does not bear on the question that was asked. "
_CACHE_MINIMUM = {"haiku": 4096, "sonnet": 1024, "opus": 4096}


class Corpus:
    """An excerpt or an announcement holds `density` facts, and a whole page three times as many more."""

    def __init__(self, density):
        self.origins = {}
        """Each fact, and the title and URL of its source."""
        self._numbers = itertools.count(1)
        self.hits, self.pages, self.announcements = [], [], []
        for n in range(1, HITS + 1):
            page = {
                "title": f"Amazon SQS FIFO quotas, part {n}",
                "url": f"https://docs.aws.amazon.com/sqs/fifo-{n}.html",
            }
            excerpt = self._passage(page, density, EXCERPT_CHARACTERS)
            self.hits.append({**page, "context": excerpt})
            if n <= PAGES_READ:
                rest = self._passage(page, 3 * density, PAGE_CHARACTERS - len(excerpt))
                self.pages.append(
                    {"status": "SUCCESS", "url": page["url"], "content": f"{excerpt}\n\n{rest}"}
                )
        for n in range(1, ANNOUNCEMENTS + 1):
            item = {
                "title": f"Amazon SQS raises FIFO throughput, step {n}",
                "url": f"https://aws.amazon.com/new/sqs-{n}/",
            }
            text = self._passage(item, density, ANNOUNCEMENT_CHARACTERS)
            self.announcements.append({**item, "date": f"2026-12-{n:02}", "text": text})

    def facts_in(self, text):
        return [fact for fact in self.origins if fact in text]

    def _passage(self, source, count, characters):
        facts = [
            f"In configuration {n}, each partition of a FIFO queue takes {n * 300} requests per second, "
            f"or {n * 3000} messages per second with batching."
            for n in itertools.islice(self._numbers, count)
        ]
        self.origins |= dict.fromkeys(facts, (source["title"], source["url"]))
        filler = _FILLER * round((characters - len(" ".join(facts))) / len(_FILLER))
        return f"{' '.join(facts)} {filler}".strip()


def role_of(request):
    if request.system.startswith("You answer"):
        return "writer"
    if "submit_verdicts" in request.tools:
        return "check"
    if "aws___search_documentation" in request.tools:
        return "retrieval"
    if "search_feeds" in request.tools:
        return "news"
    return "plan" if "opus" in request.model else "review"


class Script:
    """Both swarms plan, search, read and judge alike. `plain` adds only what a plain swarm needs.

    Our searcher is told to hand off in the turn in which it reads. One that is `wary` waits to see the pages.
    """

    def __init__(self, corpus, rounds, plain, wary):
        self._corpus, self._rounds, self._plain, self._waits = corpus, rounds, plain, plain or wary
        self._reviews = 0
        self._cache = PromptCache()

    def __call__(self, request):
        called = [b["toolUse"]["name"] for m in request.messages for b in m["content"] if "toolUse" in b]
        if "handoff_to_agent" in called:
            reply = Reply(SIGN_OFF)
        else:
            reply = getattr(self, f"_{role_of(request)}")(request, len(called))
        reply.usage = self._cache.usage(request)
        return reply

    def _writer(self, request, calls):
        researched = calls or prompt_blocks.read("research", request.text)
        return self._answer(request) if researched else calling("execute_swarm_search", query=QUESTION)

    def _plan(self, request, calls):
        if self._reviews:
            return calling("handoff_to_agent", agent_name="WhatsNewSearchAgent", message=REPLAN)
        return calling("handoff_to_agent", agent_name="RetrievalAgent", message=PLAN)

    def _retrieval(self, request, calls):
        found = request.text
        if self._corpus.hits[0]["context"] not in found:
            return calling(
                "aws___search_documentation", search_phrase="Amazon SQS FIFO queue throughput quotas"
            )
        handoff = self._hand_to_review(request, "documentation")
        if self._corpus.facts_in(self._corpus.pages[0]["content"])[-1] in found:
            return handoff
        read = calling("aws___read_documentation", requests=[{"url": p["url"]} for p in self._corpus.pages])
        return read if self._waits else Reply(tools=read.tools + handoff.tools)

    def _news(self, request, calls):
        if calls == 0:
            return calling("search_feeds", query="SQS FIFO throughput")
        return self._hand_to_review(request, "announcements")

    def _review(self, request, calls):
        self._reviews += 1
        passed = self._reviews == self._rounds
        if not self._plain:
            return calling("submit_review", score=85 if passed else 55, gaps=[] if passed else [GAP])
        if passed:
            return Reply("Scored 85.")
        return calling("handoff_to_agent", agent_name="PlanAgent", message=GAP, context={"score": 55})

    def _check(self, request, calls):
        """Each verdict has the longest quotation that the checker is asked for."""
        passages = "".join(each.text for each in prompt_blocks.read("source", request.text))
        verdicts = [
            {
                "id": number,
                "verdict": "supported" if uncited(claim) in passages else "not_stated",
                "quote": " ".join(claim.split()[:5]),
            }
            for number, claim in claims_of(request).items()
        ]
        return calling("submit_verdicts", claims=verdicts)

    def _hand_to_review(self, request, key):
        """The plain swarm retypes the facts that its tools gave it, and none of the prose around them."""
        handoff = {"agent_name": "ReviewAgent", "message": SEARCHED}
        if self._plain:
            results = json.dumps(request.messages[1:])
            findings = self._by_source(results).items()
            handoff["context"] = {
                key: [{"title": t, "url": url, "facts": facts} for (t, url), facts in findings]
            }
        return calling("handoff_to_agent", **handoff)

    def _answer(self, request):
        """Each fact once, cited. Code lists our sources; in the plain swarm the model has to."""
        findings = self._by_source(request.text)
        if self._plain:
            numbers = {url: n for n, (_, url) in enumerate(findings, 1)}
        else:
            numbers = {
                b.attributes["url"]: b.attributes["id"] for b in prompt_blocks.read("source", request.text)
            }
        lines = [f"- {fact[:-1]} [{numbers[url]}]." for (_, url), facts in findings.items() for fact in facts]
        if self._plain:
            lines += [f"{numbers[url]}. [{title}]({url})" for title, url in findings]
        return Reply("\n".join(["## SQS FIFO throughput", "", *lines]))

    def _by_source(self, text):
        findings = {}
        for fact in self._corpus.facts_in(uncited(text)):
            findings.setdefault(self._corpus.origins[fact], []).append(fact)
        return findings


def uncited(text):
    return re.sub(r" \[\d+\]", "", text)


def calling(tool, **arguments):
    return Reply(tools=[(tool, arguments)])


class PromptCache:
    """Bedrock's rule: a prefix that ends at a cache point is kept if it is long enough for the model."""

    def __init__(self):
        self._kept = set()

    def usage(self, request):
        minimum = next(size for name, size in _CACHE_MINIMUM.items() if name in request.model)
        tools = request.body.get("toolConfig", {}).get("tools", [])
        content = [block for message in request.messages for block in message["content"]]
        prefix, size, read, kept = request.model, 0, 0, 0
        for block in (*tools, *request.body.get("system", []), *content):
            if "cachePoint" not in block:
                prefix, size = hash((prefix, json.dumps(block))), size + tokens(block)
                read = size if prefix in self._kept else read
            elif size >= minimum:
                self._kept.add(prefix)
                kept = size
        written = max(0, kept - read)
        return {
            "inputTokens": size - read - written,
            "cacheReadInputTokens": read,
            "cacheWriteInputTokens": written,
        }
