"""Small local models: their calls are forced, and their judgements are trusted only after a test."""

import random
from typing import get_args

import pytest

from research.config import paths
from research.engine.doctor import diagnose
from research.run import events as ev
from research.teams.rules import trials
from research.text.word_lists import word_lists
from tests.support.aws_team import (
    AGENTS,
    ANSWER,
    CHECK,
    GAP,
    ORCHESTRATOR,
    PLAN,
    RETRIEVAL,
    REVIEW,
    TESTED,
    WRONG,
    AwsTeam,
    agent_of,
    calling,
    claims_of,
    judging,
    rating,
    scoring,
)
from tests.support.bedrock import Reply
from tests.support.knowledge import PAGES
from tests.support.providers import serve  # noqa: F401

QUOTED = PAGES[0]["context"].partition(". ")[0].rstrip(".")


def under_test(tool, reply):
    """A model that gives this reply in the test for one tool, and passes the other test."""

    def replying(request):
        if tool in request.tools:
            return reply(request) if callable(reply) else reply
        return None

    return {TESTED: replying}


NOISY = under_test("submit_review", rating("fully"))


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


def trial_of(run, tool):
    return [request for request in run.requests(TESTED) if tool in request.tools]


def warnings(run):
    return [notice.text for notice in run.of(ev.Notice) if notice.warning]


@pytest.mark.parametrize("provider", ["ollama", "openai"])
async def test_handoffs_the_review_and_the_verdicts_are_forced_and_the_model_is_tested_once(local, provider):
    harness = local(talking_unless_forced, provider)
    first = await harness.ask()

    assert (first.end.status, warnings(first)) == ("completed", [])
    assert [handoff.made_by for handoff in first.handoffs if handoff.kind == "swarm"] == ["model", "model"]
    assert [len(trial_of(first, tool)) for tool in ("submit_review", "submit_verdicts")] == [9, 10]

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

    assert "small misjudged at least 2 of 9 known passages, so it does not review" in warnings(run)[0]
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
    assert (await harness.ask()).end.status == "completed"


async def test_a_local_reviewer_is_asked_for_a_word_and_no_score_is_passed_off_as_its_own(local):
    run = await local(AwsTeam(scores=(40, 90))).ask()

    asked = run.requests(REVIEW)[0].body["format"]["properties"]
    assert (asked["answered"]["enum"], "score" in asked) == (["fully", "partly", "not"], False)
    assert [(each.answered, each.score, each.passed, each.gaps) for each in run.of(ev.Review)] == [
        ("partly", 50, False, (GAP,)),
        ("fully", 100, True, ()),
    ]
    back = next(each for each in run.handoffs if (each.source, each.target) == (REVIEW, PLAN))
    assert back.message.startswith("The question is partly answered.")
    assert back.context == {"answered": "partly", "gaps": [GAP]}
    assert (run.end.status, run.end.score) == ("completed", None)


async def test_a_review_that_fails_in_words_ends_the_run_with_a_reason_in_words(local):
    run = await local(AwsTeam(**{REVIEW: rating("Not answered.", GAP)}), limits={"rounds": 1}).ask()

    assert (run.end.status, run.of(ev.Review)[0].answered) == ("partial", "not")
    assert run.end.reason.startswith("Review did not find the question fully answered, after the limit")


@pytest.mark.parametrize("reply", [scoring(95), Reply("Score: 95"), rating("not fully")])
async def test_a_number_or_another_word_from_a_local_reviewer_is_no_review(local, reply):
    run = await local(AwsTeam(**{REVIEW: reply}), "openai").ask()

    assert (run.end.status, run.of(ev.Review), len(run.requests(REVIEW))) == ("partial", [], 2)
    assert '"fully", "partly" or "not"' in run.requests(REVIEW)[1].text


