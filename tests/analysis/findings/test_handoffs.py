"""Each finding, on a fault planted in a real Swarm and on the clean run beside it."""

import json

import pytest
from strands import tool
from strands.multiagent import Swarm

from research.run import events as ev
from tests.support.aws_team import AwsTeam
from tests.support.bedrock import Reply
from tests.support.harness import harness as harness
from tests.support.prose import DRAFT, JAPANESE_DRAFT
from tests.support.scripted import agent, ask, calls, hands, of_type, route

URL = "https://docs.aws.amazon.com/sqs/quotas.html?lang=ja&v=2"


async def findings(*writer, editor=("Done.",), tools=()):
    run = await ask(Swarm([agent("writer", *writer, tools=list(tools)), agent("editor", *editor)]))
    assert run.status == "completed", run.events[-1].reason
    assert all(each.advice for each in of_type(run, ev.Finding))
    return of_type(run, ev.Finding)


@pytest.mark.parametrize("draft", [DRAFT, JAPANESE_DRAFT], ids=["English", "Japanese"])
async def test_a_draft_left_in_the_reply_is_not_forwarded(draft):
    [found] = await findings(hands("editor", "Please edit my draft.", said=draft), "Sent.")

    assert (found.kind, found.level, found.agent, found.handoff) == ("not_forwarded", "fault", "writer", 1)
    assert found.detail == f"Not forwarded to editor: {len(draft)} characters that writer had."
    assert found.evidence[0].startswith(draft[:15])


async def test_so_is_a_draft_written_after_the_handoff():
    assert [found.kind for found in await findings(hands("editor"), DRAFT)] == ["not_forwarded"]


@pytest.mark.parametrize("draft", [DRAFT, JAPANESE_DRAFT], ids=["English", "Japanese"])
@pytest.mark.parametrize("wrap", [str, json.dumps, ascii, lambda text: [{"body": text}], str.splitlines])
async def test_a_draft_in_the_context_arrives_through_any_escaping(draft, wrap):
    sign_off = "I have handed the draft to the editor, who will polish it. Thank you!"

    assert await findings(hands("editor", context={"draft": wrap(draft)}, said=draft), sign_off) == []


async def test_remarks_never_add_up_to_a_loss():
    @tool
    def check(queue: int) -> str:
        """Check."""
        return "ok"

    remark = "Let me look at one more thing before I hand this over."
    steps = [calls("check", remark, queue=number) for number in range(8)]

    assert await findings(*steps, hands("editor"), "Sent.", tools=[check]) == []


@pytest.mark.parametrize(("message", "lost"), [("Found it.", True), (f"See ({URL}#fifo).", False)])
async def test_a_url_from_a_tool_must_arrive(message, lost):
    @tool
    def search() -> dict:
        """Search."""
        return {"status": "success", "content": [{"json": {"url": URL}}]}

    found = await findings(calls("search"), hands("editor", message), "Sent.", tools=[search])

    assert [URL in each.evidence[0] for each in found] == [True] * lost


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ("part one", "part two", True),
        ([1, 2], [3], True),
        ({"a": 1}, {"b": 2}, True),
        ("part one", "part one", False),
        ("part one", "part one, part two", False),
        ([1, 2], [1, 2, 3], False),
        ({"a": 1}, {"a": 1, "b": 2}, False),
    ],
)
async def test_a_key_written_twice_is_overwritten_unless_it_only_grew(old, new, lost):
    writer = [
        hands("editor", "First.", {"notes": old}),
        "Sent.",
        hands("editor", "Next.", {"notes": new}),
        "Sent.",
    ]
    found = await findings(*writer, editor=[hands("writer", "More.", {"notes": "mine"}), "Sent.", "Done."])

    evidence = (f"was: {json.dumps(old)}", f"now: {json.dumps(new)}")
    assert [(f.kind, f.handoff, f.evidence) for f in found] == [("overwritten_key", 3, evidence)] * lost


@pytest.mark.parametrize(
    ("old", "new", "level"),
    [
        (DRAFT, f"In short: {DRAFT[:-30]}", "hint"),
        ({"body": JAPANESE_DRAFT}, {"body": JAPANESE_DRAFT[10:]}, "hint"),
        ("in_review", "approved", "hint"),
        (1, 2, "hint"),
        (DRAFT, "The second chapter is about topics.", "fault"),
        (JAPANESE_DRAFT, "完了", "fault"),
        (URL, "https://example.com/other", "fault"),
    ],
    ids=["revised", "revised Japanese", "status", "count", "replaced", "replaced Japanese", "address"],
)
async def test_a_revision_or_a_new_status_under_the_same_key_is_only_a_hint(old, new, level):
    first, second = (hands("editor", text, {"work": it}) for text, it in (("First.", old), ("Next.", new)))
    editor = [hands("writer", "Shorter, please."), "Sent.", "Done."]
    found = await findings(first, "Sent.", second, "Sent.", editor=editor)

    assert [(each.kind, each.level) for each in found] == [("overwritten_key", level)]


async def test_of_two_handoffs_in_one_turn_the_one_that_never_ran_is_named():
    both = Reply(tools=[*hands("editor", "For editor.").tools, *hands("legal", "For legal.").tools])
    run = await ask(
        Swarm([agent("writer", both, "Sent."), agent("editor", "Done."), agent("legal", "Done.")])
    )

    [(_, winner)], [found] = route(run), of_type(run, ev.Finding)
    [loser] = {"editor", "legal"} - {winner}
    assert (found.kind, found.evidence) == ("superseded_handoff", (f"For {loser}.",))
    assert run.state().visits[-1].agent == winner
    assert "tell writer to hand off once" in found.advice


async def test_asking_twice_for_the_same_handoff_loses_nothing():
    assert await findings(hands("editor"), hands("editor"), "Sent.") == []


@pytest.mark.parametrize("name", ["Editor", "校正者"])
async def test_an_unknown_name_is_found_and_its_correction_is_clean(name):
    [found] = await findings(hands(name, "Edit."), hands("editor"), "Sent.")

    assert (found.kind, found.handoff, found.evidence[0]) == ("unknown_target", None, "Edit.")
    assert found.detail == f"writer tried to hand off to {name!r}. The agents are: writer, editor."


def turns(target, messages):
    return [reply for message in messages for reply in (hands(target, message), "Sent.")]


@pytest.mark.parametrize("message", ["Please check.", "Please check, try {}.", "確認してください。{}"])
async def test_a_cycle_that_adds_nothing_is_found_once_a_lap(message):
    messages = [message.format(number) for number in range(3)]
    found = await findings(*turns("editor", messages), editor=[*turns("writer", ["No."] * 2), "Done."])

    assert [(each.kind, each.handoff) for each in found] == [("no_progress", 4)]
    assert found[0].detail.startswith("The cycle writer → editor → writer added no new")
    assert found[0].level == ("hint" if "{}" in message else "fault")


async def test_a_cycle_that_moves_on_is_clean():
    writer = turns("editor", ["The opening.", "The middle.", "The ending."])

    assert await findings(*writer, editor=[*turns("writer", ["More."] * 2), "Done."]) == []


@pytest.mark.parametrize("team", ["aws", "aws-parallel"])
async def test_a_healthy_run_of_two_rounds_has_no_findings(harness, team):
    run = await harness.run(AwsTeam(scores=(40, 90), news=True), team=team)

    assert (run.end.status, run.findings) == ("completed", [])
