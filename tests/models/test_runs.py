"""Whole runs of the `aws` team through `ask --json`, on each provider's stand-in."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.support.aws_team import REVIEW, TESTED, AwsTeam, agent_of
from tests.support.bedrock import Reply
from tests.support.knowledge import PAGES, KnowledgeServer
from tests.support.providers import SERVERS

ANSWER = "Each partition takes 300 requests per second [1]."
SONNET = "us.anthropic.claude-sonnet-4-6"


def calling(tool, **arguments):
    return Reply(tools=[(tool, arguments)])


def team(request):
    has_result = len(request.messages) > 1
    if agent_of(request) in (TESTED, REVIEW) or "submit_verdicts" in request.tools:
        return AwsTeam()(request)
    if is_writing(request):
        return Reply(ANSWER, chunk=8)
    if "aws___search_documentation" not in request.tools:
        return calling("handoff_to_agent", agent_name="RetrievalAgent", message="Find the FIFO quotas.")
    if has_result:
        return calling("handoff_to_agent", agent_name="ReviewAgent", message="Found them.")
    return calling("aws___search_documentation", search_phrase="SQS FIFO throughput", limit=1)


def is_writing(request):
    return "Write the answer now" in request.text


@pytest.fixture
def ask(home, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))

    def run(*options, models=""):
        (home / "config.toml").write_text(
            f'feeds = []\n[sources]\nknowledge_url = "{knowledge.url}"\n'
            f"[models]\nretry_seconds = 0.01\n{models}"
        )
        program = Path(sys.executable).with_name("research-tui")
        done = subprocess.run(
            [program, "ask", "How fast is a FIFO queue?", "--json", *options],
            capture_output=True,
            timeout=120,
        )
        assert done.stderr == b""
        return done.returncode, [json.loads(line) for line in done.stdout.splitlines()]

    with KnowledgeServer() as knowledge:
        yield run


def of_type(kind, events):
    return [event for event in events if event["type"] == kind]


def test_a_run_says_why_its_prompts_are_not_cached(serve, ask):
    serve("bedrock", team)
    _, events = ask("--model", "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/a1b2c3")
    [notice] = [each for each in of_type("notice", events) if "not cached" in each["text"]]
    assert notice["warning"] and "allow bedrock:GetInferenceProfile" in notice["text"]


def assert_failed_in_review(code, events, step):
    end = events[-1]
    assert (code, end["status"]) in ((1, "failed"), (3, "partial"))
    assert f"ReviewAgent failed on {SONNET} in us-east-1" in end["reason"]
    assert step in end["reason"]
    assert end["sources"][0]["url"] == PAGES[0]["url"]


@pytest.mark.parametrize(
    ("reply", "calls", "step"),
    [
        (Reply(error=("ExpiredTokenException", "The token is expired")), 1, "Renew them"),
        (
            Reply(error=("ResourceNotFoundException", "Model use case details are missing")),
            1,
            "use-case form",
        ),
        (Reply(error=("AccessDeniedException", "Not authorized")), 1, "InvokeModelWithResponseStream"),
        (Reply(error=("ValidationException", "The provided model identifier is invalid.")), 1, "prefix"),
        (Reply(error=("ValidationException", "The text field is blank.")), 1, "new conversation"),
        (
            Reply(error=("ValidationException", "Input is too long for requested model.")),
            1,
            "budget_characters",
        ),
        (Reply(error=("ThrottlingException", "Too many requests")), 2, "Service Quotas"),
        (Reply("Half", stream_error=("serviceUnavailableException", "Try later")), 2, "status page"),
        (Reply("Half", cut=True), 2, "connection cut"),
        (Reply(no_stop=True), 2, "connection cut"),
        (Reply("Half", stop_reason="max_tokens"), 2, "raise max_tokens"),
    ],
)
async def test_a_failure_that_lasts_is_explained_and_keeps_the_sources(harness, reply, calls, step):
    run = await harness.run(AwsTeam(ReviewAgent=reply), models={"attempts": 2, "balanced": SONNET})

    assert (run.end.status, len(run.requests(REVIEW))) == ("partial", calls)
    assert f"{REVIEW} failed on {SONNET} in us-east-1" in run.end.reason and step in run.end.reason
    assert run.end.sources[0].url == PAGES[0]["url"]


@pytest.mark.parametrize(
    ("profile", "step"),
    [
        ("", "no AWS credentials"),
        (
            "sso_start_url = https://example.awsapps.com/start\nsso_region = us-east-1\n"
            "sso_account_id = 111122223333\nsso_role_name = Reader",
            "Run `aws sso login`",
        ),
    ],
)
def test_credentials_that_lapse_in_mid_run_keep_the_sources(serve, ask, monkeypatch, tmp_path, profile, step):
    config = tmp_path / "aws-config"
    config.write_text("[default]\naws_access_key_id = AKIAFORNOW\naws_secret_access_key = only-for-now\n")

    def script(request):
        if len(request.messages) > 1:
            config.write_text(f"[default]\n{profile}\n")
        return team(request)

    serve("bedrock", script)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert_failed_in_review(*ask(), step)


@pytest.mark.parametrize("provider", SERVERS)
def test_each_provider_completes_a_run_through_passing_faults_with_no_doubled_text(serve, ask, provider):
    throttle, outage = (
        ("ThrottlingException", "serviceUnavailableException") if provider == "bedrock" else (429, 500)
    )
    half = ANSWER[:20]
    faults = {
        "throttled": Reply(error=(throttle, "Slow down")),
        "service error": Reply(half, stream_error=(outage, "Oops")),
        "the reply stalled": Reply(hold=threading.Event()),
        "connection cut": Reply(half, cut=True),
    }
    replies = [*faults.values(), Reply(half, no_stop=True), Reply(half, stop_reason="max_tokens")]
    server = serve(
        provider, lambda request: replies.pop(0) if replies and is_writing(request) else team(request)
    )

    code, events = ask("--provider", provider, "--model", "m", models="attempts = 6\ntimeout_seconds = 2")

    end, retries = events[-1], of_type("retrying", events)
    assert (code, end["status"], end["written"]) == (0, "completed", ANSWER)
    assert end["answer"].count(half) == 1
    assert [retry["cause"] for retry in retries[:5]] == [*faults, "connection cut"]
    assert [retry["seconds"] for retry in retries] == pytest.approx([0.01, 0.02, 0.04, 0.08, 0.16, 0])
    assert "".join(text["text"] for text in of_type("text", events[retries[-1]["seq"] - 1 :])) == ANSWER
    billed = [each.usage for each in server.requests if each.usage]
    broken = [each["usage"] for each in of_type("model_finished", events) if each.get("estimated")]
    assert len(broken) >= 2 and all(each["input_tokens"] > 100 > each["output_tokens"] > 0 for each in broken)
    counted = end["usage"]["output_tokens"] - sum(each["output_tokens"] for each in broken)
    assert counted == sum(usage["outputTokens"] for usage in billed)
    assert end["usage"]["cost_usd"] == (0.0 if provider == "ollama" else None)


@pytest.mark.parametrize("provider", ["bedrock", "anthropic", "openai"])
def test_totals_are_the_sum_of_the_calls_with_revisits_and_cached_tokens(serve, ask, provider):
    reviews = AwsTeam(scores=(40, 90))
    fresh, output, read, written = 100, 7, 5000, 0 if provider == "openai" else 300

    def script(request):
        reply = team(request)
        if agent_of(request) == REVIEW:
            reply = reviews(request)
        reply.usage = {
            "inputTokens": fresh,
            "outputTokens": output,
            "cacheReadInputTokens": read,
            "cacheWriteInputTokens": written,
        }
        return reply

    server = serve(provider, script)
    _, events = ask("--provider", provider, *(["--model", "m"] if provider == "openai" else []))

    # Whether the first draft had ended when it was dropped, and so has figures of its own, is chance.
    [dropped] = [
        each["usage"] for each in of_type("model_finished", events) if each["stop_reason"] == "cancelled"
    ]
    whole = [
        *(r for r in server.requests if not is_writing(r)),
        [*filter(is_writing, server.requests)][-1],
    ]
    rates = [
        rate for r in whole for name, rate in (("haiku", 1), ("sonnet", 3), ("opus", 5)) if name in r.model
    ]
    premium = 1.1 if provider == "bedrock" else 1
    dollars = premium * sum(rates) * (fresh + 0.1 * read + 1.25 * written + 5 * output) / 1e6
    calls, total = len(whole), events[-1]["usage"]
    assert calls == len(of_type("model_finished", events)) - 1
    # A compatible server's checker is asked in a call of its own what is unanswered.
    assert sum(agent_of(request) != TESTED for request in whole) == (11 if provider == "openai" else 10)
    assert {kind: total[kind] and total[kind] - dropped[kind] for kind in total} == {
        "input_tokens": calls * (fresh + read + written),
        "output_tokens": calls * output,
        "cache_read_tokens": calls * read,
        "cache_write_tokens": calls * written,
        "cost_usd": None if provider == "openai" else pytest.approx(dollars),
    }
