"""`completed` is earned: the answer is checked, its writer may mend it once, and a mail is answered whole."""

import json

import pytest

from research.answers.layout import as_markdown
from research.answers.reply import as_reply
from research.run import events as ev
from research.text.labels import label
from tests.support.aws_team import (
    ANSWER,
    ORCHESTRATOR,
    PHRASES,
    RETRIEVAL,
    SEARCH,
    WRONG,
    AwsTeam,
    calling,
    handing,
    has_results,
)
from tests.support.bedrock import Reply
from tests.support.knowledge import PAGES

PRINTED = '{"name": "execute_swarm_search", "parameters": {"query": "quotas"}}'
KEY = "AKIAW5NISEMONO3T7QXZ"
MAIL = (
    f"Hi Sam,\n\n1. How fast is an SQS FIFO queue in account 482915037264, with the key {KEY}?\n"
    "2. Can a queue be renamed?\n\nThanks,\nDana, dana@example.com, +1 415 555 0134"
)


async def test_a_writer_mends_a_wrong_figure_and_its_thinking_stays_out(harness):
    run = await harness.run(
        AwsTeam(answer=[WRONG, f"Perhaps [9].</think>\nI apologize. Here it is:\n\n{ANSWER}"])
    )
    mending = run.requests(ORCHESTRATOR)[-1]

    assert (run.end.status, run.end.written, run.findings) == ("completed", ANSWER, [])
    assert f"Contradicted by the sources: “{WRONG}” It is 300. Source 1 says: " in mending.text
    assert ("300 requests" in mending.text, mending.tools) == (True, [])
    assert "tool_choice" not in json.dumps(mending.body)
    assert run.route[-2:] == [ORCHESTRATOR, ORCHESTRATOR]
    assert "Perhaps" in run.state.latest[ORCHESTRATOR].prose


@pytest.mark.parametrize(
    "caveat", ["Sorry, the sources give no price.", "申し訳ありませんが、料金は見つかりません。"]
)
async def test_a_mended_answer_keeps_an_apology_that_says_what_is_missing(harness, caveat):
    run = await harness.run(AwsTeam(answer=[WRONG, f"{caveat}\n\n{ANSWER}"]))

    assert run.end.written == f"{caveat}\n\n{ANSWER}"


@pytest.mark.parametrize(
    ("replies", "written", "reason"),
    [
        ([WRONG, "It is fast."], f"{WRONG} ⚠ (the source says otherwise: It is 300)", "1 claim is not"),
        (
            ["It is fast.", Reply(error=("ValidationException", "No."))],
            "It is fast.",
            label("nothing_cited").english,
        ),
        ([f"{ANSWER}\n```json\n{PRINTED}\n```"] * 2, ANSWER, label("printed_tool_call").english),
        ([PRINTED, f"<tool_call>{PRINTED}</tool_call>"], "", label("printed_tool_call").english),
    ],
)
async def test_what_one_more_try_does_not_mend_makes_the_run_partial(harness, replies, written, reason):
    run = await harness.run(AwsTeam(answer=list(replies)))

    assert (run.end.status, run.end.written, len(run.requests(ORCHESTRATOR))) == ("partial", written, 2)
    assert run.end.reason.startswith(reason)
    assert run.findings == ["unsupported_claim"] * ("⚠" in written)
    assert "execute_swarm_search" not in run.end.answer


async def test_a_mail_is_answered_question_by_question_and_nothing_private_is_searched_for(harness):
    leak = calling(SEARCH, search_phrase=f"SQS FIFO throughput {MAIL}", limit=1)
    written = (
        f"### Q1: Speed\n\n**Fast.** {ANSWER}\n\n## 2. Can a queue be renamed?\n\n{label('question_open')}"
    )
    script = AwsTeam(answer=written, **{RETRIEVAL: [leak]})
    run = await harness.run(script, MAIL)
    searched = json.dumps([harness.knowledge.calls, [each.input for each in run.of(ev.ToolStarted)]])

    assert "find every question" in run.requests(ORCHESTRATOR)[0].text
    assert run.end.written == written
    assert (run.end.status, run.end.reason) == ("partial", "1 question is still open.")
    assert searched.count("[account]") == 2, "The searcher's, as sent and as shown"
    assert not [each for each in ("482915037264", KEY, "dana@", "555 0134") if each in searched]
    assert KEY not in repr(run.stored().events)
    source = run.state.sources[1]
    assert as_reply(run.state, "partial") == (
        f"{label('reply_partial')}\n\nQ1: Speed\n\nFast. {ANSWER}\n\n2. Can a queue be renamed?\n\n"
        f"{label('question_open')}\n\nSources\n[1] {source.title}\n    {source.url}\n"
    )


async def test_the_labels_of_a_japanese_answer_are_japanese(harness):
    run = await harness.run(
        AwsTeam([40], answer="毎秒800件です[1]。[9]"), "FIFOキューの速さは？", limits={"rounds": 1}
    )
    around = run.end.answer.replace(run.state.sources[1].title, "").replace("The visibility timeout", "")

    assert run.end.written == "毎秒800件です[1]。[9 ⚠ 未確認] ⚠ (出典と矛盾：It is 300)"
    assert "## 出典" in around
    assert not [word for word in (" the ", "Partial", "Review", "As of", "gaps") if word in around]
    assert run.end.reason.startswith("Review scored 40")
    assert as_reply(run.state, "partial").startswith("ご注意：")


async def test_a_stored_japanese_run_that_failed_gives_its_reason_in_japanese(harness):
    run = await harness.run(question="FIFOキューの速さは？", limits={"model_calls": 1})

    assert (run.end.status, run.end.reason[:20]) == ("failed", "Stopped at the limit")
    assert as_markdown(run.stored().state(), "failed").startswith("> **失敗しました。** 上限の")


async def test_a_team_with_no_orchestrator_has_its_draft_mended_by_whoever_wrote_it(harness):
    def script(request):
        if "submit_verdicts" in request.tools:
            return AwsTeam()(request)
        if "You gather" in request.system:
            return handing("writer") if has_results(request) else calling(SEARCH, search_phrase=PHRASES[0])
        if "You edit" in request.system:
            return Reply("Approved.")
        return handing("editor", text=WRONG) if request.tools else Reply(ANSWER)

    run = await harness.run(script, team="editorial")

    assert (run.end.status, run.end.written) == ("completed", ANSWER)
    assert run.route == ["researcher", "writer", "editor", "writer"]


async def test_an_id_that_a_server_gave_goes_back_to_it_unmasked(harness):
    page = {**PAGES[0], "url": "https://docs.aws.amazon.com/pages/730418265594"}
    harness.knowledge.results[SEARCH] = {"content": {"result": [page]}}
    reading = calling("aws___read_documentation", requests=[{"url": page["url"]}])

    run = await harness.run(AwsTeam(**{RETRIEVAL: [None, reading]}))

    assert run.of(ev.ToolStarted)[3].input == {"requests": [{"url": page["url"]}]}
