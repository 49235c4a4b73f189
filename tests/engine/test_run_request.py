"""Follow-ups: what a question takes over from the ones before it."""

from research.engine.run_request import SOURCES_KEPT, TURNS_KEPT, follow_up
from research.run import events as ev
from research.run.state import RunState
from research.sources import prompt_blocks
from research.text.labels import label
from tests.support.aws_team import ANSWER, ORCHESTRATOR, PLAN, QUESTION, REVIEW, SEARCH, AwsTeam, calling
from tests.support.bedrock import Reply
from tests.support.knowledge import PAGES

BOTH = "It takes 300 requests a second [1], and hides a message for 30 seconds [2]."
TIMEOUT_SEARCH = calling(SEARCH, search_phrase="visibility timeout", limit=1)

NEXT = ev.RunStarted(ev.FORMAT, "next", "Next?", "aws")


def finished(answer, sources=0, history=()):
    found = [ev.Evidence(n, f"Page {n}", f"https://a.example/{n}", None, "x") for n in range(1, sources + 1)]
    started = ev.RunStarted(1, "id", "Last?", "aws", history=tuple(history))
    return RunState.of([started, *found, ev.RunFinished("completed", "", answer, written=answer)])


async def test_a_stored_conversation_goes_on_in_a_new_session_with_its_turns_and_sources(harness):
    first = await harness.run()
    harness.open(AwsTeam(RetrievalAgent=[TIMEOUT_SEARCH], answer=BOTH))
    second = await harness.ask("And its timeout?", first.stored().state())

    asked, answered, again = (each["content"][0]["text"] for each in second.requests()[0].messages)
    assert (QUESTION in asked, answered, "And its timeout?" in again) == (True, ANSWER, True)
    assert f"[1] {PAGES[0]['title']}" in second.requests(PLAN)[0].text
    for request in (second.requests(REVIEW)[0], second.requests(ORCHESTRATOR)[-1]):
        assert [each.text for each in prompt_blocks.read("source", request.text)] == [
            p["context"] for p in PAGES[:2]
        ]
    assert (second.end.status, second.findings) == ("completed", [])
    assert second.state.started.follows == first.state.started.run_id


async def test_a_new_conversation_starts_from_nothing(harness):
    first = await harness.run()
    second = await harness.ask()

    assert sorted(each.text for each in second.requests()) == sorted(each.text for each in first.requests())


async def test_a_rewording_needs_no_research_and_its_citations_are_still_checked(harness):
    first = await harness.run(AwsTeam(OrchestratorAgent=[None, *["毎秒300件です [1]。無料です [4]。"] * 2]))
    second = await harness.ask("日本語で", first.state)

    assert (len(second.requests(ORCHESTRATOR)), second.findings) == (2, ["unverified_citation"])
    assert second.state.claims.checked == 2
    assert label("no_research").text("ja") in second.end.answer
    assert PAGES[0]["url"] in second.end.answer


async def test_a_question_that_failed_leaves_the_conversation_as_it_was(harness):
    script = AwsTeam(PlanAgent=[None, Reply(error=("ExpiredTokenException", "No"))])
    first = await harness.run(script)
    failed = await harness.ask("A question that fails", first.state)
    third = await harness.ask("And with batching?", failed.state)

    assert (failed.end.status, third.end.status) == ("failed", "completed")
    assert third.state.started.history == (ev.Turn(QUESTION, ANSWER),)


async def test_earlier_sources_do_not_stand_in_for_research_that_found_nothing(harness):
    first = await harness.run(AwsTeam(answer=[None, "Braket is fast."]))
    harness.knowledge.results[SEARCH] = {"content": {"result": []}}
    second = await harness.ask("And Braket?", first.state)

    assert (second.end.status, second.end.score) == ("partial", 90)


async def test_past_the_sources_kept_a_cited_page_is_still_cited_under_its_new_number(harness):
    many = [{**PAGES[2], "url": f"https://docs.aws.amazon.com/{n}"} for n in range(SOURCES_KEPT + 10)]
    harness.knowledge.results[SEARCH] = {"content": {"result": [*many[:4], PAGES[0], *many[4:]]}}
    first = await harness.run()
    harness.knowledge.results.clear()
    second = await harness.ask("And again?", first.state)

    assert first.end.written == ANSWER.replace("[1]", "[5]")
    assert second.state.started.history[0].answer == ANSWER
    assert (second.state.sources[1].url, len(second.end.sources)) == (PAGES[0]["url"], SOURCES_KEPT)
    assert (second.end.status, second.findings) == ("completed", [])


def test_the_latest_answers_citations_are_kept_first_and_the_rest_are_dropped_from_the_text():
    older = ev.Turn("First?", "Old [1], and `a[1]`.")
    started, sources = follow_up(NEXT, finished(f"New [2-{SOURCES_KEPT + 1}].", SOURCES_KEPT + 5, [older]))

    assert [each.title for each in sources] == [f"Page {n}" for n in range(2, SOURCES_KEPT + 2)]
    assert started.history[0].answer == "Old , and `a[1]`."
    assert started.history[1].answer == f"New {''.join(f'[{n + 1}]' for n in range(SOURCES_KEPT))}."


def test_a_team_with_no_sources_gets_no_citations_that_a_later_source_could_inherit():
    started, sources = follow_up(NEXT, finished("Fast[1].", sources=1), with_sources=False)

    assert (sources, started.history[0].answer) == ([], "Fast.")


def test_only_the_latest_turns_are_kept():
    history = [ev.Turn(f"{n}?", "Yes.") for n in range(TURNS_KEPT)]
    started, _ = follow_up(NEXT, finished("No.", history=history))

    assert started.history == (*history[1:], ev.Turn("Last?", "No."))
