"""Accounts that refuse a model, inputs that are too long, and models that keep getting a call wrong."""

import base64
from dataclasses import replace

import pytest

from research.observe.forking import Fork
from research.run import events as ev
from research.sources import prompt_blocks
from tests.support.aws_team import (
    ORCHESTRATOR,
    PLAN,
    QUERY,
    RETRIEVAL,
    REVIEW,
    SEARCH,
    VAGUE,
    AwsTeam,
    calling,
)
from tests.support.bedrock import Reply

HAIKU, SONNET, OPUS = (
    f"us.anthropic.claude-{name}" for name in ("haiku-4-5-20251001-v1:0", "sonnet-4-6", "opus-4-6-v1")
)
DENIED = Reply(error=("AccessDeniedException", "No identity-based policy allows the action."))
TOO_LONG = Reply(error=("ValidationException", "Input is too long for requested model."))


def refusing(refusals):
    team = AwsTeam(scores=(50, 90))
    return lambda request: refusals.get(request.model) or team(request)


def warnings(run):
    return [notice.text for notice in run.of(ev.Notice) if notice.warning]


@pytest.mark.parametrize(
    ("denied", "agent", "stand_in"),
    [
        ([OPUS], PLAN, SONNET),
        ([SONNET], REVIEW, HAIKU),
        ([HAIKU], RETRIEVAL, SONNET),
        ([OPUS, SONNET], PLAN, HAIKU),
    ],
)
async def test_the_nearest_tier_stands_in_for_a_refused_default(harness, denied, agent, stand_in):
    run = await harness.run(refusing(dict.fromkeys(denied, DENIED)))

    assert (run.end.status, run.findings, run.requests(agent)[-1].model) == ("completed", [], stand_in)
    assert [each.model for each in run.requests() if each.model in denied] == denied, "Each is tried once"
    assert len(warnings(run)) == len(denied)
    assert warnings(run)[-1].startswith(f"{stand_in} stands in for {denied[-1]}: access was denied. Allow")


async def test_a_model_that_is_allowed_again_is_used_at_the_next_question(harness):
    await harness.run(refusing(refusals := {OPUS: DENIED}))
    refusals.clear()
    run = await harness.ask()

    assert (run.requests(PLAN)[-1].model, warnings(run)) == (OPUS, [])


async def test_when_every_model_is_refused_the_reason_names_each(harness):
    unpaid = Reply(
        error=("AccessDeniedException", "Model access is denied due to INVALID_PAYMENT_INSTRUMENT")
    )
    run = await harness.run(refusing({OPUS: unpaid, SONNET: DENIED, HAIKU: DENIED}))

    assert (run.end.status, len(run.requests())) == ("failed", 3)
    assert run.end.reason.startswith(f"{PLAN} failed on {HAIKU}")
    assert f"{OPUS} was refused too: the account cannot pay" in run.end.reason
    assert run.end.reason.endswith(f"{SONNET} was refused too.")


@pytest.mark.parametrize("settings", [{"model": OPUS}, {"models": {"deep": OPUS}}])
async def test_a_model_that_the_user_chose_is_never_swapped(harness, settings):
    run = await harness.run(refusing({OPUS: DENIED}), **settings)

    assert (run.end.status, [each.model for each in run.requests()]) == ("failed", [OPUS])


@pytest.mark.parametrize(
    ("code", "message", "advice"),
    [
        ("ResourceNotFoundException", "Model use case details have not been submitted", "model catalog"),
        ("AccessDeniedException", "FTUFormNotFilled", "model catalog"),
        (
            "AccessDeniedException",
            "with an explicit deny in a service control policy",
            "organisation's policy",
        ),
        (
            "AccessDeniedException",
            "aws-marketplace:Subscribe is denied by a service control policy",
            "its admin",
        ),
        (
            "AccessDeniedException",
            "Not authorized due to private marketplace eligibility",
            "approve the model",
        ),
        ("AccessDeniedException", "INVALID_PAYMENT_INSTRUMENT. Your AWS Marketplace subscription", "Billing"),
        ("AccessDeniedException", "Your subscription for this model is still being processed", "15 minutes"),
        ("ValidationException", "Anthropic models: not allowed from unsupported countries", "its country"),
    ],
)
async def test_each_refusal_of_an_account_has_its_own_advice(harness, code, message, advice):
    run = await harness.run(refusing({OPUS: Reply(error=(code, message))}))

    assert (run.end.status, advice in warnings(run)[0]) == ("completed", True)


