"""A scripted model for the `aws` and `aws-parallel` teams: `BedrockServer(AwsTeam())`.

Left alone it does a healthy run against `KnowledgeServer` and `FeedServer`. A healthy reply depends on the
request alone, so the same script serves follow-ups, forks and retries.
"""

import re

from research.sources import prompt_blocks
from research.teams.rules import ratings, trials
from research.text.word_lists import word_lists
from tests.support.bedrock import Reply

ORCHESTRATOR, PLAN, RETRIEVAL, NEWS, REVIEW = AGENTS = (
    "OrchestratorAgent",
    "PlanAgent",
    "RetrievalAgent",
    "WhatsNewSearchAgent",
    "ReviewAgent",
)
CHECK = "CheckAgent"
TESTED = "a local model under test"
QUESTION = "How fast is an SQS FIFO queue?"
VAGUE = "how fast is a fifo queue"
"""No rule can tell that this needs research, so the orchestrator is asked."""
QUERY = "SQS FIFO queue throughput"
ANSWER = "Each partition of a FIFO queue takes 300 requests per second [1]."
WRONG = ANSWER.replace("300", "800")
CONTRADICTED = {"verdict": "contradicted", "quote": "300 requests", "reason": "It is 300."}
"""What the checker says of a claim with the wrong figure."""
GAP = "The visibility timeout"
SEARCH = "aws___search_documentation"
PHRASES = ("SQS FIFO throughput", "SQS visibility timeout", "S3 multipart upload", "S3 Versioning")
"""One for each round. Each finds another page of the Knowledge stand-in."""

_PROMPTS = {
    "You answer questions about AWS": ORCHESTRATOR,
    "You answer simple questions": ORCHESTRATOR,  # The one agent of aws-quick writes as that does.
    "You plan the research": PLAN,
    "You find AWS documentation": RETRIEVAL,
    "You find AWS announcements": NEWS,
    "You check an answer": CHECK,
    "You judge whether": REVIEW,
}


def calling(tool, **arguments):
    return Reply(tools=[(tool, arguments)])


def handoff(target, message="Over to you.", **arguments):
    """A tool use, for `Reply(tools=[...])`."""
    return "handoff_to_agent", {"agent_name": target, "message": message, **arguments}


def handing(*targets, text="", **arguments):
    return Reply(text, [handoff(target, **arguments) for target in targets])


def scoring(score, *gaps):
    return calling("submit_review", score=score, gaps=list(gaps))


def rating(word, *gaps):
    """A local reviewer's reply."""
    return calling("submit_review", answered=word, gaps=list(gaps))


def claims_of(request):
    """The text of each claim that the checker is shown, by its id."""
    return {
        int(number): text for number, text in re.findall(r'(?s)<claim id="(\d+)">(.*?)</claim>', request.text)
    }


def judging(verdicts=None, **more):
    """A checker. A claim that holds a key of `verdicts` gets its value, which is a verdict or all the fields.

    With None, the claim is left out. Any other claim is supported.
    """

    def reply(request):
        claims = []
        for number, text in claims_of(request).items():
            given = next((value for part, value in (verdicts or {}).items() if part in text), "supported")
            if given:
                claims.append({"id": number, **({"verdict": given} if isinstance(given, str) else given)})
        return calling("submit_verdicts", claims=claims, **more)

    return reply


def agent_of(request):
    """Another team's agent is known by its system prompt."""
    if "Parcel" in request.text:
        return TESTED
    return next(
        (name for start, name in _PROMPTS.items() if request.system.startswith(start)), request.system
    )


def has_results(request):
    """Whether the request ends with the result of a tool."""
    return any("toolResult" in block for block in request.messages[-1]["content"])


def round_of(request):
    """Counted from 0."""
    reviews = prompt_blocks.read("review", request.text)
    return int(reviews[0].attributes["round"]) if reviews else 0


class AwsTeam:
    """`scores` has one score for each round, and the last is repeated. With `news`, Plan asks both searchers.

    `replies` overrides agents by name, and may be changed later. A value is a Reply, a text, a function of
    the request, or a list of those that is used up a call at a time. None, anywhere, is the healthy reply.
    `answer` overrides only the orchestrator's call that writes.
    """

    def __init__(self, scores=(90,), news=False, answer=None, **replies):
        self.scores = scores
        self.news = news
        self.answer = answer
        self.replies = replies

    def __call__(self, request):
        return _next_reply(self.replies.get(agent_of(request)), request) or self.healthy(request)

    def healthy(self, request):
        name, number = agent_of(request), round_of(request)
        phrase = PHRASES[number % len(PHRASES)]
        if name == ORCHESTRATOR:
            if has_results(request) or "Write the answer now" in request.text or not request.tools:
                return _next_reply(self.answer, request) or _written(request)
            return calling("execute_swarm_search", query=QUERY)
        if name == CHECK:
            return judging({"800": CONTRADICTED})(request)
        if name == TESTED:
            return _passing_the_test(request)
        if name == REVIEW:
            score = self.scores[min(number, len(self.scores) - 1)]
            if ratings.INSTRUCTION in request.system:
                return rating("partly", GAP) if score < 70 else rating("fully")
            return scoring(score, GAP) if score < 70 else scoring(score)
        if name == PLAN:
            targets = [RETRIEVAL, NEWS] if self.news else [RETRIEVAL]
            return _passing_on(request, targets, f"Search for {phrase}.", {"phrases": [phrase]})
        if name == RETRIEVAL and SEARCH in request.tools and not has_results(request):
            return calling(SEARCH, search_phrase=phrase, limit=1)
        if name == NEWS and not has_results(request):
            return calling("search_feeds", query=phrase, limit=1)
        assert name in AGENTS, f"No reply is scripted for {name!r}"
        return _passing_on(request, [REVIEW], f"Looked for {phrase}.", {"searched": phrase})


def _passing_the_test(request):
    known = word_lists(trials.__file__)
    if "submit_verdicts" in request.tools:
        return judging({case["claim"]: case["right"][0] for case in known["checker"]["cases"]})(request)
    sources = known["reviewer"]["sources"]
    shown = [prompt_blocks.read(tag, request.text)[0].text for tag in ("source", "question")]
    case = next(c for c in known["reviewer"]["cases"] if [sources[c["source"]], c["question"]] == shown)
    return rating(case["right"][0])


def _written(request):
    """In a graph, the announcement may have arrived first and taken the number 1."""
    sources = prompt_blocks.read("source", request.text)
    number = next((each.attributes["id"] for each in sources if "300 requests" in each.text), "1")
    return Reply(ANSWER.replace("[1]", f"[{number}]"), chunk=12)


def _passing_on(request, targets, message, context):
    """A graph's node has no handoff tool, and just replies."""
    if "handoff_to_agent" in request.tools:
        return handing(*targets, message=message, context=context)
    return Reply(message)


def _next_reply(override, request):
    if isinstance(override, list):
        override = override.pop(0) if override else None
    if callable(override):
        override = override(request)
    return Reply(override) if isinstance(override, str) else override
