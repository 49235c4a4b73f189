"""`--reuse` and `--reuse-tools`, through the real Bedrock client."""

import json
from dataclasses import replace

import pytest
from msgspec import structs
from pydantic import BaseModel
from strands import Agent, tool
from strands.hooks import AfterToolCallEvent
from strands.models import BedrockModel
from strands.multiagent import GraphBuilder, Swarm

from research.config import limits
from research.observe.reuse_plan import ReusePlan
from research.run import events as ev
from research.run.controls import Edit
from tests.support.aws_team import RETRIEVAL, REVIEW, AwsTeam, agent_of, has_results
from tests.support.harness import Watched
from tests.support.scripted import (
    ROOT,
    Reply,
    ScriptedModel,
    agent,
    ask,
    calls,
    command,
    lead,
    of_type,
    route,
)


def returning(result):
    return lambda: result


def reused(run, kind=ev.ModelFinished):
    return [bool(event.reused) for event in run.events if isinstance(event, kind)]


@pytest.mark.parametrize("team", ["aws", "aws-parallel"])
async def test_a_whole_run_repeats_without_a_request_to_any_server(harness, team):
    first = await harness.run(AwsTeam(news=True, scores=(40, 90)), team=team)
    gone = "http://127.0.0.1:1/"
    plan = ReusePlan.named("last", tools=True)
    again = await harness.run(plan=plan, team=team, feeds=[gone], sources={"knowledge_url": gone})

    assert (again.end.status, again.end.answer, again.findings) == ("completed", first.end.answer, [])
    assert again.requests() == []
    whole = [each for each in again.of(ev.ModelFinished) if each.stop_reason != "cancelled"]
    assert (again.end.usage, [each.reused for each in whole]) == (
        ev.Usage(),
        [True] * (len(reused(first)) - 1),
    )
    assert [s.text for s in again.state.sources.values()] == [s.text for s in first.state.sources.values()]
    assert again.state.started.reuses == first.state.started.run_id


async def test_an_edited_prompt_pays_for_that_agent_alone_even_on_another_day(harness, tmp_path):
    first = await harness.run()
    monday = structs.replace(first.events[0], today="2020-01-06")
    text = (ROOT / "research" / "teams" / "aws.toml").read_text()
    (team := tmp_path / "mine.toml").write_text(
        text.replace("You judge whether", "You judge whether, and how,")
    )

    again = await harness.run(plan=ReusePlan([first.as_run()]), team=str(team))
    later = await harness.run(plan=ReusePlan([replace(first.as_run(), events=[monday])]))

    assert [agent_of(each) for each in again.requests()] == [REVIEW]
    assert "Tools run again." in again.of(ev.Notice)[0].text
    assert (any(reused(again, ev.ToolFinished)), later.state.started.today) == (False, "2020-01-06")


async def test_a_search_that_the_run_did_not_make_still_reaches_the_server(harness):
    first = await harness.run()
    text = calls("aws___search_documentation", search_phrase="S3 Versioning", limit=1)
    script = AwsTeam(**{RETRIEVAL: lambda request: None if has_results(request) else text})
    again = await harness.run(script, "Is S3 versioned?", plan=ReusePlan([first.as_run()], tools=True))
    assert "Versioning" in again.state.sources[1].title


async def test_a_search_whose_result_was_cut_to_fit_is_made_again(harness):
    small = {"team": "aws-quick", "sources": {"budget_characters": 1000}}
    pages = [
        {"title": "Page", "url": f"https://docs.aws.amazon.com/{n}", "context": f"Queue {n}. " * 80}
        for n in range(3)
    ]
    harness.knowledge.results["aws___search_documentation"] = {"content": {"result": pages}}
    first = await harness.run(**small)
    again = await harness.run(plan=ReusePlan([first.as_run()], tools=True), **small)

    assert reused(again, ev.ToolFinished)[0] is False
    assert len(again.state.sources) == len(first.state.sources) == 3


async def test_a_team_files_graph_forks_at_an_edge(harness):
    parent = await harness.run(team="aws-parallel")
    handoff = next(handoff for handoff in parent.state.handoffs if handoff.event.target == RETRIEVAL)
    live = harness.session.rerun(parent.stored(), handoff.number, Edit(RETRIEVAL, "Look again.", {}), "never")
    fork = await Watched(live, harness.bedrock).finish()

    first = fork.requests()[0]
    assert (fork.end.status, agent_of(first), "Look again." in first.text) == ("completed", RETRIEVAL, True)


@pytest.mark.parametrize(
    ("change", "paid"),
    [({}, 0), ({"temperature": 0.9}, 1), ({"model_id": "other"}, 1), ({"image": b"\x89PNG two"}, 1)],
)
async def test_only_a_request_that_is_equal_in_every_way_is_reused(harness, change, paid):
    def team(image=b"\x89PNG one", **settings):
        shown = [{"image": {"format": "png", "source": {"bytes": image}}}]
        earlier = [{"role": "user", "content": shown}, {"role": "assistant", "content": [{"text": "Seen."}]}]
        return Agent(model=BedrockModel(**{"temperature": 0.1} | settings), messages=earlier)

    harness.bedrock.script = lambda request: Reply("A queue.")
    first = await ask(team)
    again = await ask(lambda: team(**change), plan=ReusePlan([first]))
    assert (len(harness.bedrock.requests) - 1, again.events[-1].answer) == (paid, "A queue.")


