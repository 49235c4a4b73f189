"""`follow`, `diff` and `check`, as an engineer or a CI job would run them."""

import json
import sys

import pytest
from hypothesis import given, settings
from strands import tool
from strands.multiagent import GraphBuilder, Swarm

from research.analysis.check import Allowance, Criteria, Expectation
from research.analysis.context.account import ContextAccount
from research.analysis.diff import compare
from research.analysis.follow import follow
from research.run import events as ev
from research.store.export import mermaid, trace
from research.store.files import read_run
from research.store.history import find_run
from research.store.report import report
from tests.support import recorded
from tests.support.prose import ATTACKS, DRAFT, acts_on_a_terminal
from tests.support.scripted import ROOT, agent, ask, calls, command, hands, lead
from tui.rendering.calls import about_calls
from tui.rendering.context import what_changed, whole_request
from tui.rendering.difference import about_difference
from tui.rendering.trail import about_trail
from tui.rendering.verdict import about_verdict
from tui.rendering.wording import progress

OLD = ROOT / "tests" / "fixtures" / "run-format-1.jsonl"
OLD_OWN_TEAM = OLD.with_name("run-format-1-own-team.jsonl")


@tool
def quote() -> dict:
    """Looks up the price."""
    return {"status": "success", "content": [{"json": {"item": "抹茶", "price": 64.9}}]}


def shop(message="Please approve.", prompt="Approve orders."):
    buyer = agent("buyer", calls("quote"), hands("checker", "It is 64.9 a tin."), "Sent.", tools=[quote])
    checker = agent("checker", hands("approver", message), "Sent.")
    return Swarm(
        [buyer, checker, agent("approver", "Order 649 for 164.95 is approved.", system_prompt=prompt)]
    )


def newsroom(context=None):
    return Swarm(
        [agent("writer", hands("editor", "Edit.", context, DRAFT), "Sent."), agent("editor", "Done.")]
    )


async def stored(team, question="Buy tea."):
    return (await ask(team, question)).started.run_id


def said(*arguments, code=0, **options):
    """What the command printed, with each run of white space as one space."""
    done = command(*arguments, **options)
    assert (done.returncode, done.stderr) == (code, ""), done.stdout
    assert not acts_on_a_terminal(done.stdout)
    return " ".join(done.stdout.split())


async def test_a_price_is_followed_from_a_tool_to_the_handoff_that_drops_it():
    await stored(shop)

    text = said("follow", "last", "64.9")

    assert "First in the result of buyer's tool quote Given to buyer, checker Stopped at" in text
    assert "Stopped at handoff 2, checker → approver Never had it approver The answer lacks it" in text
    assert "Given to buyer Stopped" in said("follow", "last", "抹茶", env={"LC_ALL": "C", "PYTHONUTF8": "0"})
    assert "First in the question" in said("follow", "last", "BUY  TEA")
    assert "First in approver's system prompt" in said("follow", "last", "approve orders")
    assert "only inside longer words" in said("follow", "last", "pprov")
    for absent in ("-64.9", "toolUseId", "use_1_0"):
        assert "appears nowhere" in said("follow", "last", absent, code=1)


async def test_a_fact_is_followed_through_a_graph_and_through_an_agent_in_a_tool():
    graph = GraphBuilder()
    for name, reply in (("a", "The code is 7731."), ("b", "Noted."), ("c", "Which code?")):
        graph.add_node(agent(name, reply), name)
    graph.set_max_node_executions(3)
    graph.add_edge("a", "b")
    graph.add_edge("b", "c")
    await stored(graph.build())
    assert "First in a's reply Given to b Stopped at handoff 2, b → c" in said("follow", "last", "7731")

    await stored(lead(lambda: str(agent("helper", "The code is 7731.")("Find the code."))))
    assert "First in helper's reply Given to lead Stopped at no handoff" in said("follow", "last", "7731")


def test_runs_of_the_first_release_are_followed_compared_and_checked():
    assert "Given to RetrievalAgent, ReviewAgent, OrchestratorAgent" in said("follow", OLD, "300 requests")
    assert "do not part" in said("diff", OLD, OLD)
    assert "new unknown_target in writer" in said("diff", OLD, OLD_OWN_TEAM)
    assert "1 run passed" in said("check", OLD, "--receives", "ReviewAgent=3000 messages")
    assert "not_forwarded at handoff 2, writer → editor" in said("check", OLD_OWN_TEAM, code=3)