async def test_passages_are_cut_until_the_input_fits(harness):
    def passages(request):
        return "".join(each.text for each in prompt_blocks.read("source", request.text))

    team, filler = (
        AwsTeam(),
        "\n\n".join(f"Paragraph {number} is about billing. " * 20 for number in range(20)),
    )
    page = {
        "title": "FIFO",
        "url": "https://example.com/q",
        "context": f"{filler}\n\nSQS FIFO takes 300 requests.",
    }
    harness.knowledge.results[SEARCH] = {"content": {"result": [page]}}
    run = await harness.run(lambda request: TOO_LONG if len(passages(request)) > 4000 else team(request))

    assert run.end.status == "completed"
    assert all("300 requests" in passages(run.requests(agent)[-1]) for agent in (REVIEW, ORCHESTRATOR))
    assert ["budget_characters" in text for text in warnings(run)] == [True, True], "One for each model"
    assert len(run.state.sources[1].text) > len(filler), "The run keeps them whole"
    assert "context_dropped" not in [finding.kind for finding in run.state.findings], "It was on purpose"


async def test_an_input_that_is_too_long_without_passages_is_not_sent_again(harness):
    run = await harness.run(AwsTeam(PlanAgent=TOO_LONG))

    assert (run.end.status, len(run.requests()), "too long" in run.end.reason) == ("failed", 1, True)


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        (calling("submit_review", score="85/100"), 85),
        (calling("submit_review", score=77.5, gaps=None), 77),
        (calling("submit_review", Rating="9 out of 10", why="Good."), 90),
        (Reply("Coverage is 50/55.\n\n**Total score:** 88/100"), 88),
        (Reply('{"name": "submit_review", "arguments": {"score": 91}}'), 91),
    ],
)
async def test_a_score_is_read_however_it_is_written(harness, reply, score):
    run = await harness.run(AwsTeam(ReviewAgent=reply))

    assert (run.end.status, run.end.score, len(run.requests(REVIEW))) == ("completed", score, 1)


BAD_SCORE, TALK = calling("submit_review", score="high"), Reply("They look fine.")


@pytest.mark.parametrize(
    "replies",
    [[BAD_SCORE, BAD_SCORE], [TALK, BAD_SCORE], [BAD_SCORE, TALK], [calling("grade"), calling("rate")]],
)
async def test_a_reviewer_gets_one_more_try_and_no_more(harness, replies):
    run = await harness.run(AwsTeam(ReviewAgent=list(replies)))

    assert (run.end.status, run.end.score, len(run.requests(REVIEW))) == ("partial", None, 2)


@pytest.mark.parametrize(
    ("reply", "calls"),
    [(calling("no_such_tool"), 3), (calling(SEARCH), 3), (calling(SEARCH, search_phrase="S3"), 4)],
)
async def test_an_agent_whose_calls_lead_nowhere_is_routed_on(harness, reply, calls):
    run = await harness.run(AwsTeam(RetrievalAgent=reply))

    assert (run.end.status, len(run.requests(RETRIEVAL))) == ("completed", calls)


async def test_a_fork_gives_encrypted_reasoning_back_unchanged(harness):
    sealed = bytes(range(256))
    thinking = replace(calling("execute_swarm_search", query=QUERY), sealed=sealed)
    parent = await harness.run(AwsTeam(OrchestratorAgent=[thinking]), question=VAGUE)
    fork = await harness.fork(Fork.of(parent.stored(), 2)).finish()

    given = fork.requests(ORCHESTRATOR)[-1].messages[1]["content"][0]
    assert base64.b64decode(given["reasoningContent"]["redactedContent"]) == sealed