@pytest.mark.parametrize("provider", ["ollama", "openai"])
async def test_a_local_checker_gets_one_claim_a_call_and_then_says_what_is_unanswered(local, provider):
    def checker(request):
        return None if claims_of(request) else calling("submit_verdicts", claims=[], unanswered=["How big?"])

    run = await local(AwsTeam(answer=f"{ANSWER} {WRONG}", **{CHECK: checker}), provider).ask()

    first_draft = [list(claims_of(request).values()) for request in run.requests(CHECK)[:3]]
    assert sorted(first_draft) == [[], [ANSWER.replace(" [1]", "")], [WRONG.replace(" [1]", "")]]
    assert [claim.verdict for claim in run.state.claims.claims] == ["supported", "contradicted"]
    assert (run.end.status, run.state.claims.unanswered) == ("partial", ("How big?",))


async def test_only_verdicts_are_asked_of_ollama_without_chance(local):
    run = await local(AwsTeam()).ask()

    steady = {agent_of(each) for each in run.requests() if each.body["options"].get("temperature") == 0}
    assert steady == {TESTED, REVIEW, CHECK}


@pytest.mark.parametrize("verdict", ["supported", "inferred", "contradicted", "not_stated", None])
async def test_a_checker_that_always_says_the_same_checks_nothing_and_the_run_is_partial(local, verdict):
    run = await local(
        AwsTeam(**under_test("submit_verdicts", judging({"": verdict}))), team="aws-quick"
    ).ask()

    assert "small misjudged at least 2 of 10 known claims, so it does not check claims" in warnings(run)[0]
    assert (run.end.status, run.requests(CHECK), run.state.claims.checked) == ("partial", [], 0)
    assert "small failed the test that a local checker must pass" in run.end.reason


async def test_a_checker_that_cannot_be_tested_is_not_trusted_and_is_tested_again(local):
    harness = local(AwsTeam(**{TESTED: [Reply(error=(500, "busy"))]}), team="aws-quick")
    first = await harness.ask()

    assert (first.end.status, first.state.claims.checked) == ("partial", 0)
    assert "could not be given the test that a local checker must pass" in first.end.reason
    assert (await harness.ask()).end.status == "completed"


@pytest.mark.parametrize(("role", "words"), [("reviewer", ev.Rating), ("checker", ev.Verdict)])
def test_a_model_that_answers_at_random_seldom_passes(role, words):
    known = word_lists(trials.__file__)[role]
    draw = random.Random(1)

    def passes():
        misses = sum(draw.choice(get_args(words)) not in case["right"] for case in known["cases"])
        return misses <= known["most_misses"]

    assert sum(passes() for _ in range(2000)) < 40


async def test_a_result_that_was_reached_on_other_cases_or_with_numbers_is_not_used(local, monkeypatch):
    harness = local(AwsTeam())
    await harness.ask()
    for stored in paths.cache_folder().glob("reviewer-*.json"):
        stored.write_text('{"model": "small", "answering": 90, "other": 10}')
    known = word_lists(trials.__file__)["checker"]
    monkeypatch.setitem(known, "cases", known["cases"][:4])

    harness.open(AwsTeam(), provider="ollama", model="small")
    run = await harness.ask()

    assert [len(trial_of(run, tool)) for tool in ("submit_review", "submit_verdicts")] == [9, 4]


async def test_doctor_repeats_both_tests_and_later_runs_go_by_its_results(local):
    def script(request):
        return team(request) if agent_of(request) in (TESTED, *AGENTS, CHECK) else Reply("OK")

    async def examined():
        checks = [each async for each in diagnose(harness.session.settings)]
        return {each.name: each for each in checks if each.name in ("reviewer", "checker")}

    team = AwsTeam(**{TESTED: Reply("I would rather talk.")})
    harness = local(script)
    failed = await examined()
    assert [each.ok for each in failed.values()] == [False, False]
    assert "does not check claims" in failed["checker"].detail

    team = AwsTeam()
    assert (await examined())["checker"].detail == "small judged 10 of 10 known claims rightly."
    assert (await harness.ask()).end.status == "completed"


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