async def test_a_diff_leads_with_the_first_change_and_ignores_ids(home):
    first = await stored(shop)
    text = (home / "runs" / f"{first}.jsonl").read_text("utf-8")
    (home / "other-ids.jsonl").write_text(text.replace('"use_', '"other_'), "utf-8")
    assert "do not part" in said("diff", home / "other-ids.jsonl", await stored(shop))

    text = said("diff", first, await stored(shop("Please approve 64.9.", "Refuse orders.")))

    assert "The runs first part at checker's reply" in text
    story = ["Prompts approver's system prompt [-Approve-]{+Refuse+} orders.", "Inputs", "Replies", "Cost"]
    assert sorted(story, key=text.index) == story
    assert "approver's input after handoff 2 Context:↵Handoff Message: Please approve {+64.9+}." in text


async def test_a_diff_tells_of_findings_routes_and_settings():
    faulty, mended = await stored(newsroom), await stored(newsroom({"draft": DRAFT}))
    assert "gone not_forwarded at handoff 1, writer → editor" in said("diff", faulty, mended)
    assert "new not_forwarded at handoff 1, writer → editor" in said("diff", mended, faulty)
    assert "writer [-→ editor-]" in said("diff", faulty, await stored(Swarm([agent("writer", "No.")])))

    def at(temperature):
        writer = agent("writer", "Done.")
        writer.model.get_config = lambda: {"model_id": "scripted", "temperature": temperature}
        return writer

    assert "first part at writer's model settings" in said("diff", await stored(at(0)), await stored(at(1)))


async def test_check_fails_on_a_finding_until_it_is_mended_or_allowed():
    faulty = await stored(newsroom)

    text = said("check", "last", code=3)

    assert faulty in text and "not_forwarded at handoff 1, writer → editor" in text and "Advice: " in text
    assert "Allowed: not_forwarded" in said("check", "last", "--allow", "not_forwarded:writer")
    assert "was not needed" in said("check", "last", "--allow", "not_forwarded:editor", code=3)
    assert "1 run passed" in said("check", await stored(newsroom({"draft": DRAFT})))


async def test_receives_must_hold_in_each_run_that_has_the_agent(home):
    await stored(shop("Approve 64.9."))
    await stored(agent("poet", "Roses."))
    options = home / "runs", "--allow", "not_forwarded", "--receives"
    assert "in 1 of 1 run. It is not in the other 1 run." in said("check", *options, "approver=64.9")
    assert "checker was not given" in said("check", *options, "checker=Approve 64.9", code=3), "Its own words"

    await stored(shop)
    await stored(Swarm([agent("buyer", "Nothing to buy."), agent("approver")]))
    text = said("check", *options, "approver=64.9", code=3)
    assert "stopped at handoff 2, checker → approver" in text and "approver's model was never called" in text
    assert text.endswith("2 of 4 runs failed.")


async def test_check_names_the_agent_at_which_a_run_failed():
    await stored(Swarm([agent("a", hands("b"), "Sent."), agent("b", ValueError("No luck"))]))
    assert "Did not complete (failed): b failed, after handoff 1, a → b" in said("check", "last", code=3)


def test_all_the_runs_of_a_recording_are_checked(project):
    project.runs_of('echo("old")("Before")')
    project.runs_of(f"""
        Swarm([agent("writer", hands("editor", said={DRAFT!r}), "Sent."), echo("editor")])("One")
        Swarm([echo("poet")])("Two")
    """)
    text = said("check", "recording", code=3)
    assert "writer → editor" in text and "Before" not in text


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["check"], "Missing argument"),
        (["check", OLD, "--allow", "not_forwaded"], "Did you mean 'not_forwarded'?"),
        (["check", OLD, "--allow", "no_progress:"], "no agent in these runs"),
        (["check", OLD, "--allow", "no_progress:Reviewagent"], "Did you mean 'ReviewAgent'?"),
        (["check", OLD, "--receives", "zz=300"], "Choose from: OrchestratorAgent"),
        (["check", OLD, "--receives", "ReviewAgent="], "takes AGENT=TEXT"),
        (["check", "recording"], "Nothing has been recorded"),
        (["follow", OLD, " \n"], "no text to look for"),
        (["follow", OLD, "x" * 10_001], "longer than 10,000"),
        (["diff", OLD, ROOT / "README.md"], "not a run file"),
    ],
)
def test_bad_input_is_named(arguments, problem):
    done = command(*arguments)
    assert (done.returncode, done.stdout) == (2, "") and problem in done.stderr


