"""Small local models: their calls are forced, and their scores are trusted only after a test."""

import pytest

from research.engine.doctor import diagnose
from research.run import events as ev
from tests.support.aws_team import (
    ANSWER,
    ORCHESTRATOR,
    PLAN,
    RETRIEVAL,
    REVIEW,
    TESTED,
    AwsTeam,
    agent_of,
    scoring,
)
from tests.support.bedrock import Reply
from tests.support.knowledge import PAGES
from tests.support.providers import serve  # noqa: F401

QUOTED = PAGES[0]["context"].partition(". ")[0].rstrip(".")
NOISY = {TESTED: scoring(78), REVIEW: scoring(78)}


@pytest.fixture
def local(harness, serve):  # noqa: F811
    def start(script, provider="ollama", **settings):
        harness.bedrock = serve(provider, script)
        harness.open(script, provider=provider, model="small", **settings)
        return harness

    return start


def talking_unless_forced(request):
    is_forced = request.body.get("format") or request.body.get("tool_choice") not in (None, "auto")
    return AwsTeam()(request) if is_forced or not request.tools else Reply("I would rather talk.")


def warnings(run):
    return [notice.text for notice in run.of(ev.Notice) if notice.warning]


@pytest.mark.parametrize("provider", ["ollama", "openai"])
async def test_handoffs_and_the_review_are_forced_and_the_reviewer_is_tested_once(local, provider):
    harness = local(talking_unless_forced, provider)
    first = await harness.ask()

    assert (first.end.status, first.end.score, warnings(first)) == ("completed", 90, [])
    assert [handoff.made_by for handoff in first.handoffs if handoff.kind == "swarm"] == ["model", "model"]
    assert len(first.requests(TESTED)) == 6

    harness.open(talking_unless_forced, provider=provider, model="small")
    assert not (await harness.ask()).requests(TESTED)


async def test_a_writer_in_a_team_with_no_orchestrator_is_left_to_write(local):
    run = await local(lambda request: Reply("Words."), team="editorial").ask()

    assert run.end.written == "Words." and not any(each.body.get("format") for each in run.requests())


async def test_a_searcher_that_would_go_on_for_ever_is_made_to_hand_off(local):
    phrases = iter(["S3 Versioning", "S3 multipart upload", "SQS visibility timeout"])

    def searching(request):
        if "anyOf" in request.body["format"]:
            return Reply(tools=[("aws___search_documentation", {"search_phrase": next(phrases)})])
        return None

    run = await local(AwsTeam(RetrievalAgent=searching)).ask()

    assert (run.end.status, len(run.requests(RETRIEVAL))) == ("completed", 4)


async def test_a_server_that_refuses_the_schema_is_asked_without_it(local):
    refusal, team = Reply(error=(500, "invalid JSON schema in format")), AwsTeam()
    run = await local(lambda request: refusal if request.body.get("format") else team(request)).ask()

    assert (run.end.status, run.of(ev.Retrying)) == ("completed", [])


@pytest.mark.parametrize(
    ("provider", "team"), [("ollama", "aws"), ("openai", "aws"), ("ollama", "aws-parallel")]
)
async def test_a_reviewer_that_cannot_tell_passages_apart_does_not_review_and_the_run_is_partial(
    local, provider, team
):
    run = await local(AwsTeam(**NOISY), provider, team=team).ask()

    assert "small gave 78 to a passage that answers and 78 to one that does not" in warnings(run)[0]
    assert (run.requests(REVIEW), run.end.score, run.findings) == ([], None, [])
    assert (run.end.status, len(run.requests(ORCHESTRATOR))) == ("partial", 1)
    assert run.end.reason.startswith("small failed the test that a local reviewer must pass")
    assert run.end.written.startswith(ANSWER.partition("[")[0])


async def test_no_rule_adds_the_citations_that_a_small_model_leaves_out(local):
    run = await local(AwsTeam(answer=f"{QUOTED}.", **NOISY)).ask()

    assert (run.end.status, run.end.written) == ("partial", f"{QUOTED}.")


async def test_a_reviewer_that_cannot_be_tested_is_not_trusted_and_is_tested_again(local):
    harness = local(AwsTeam(**{TESTED: [Reply(error=(500, "busy"))]}))
    first = await harness.ask()

    assert "could not be tested (service error)" in warnings(first)[0]
    assert (first.end.status, "could not be given the test" in first.end.reason) == ("partial", True)
    assert (await harness.ask()).end.score == 90


async def test_doctor_tests_the_reviewer_each_time_and_one_lucky_trial_does_not_pass(local):
    def script(request):
        return team(request) if agent_of(request) == TESTED else Reply("OK")

    async def verdict():
        return next(
            each for each in [c async for c in diagnose(harness.session.settings)] if each.name == "reviewer"
        )

    team = AwsTeam(**{TESTED: [scoring(85), scoring(0), scoring(45), scoring(80)]})
    harness = local(script)

    failed, passed = await verdict(), await verdict()
    assert (failed.ok, passed.ok) == (False, True)
    assert "gave 45 to a passage that answers and 80" in failed.detail and "does not review" in failed.detail


@pytest.mark.parametrize(
    ("most", "parameters", "setting", "sent"),
    [
        (131_072, "", None, 16_384),
        (8192, "", None, 8192),
        (131_072, "stop x\nnum_ctx    65536", None, 65_536),
        (131_072, "num_ctx 65536", 4096, 4096),
    ],
)
async def test_ollama_is_told_the_size_of_the_context(local, most, parameters, setting, sent):
    harness = local(AwsTeam(), models={"context_tokens": setting})
    harness.bedrock.shown = {"model_info": {"qwen.context_length": most}, "parameters": parameters}

    assert {each.body["options"]["num_ctx"] for each in (await harness.ask()).requests()} == {sent}


async def test_passages_are_cut_before_ollama_can_drop_the_question(local):
    harness = local(AwsTeam(), models={"context_tokens": 4096})
    text = "\n\n".join([*(f"Note {n} is on billing. " * 30 for n in range(40)), PAGES[0]["context"]])
    harness.knowledge.results["aws___search_documentation"] = {
        "content": {"result": [PAGES[0] | {"context": text}]}
    }
    run = await harness.ask()

    assert run.end.status == "completed" and "context_tokens" in warnings(run)[0]
    assert max(each.usage["inputTokens"] for each in run.requests()) < 4096
    assert all(
        "How fast" in run.requests(agent)[-1].text for agent in (PLAN, RETRIEVAL, REVIEW, ORCHESTRATOR)
    )


@pytest.mark.parametrize("provider", ["ollama", "openai", "anthropic"])
async def test_a_proxy_for_other_programs_leaves_a_server_on_this_machine_alone(local, monkeypatch, provider):
    monkeypatch.setenv("ALL_PROXY", "socks4://127.0.0.1:9")
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:9")

    assert (await local(AwsTeam(), provider).ask()).end.status == "completed"
