"""A small model that copies a placeholder, only talks, or repeats a search still finds sources."""

import pytest

from tests.support.aws_team import QUESTION, SEARCH, VAGUE, AwsTeam, calling


async def test_a_placeholder_query_becomes_the_question(harness):
    run = await harness.run(
        AwsTeam(OrchestratorAgent=[calling("execute_swarm_search", query="<question>")]), VAGUE
    )
    assert run.handoffs[0].message == VAGUE


async def test_a_repeated_search_is_replaced_by_the_query_once(harness):
    stuck = [calling(SEARCH, search_phrase="S3 Versioning", limit=1) for _ in range(3)]
    run = await harness.run(AwsTeam(RetrievalAgent=stuck))

    phrases = [arguments["search_phrase"] for _, arguments in harness.knowledge.calls]
    assert phrases == [QUESTION, "S3 Versioning", QUESTION]
    assert any("FIFO" in source.title for source in run.end.sources)
    assert (run.end.status, run.findings) == ("completed", [])


@pytest.mark.parametrize(
    ("question", "said"),
    [("Is your FIFO queue big?", "Quite big."), ("queue storage", "I call execute_swarm_search.")],
)
async def test_talk_in_place_of_research_is_discarded(harness, question, said):
    run = await harness.run(AwsTeam(OrchestratorAgent=[said]), question)
    assert (run.handoffs[0].message, run.handoffs[0].made_by) == (question, "rule")
    assert said not in run.end.answer
