"""A small model that copies a placeholder, only talks, or repeats a search still finds sources."""

import pytest

from tests.support.aws_team import QUESTION, SEARCH, AwsTeam, calling


async def test_a_placeholder_query_becomes_the_question(harness):
    run = await harness.run(AwsTeam(OrchestratorAgent=[calling("execute_swarm_search", query="<question>")]))
    assert run.handoffs[0].message == QUESTION


async def test_a_repeated_search_is_replaced_by_the_query_once(harness):
    stuck = [calling(SEARCH, search_phrase="S3 Versioning", limit=1) for _ in range(3)]
    run = await harness.run(AwsTeam(RetrievalAgent=stuck))

    phrases = [arguments["search_phrase"] for _, arguments in harness.knowledge.calls]
    assert phrases == ["S3 Versioning", "SQS FIFO queue throughput"]
    assert any("FIFO" in source.title for source in run.end.sources)
    assert (run.end.status, run.findings) == ("completed", [])


@pytest.mark.parametrize(
    ("question", "said"),
    [("How big can /tmp be in Lambda?", "Quite big."), ("lambda storage", "I call execute_swarm_search.")],
)
async def test_talk_in_place_of_research_is_discarded(harness, question, said):
    run = await harness.run(AwsTeam(OrchestratorAgent=[said]), question)
    assert (run.handoffs[0].message, run.handoffs[0].made_by) == (question, "rule")
    assert said not in run.end.answer