def test_text_from_a_run_stays_text():
    attack = "".join(ATTACKS).replace("\ud800", "")
    journal, _ = recorded.begin(question=f"fact {attack}", record=True)
    recorded.visit(journal, attack, f"{attack} fact {attack}", attack)
    journal.emit(ev.Finding(attack, attack, attack, evidence=(attack,), advice=attack))
    journal.emit(ev.RunFinished("failed", attack, attack))

    said("follow", "last", "fact")
    said("diff", OLD, "last")
    said("check", "last", "--receives", "a=fact", code=3)


@settings(max_examples=30)
@given(recorded.hostile_runs, recorded.hostile_runs)
def test_any_run_that_opens_can_be_analysed(tmp_path, first, second):
    runs = []
    for events in (first, second):
        (path := tmp_path / "run.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in events))
        runs.append(read_run(path))
    state = runs[0].state()
    expected = [Expectation.parse(f"{name}=go") for name in state.latest]
    assert list(about_trail(follow(state, "a"))) and list(about_difference(compare(*runs)))
    assert all(list(about_verdict(Criteria(expected).judge(run))) for run in runs) and report(runs[0])
    accounts = (ContextAccount.of(state, agent, [runs[1].state()]) for agent in state.latest)
    assert all([*what_changed(each), *whole_request(each)] for one in accounts for each in one.calls)
    assert all(list(about_calls(state, visit)) for visit in state.visits)


def test_check_refuses_to_look_for_a_secret_since_any_other_would_match():
    key = "ghp_" + "q7Zp2LmX9vKc4TnB8wRd" + "A1b2C3d4E5f6G7h8"
    done = command("check", "last", "--receives", f"teller={key}")

    assert (done.returncode, "cannot look for a secret" in done.stderr, key in done.stderr) == (
        2,
        True,
        False,
    )


def test_a_finding_is_not_called_gone_if_the_new_run_broke_off_before_it(tmp_path):
    lines = OLD_OWN_TEAM.read_text("utf-8").splitlines(keepends=True)
    # The line before the finding is the model call that shows the loss.
    cut = next(at for at, line in enumerate(lines) if '"not_forwarded"' in line) - 1
    (tmp_path / "cut.jsonl").write_text("".join(lines[:cut] + lines[cut + 1 :]), "utf-8")

    done = command("diff", OLD_OWN_TEAM, tmp_path / "cut.jsonl")

    assert "0 gone" in done.stdout and "? maybe not_forwarded" in done.stdout
    assert "A line is missing" in done.stderr


async def test_a_hint_is_worded_as_one_everywhere_and_fails_only_a_strict_check():
    sound = await stored(newsroom({"draft": DRAFT}))
    await stored(Swarm([agent("writer", "No need."), agent("editor")]))

    passed = said("check", "last")

    assert "hint: never_ran in writer, call 1" in passed
    assert passed.endswith("1 hint would count only with --strict. 1 run passed.")
    assert "1 of 1 run failed" in said("check", "last", "--strict", code=3)
    assert "Findings: 0 gone, 0 new. Hints: 0 gone, 1 new." in said("diff", sound, "last")
    run = read_run(find_run("last"))
    assert Criteria(allowances=[Allowance.parse("never_ran:writer")], strict=True).judge(run).passed
    assert "### Hint: `never_ran` in `writer`, call 1" in report(run)
    assert "In writer, call 1\n  hint, never_ran: " in trace(run)
    assert "Note over a1: never_ran (hint)" in mermaid(run)
    assert progress(run.state().findings[0]).startswith("? hint: never_ran in writer, call 1: writer stopped")


def test_record_counts_hints_apart_and_its_check_can_be_strict():
    program = (
        "from strands.multiagent import Swarm; from tests.support.scripted_model import agent;"
        "Swarm([agent('writer', 'No need.'), agent('editor')])('Write.')"
    )

    done = command("record", "--check", "--strict", "--", sys.executable, "-c", program)

    assert (done.returncode, "stored 1 run with 0 faults and 1 hint." in done.stderr) == (3, True)
