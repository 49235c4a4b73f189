"""The benchmark of the checker: its claims lead to passages, and it counts a stand-in's verdicts rightly."""

from collections import Counter

import botocore
import pytest
from msgspec import structs

from benchmarks import targets
from benchmarks.claims import __main__ as benchmark
from benchmarks.claims.cases import HALVES, Passage, load
from benchmarks.claims.scoring import written
from research.answers.claims import claims_in
from tests.support.aws_team import judging
from tests.support.bedrock import Reply
from tests.support.providers import serve  # noqa: F401


def test_the_halves_are_balanced_and_share_no_passage():
    tuning, held_out = (load(name).answers for name in HALVES)

    for answers in (tuning, held_out):
        counts = Counter((each.language, case.is_wrong) for each in answers for case in each.claims)
        assert counts == {("en", True): 15, ("en", False): 15, ("ja", True): 10, ("ja", False): 10}
    places = [passage.at for each in (*tuning, *held_out) for passage in each.passages]
    assert len(places) == len(set(places))


@pytest.mark.parametrize("half", map(load, HALVES), ids=HALVES)
def test_each_locator_leads_to_its_passage_and_each_case_is_one_claim(half):
    for answer in half.answers:
        assert all(passage.text for passage in answer.passages)
        assert half.botocore != botocore.__version__ or not any(p.has_changed for p in answer.passages)
        text, cases = written(answer)
        for claim, case in zip(claims_in(text, (1, 2)), cases, strict=True):
            assert case.text.splitlines()[-1] in claim.text


@pytest.fixture
def measure(serve, monkeypatch, capsys):  # noqa: F811
    """Runs the benchmark on the first answer of the tuning half, with 3 wrong claims and 2 right ones."""

    async def run(provider, script, has_changed=False):
        half = load("tuning")
        monkeypatch.setattr(benchmark, "load", lambda name: structs.replace(half, answers=half.answers[:1]))
        monkeypatch.setattr(Passage, "has_changed", has_changed)
        serve(provider, script)
        code = await benchmark.main(["small", "--provider", provider])
        targets.MISSED.clear()
        return code, capsys.readouterr().out

    return run


@pytest.mark.parametrize("provider", ["ollama", "anthropic"])
async def test_a_checker_that_is_always_right_meets_both_targets(measure, provider):
    right = judging({"45": "contradicted", "7 days": "contradicted", "SNS": "not_stated", "aws ": "inferred"})
    code, printed = await measure(provider, right)

    assert code == 0
    assert "ok   wrong claims marked: 3 of 3" in printed and "ok   right claims marked: 0 of 2" in printed


async def test_a_claim_with_no_verdict_counts_against_the_checker_whichever_its_label(measure):
    code, printed = await measure("ollama", judging({"45": "contradicted", "SNS": None, "aws ": None}))

    assert (code, "claims with no verdict: 2" in printed) == (1, True)
    assert "MISS wrong claims marked: 1 of 3" in printed and "MISS right claims marked: 1 of 2" in printed


async def test_claims_whose_passage_has_changed_are_named_and_left_out(measure):
    code, printed = await measure("ollama", judging(), has_changed=True)

    assert code == 1
    assert "5 claims left out: secretsmanager/DeleteSecret.RecoveryWindowInDays changed between" in printed


async def test_a_model_that_cannot_be_asked_ends_it_with_the_cause(measure):
    code, printed = await measure("ollama", lambda request: Reply(error=(404, "model 'small' not found")))

    assert (code, "small could not be asked" in printed, "marked" in printed) == (1, True, False)