async def test_what_redaction_or_a_limit_changed_is_never_reused(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "s3cr3t-t0ken")
    monkeypatch.setattr(limits, "TOOL_RESULT_CHARACTERS", 100)
    for result, reply in (("s3cr3t-t0ken", "Done."), ("x" * 101, "Done."), ("", "It is s3cr3t-t0ken.")):
        teams = [lead(returning(result or "ok"), calls("work"), reply) for _ in range(2)]
        teams[1].model.replies = [reply]
        again = await ask(teams[1], plan=ReusePlan([await ask(teams[0])], tools=True))

        assert (reused(again, ev.ToolFinished), reused(again)[1]) == ([not result], False)
        assert "[redacted]" not in str(teams[1].messages)
        assert "redaction or a size limit" in of_type(again, ev.Notice)[0].text


async def test_a_result_that_only_speaks_of_redaction_is_reused_and_one_with_bytes_is_not():
    picture = {"status": "success", "content": [{"image": {"format": "png", "source": {"bytes": b"PNG"}}}]}
    for result, is_reused in (("The name is [redacted]. [12 bytes]", True), (picture, False)):
        first = await ask(lead(returning(result)))
        again = await ask(lead(returning(result), "Done."), plan=ReusePlan([first], tools=True))
        assert reused(again, ev.ToolFinished) == [is_reused]


async def test_a_tool_that_hands_off_by_itself_runs_again():
    @tool
    def escalate(agent) -> str:
        """Escalate."""
        agent.tool.handoff_to_agent(agent_name="b", message="Yours.", record_direct_tool_call=False)
        return "Escalated."

    def team():
        return Swarm([agent("a", calls("escalate"), "Sent.", tools=[escalate]), agent("b", "Done.")])

    again = await ask(team, plan=ReusePlan([await ask(team)], tools=True))

    assert (route(again), again.events[-1].answer) == ([("a", "b")], "Done.")


async def test_the_order_of_a_graph_nodes_inputs_does_not_matter():
    def team(names, *replies):
        builder = GraphBuilder().set_max_node_executions(9)
        senders = [builder.add_node(agent(name, f"Said {name}.", system_prompt=name), name) for name in names]
        join = builder.add_node(agent("join", *replies), "join")
        for sender in senders:
            builder.add_edge(sender, join)
        return builder.build()

    again = await ask(team("ba"), plan=ReusePlan([await ask(team("ab", "Joined."))]))

    assert (again.events[-1].answer, reused(again)) == ("Joined.", [True] * 3)


async def test_a_reply_that_was_cut_off_is_asked_for_again():
    first = await ask(agent("solo", Reply("Half a", stop_reason="max_tokens")))
    assert (await ask(agent("solo", "Whole."), plan=ReusePlan([first]))).events[-1].answer == "Whole."


async def test_equal_requests_get_their_replies_in_order_and_then_the_model_is_asked():
    def team(times, *words):
        model = ScriptedModel(*words)
        return lead(lambda: " ".join(str(Agent(model=model)("Roll.")).strip() for _ in range(times)))

    first = await ask(team(2, "one", "two"))
    again = await ask(team(3, "three"), plan=ReusePlan([first], tools=True))
    assert of_type(again, ev.ToolFinished)[0].result == "one two three"


async def test_a_reused_result_is_whole_and_its_hooks_run_once():
    ran = []

    @tool
    def order() -> dict:
        """An order."""
        ran.append(1)
        return {"status": "success", "content": [{"json": {"refund": 64.9}}, {"text": "返金"}]}

    class Verdict(BaseModel):
        fair: bool

    def stamp(event: AfterToolCallEvent):
        event.result = event.result | {"content": [*event.result["content"], {"text": "checked"}]}

    def team(*replies):
        made = agent("solo", *replies, tools=[order], structured_output_model=Verdict)
        made.hooks.add_callback(AfterToolCallEvent, stamp)
        return made

    before, after = team(calls("order"), calls("Verdict", fair=True)), team()
    again = await ask(after, plan=ReusePlan([first := await ask(before)], tools=True))

    assert [each["content"] for each in after.messages] == [each["content"] for each in before.messages]
    assert (ran, again.events[-1].answer) == ([1], first.events[-1].answer)


async def test_reasoning_comes_back_with_its_signature():
    class Thinking(ScriptedModel):
        async def stream(self, *args, **kwargs):
            async for event in super().stream(*args, **kwargs):
                yield event
                if "messageStart" in event:
                    for part in ({"text": "Hmm."}, {"signature": "signed"}):
                        yield {"contentBlockDelta": {"delta": {"reasoningContent": part}}}
                    yield {"contentBlockStop": {}}

    before, after = Agent(model=Thinking("Yes.")), Agent(model=Thinking())
    await ask(after, plan=ReusePlan([await ask(before)]))
    assert after.messages[1]["content"] == before.messages[1]["content"]
    assert "signed" in str(after.messages)


def test_ask_takes_the_options_and_names_a_wrong_use(tmp_path):
    (tmp_path / "app.py").write_text("from tests.support.scripted import *\nteam = agent('solo', 'Hello.')")
    team = ["--team", f"{tmp_path}/app.py:team"]
    command("ask", "Hi.", *team)
    again = command("--reuse", "last", "ask", "Hi.", "--json", *team)
    assert [json.loads(line).get("reused") for line in again.stdout.splitlines()].count(True) == 1

    for options, problem in (
        (["--reuse-tools"], "Add --reuse RUN"),
        (["--reuse", "nil"], "neither a stored run"),
    ):
        refused = command("ask", "Hi.", *options, *team)
        assert (refused.returncode, problem in refused.stderr) == (2, True)
