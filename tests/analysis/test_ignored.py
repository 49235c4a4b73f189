"""A clock in a system prompt: reuse and `diff` offer to overlook it, and never do so unasked."""

import random
import shlex

import pytest
from click.testing import CliRunner
from strands.multiagent import GraphBuilder

from research.analysis.ignored import Ignored, clocks_between
from research.observe.reuse_plan import ReusePlan
from research.run import events as ev
from tests.support.screen import dashboard
from tests.support.scripted import agent, ask, follow, of_type, opened
from tui.commands.cli import cli

CLOCK = r"It is now \d+:\d+"


def clerk(time, rule="Be brief.", reply="Yes."):
    return agent("clerk", reply, system_prompt=f"It is now {time}. {rule}")


def offers(run):
    return [each.text for each in of_type(run, ev.Notice) if each.warning and "--ignore" in each.text]


def diff(*arguments):
    return CliRunner().invoke(cli, ["diff", *arguments], catch_exceptions=False).output


@pytest.mark.parametrize(
    "form",
    [
        "You are a clerk.\nThe time is {h}:{m}.",
        "Now: 2026-12-31T{h}:{m}:07.123456+00:00 (UTC)",
        "Today is Thursday, December 31, 2026 at {h}:{m} {half}. We close at 18:00.",
        "{h}:{m} is the time.",
        '{{"limit": 500, "now": "{h}:{m}"}}',
        "あなたは店員です。現在は{h}時{m}分です。",
        "Started - {h}:{m}, and it is {h}:{m} [local]",
    ],
)
def test_the_pattern_that_is_offered_hides_the_clock_at_any_time_and_no_time_in_a_question(form):
    rng = random.Random(form)
    times = [
        {"h": hour, "m": f"{rng.randrange(60):02}", "half": rng.choice(["AM", "PM"])} for hour in range(1, 12)
    ]
    first, second, *later = (form.format(**time) for time in times)

    offered = Ignored.parse(shlex.split(clocks_between(first, second).options)[1::2])

    assert offered and {offered.hide(text) for text in later} == {offered.hide(first)}
    assert offered.hide("Book a table for 19:30.") == "Book a table for 19:30."


@pytest.mark.parametrize(
    "new", ["It is 10:01. Refund up to 900.", "It is 10:02. Refund up to 900.", "It is 10:02. Pay up to 500."]
)
def test_nothing_is_offered_if_anything_else_differs(new):
    assert not clocks_between("It is 10:01. Refund up to 500.", new)


async def test_reuse_offers_to_ignore_a_clock_and_does_so_only_when_told():
    stored = await ask(clerk("10:01"))

    async def again(team, *ignored, question="Write about queues."):
        with opened(team, ReusePlan([stored], ignored=Ignored.parse(ignored))) as session:
            return await follow(session.ask(question))

    unasked = await again(clerk("10:02"))
    assert unasked.state().reused == 0 and offers(unasked)[0].endswith(f"--ignore '{CLOCK}'")
    assert (await again(clerk("10:02"), CLOCK)).state().reused == 1
    for changed in (
        await again(clerk("10:02", "Be rude."), CLOCK),
        await again(clerk("10:02", "Be rude.")),
        await again(clerk("10:02"), question="Something else."),
    ):
        assert changed.state().reused == 0 and offers(changed) == []


async def test_a_reload_ignores_it_too():
    times = iter(range(10, 60))
    with opened(lambda: clerk(f"10:{next(times)}")) as session:
        session.ignored = Ignored.parse([CLOCK])
        first = await follow(session.ask("Open?"))
        assert (await follow(session.repeat(first))).state().reused == 1


async def test_a_fork_that_repeats_its_parents_first_steps_ignores_it_too():
    times = iter(range(10, 60))

    def build():
        builder = GraphBuilder().set_max_node_executions(2)
        builder.add_node(clerk(f"10:{next(times)}"), "clerk")
        builder.add_node(agent("writer", "We are open."), "writer")
        builder.add_edge("clerk", "writer")
        return builder.build()

    with opened(build) as session:
        parent = await follow(session.ask("Open?"))
        unasked = await follow(session.rerun(parent, 1, None, "never"))
        session.ignored = Ignored.parse([CLOCK])
        told = await follow(session.rerun(parent, 1, None, "never"))

    assert (unasked.state().reused, told.state().reused, told.status) == (0, 1, "completed")


async def test_diff_offers_to_ignore_a_clock_and_then_shows_what_else_differs():
    teams = clerk("10:01"), clerk("10:02", reply="No."), clerk("10:03", "Be rude.")
    old, new, edited = [(await ask(team)).started.run_id for team in teams]

    assert f"--ignore '{CLOCK}'" in diff(old, new) and "--ignore" not in diff(old, edited)
    assert "first part at clerk's reply" in diff(old, new, "--ignore", CLOCK)
    assert "[-brief-]{+rude+}" in (said := diff(old, edited, "--ignore", CLOCK)) and "10:0" not in said


async def test_the_dashboards_diff_ignores_it_at_a_key():
    stored = await ask(clerk("10:01"))
    with opened(clerk("10:02"), ReusePlan([stored])) as session:
        async with dashboard(session) as user:
            await user.ask("Write about queues.")
            await user.ends("completed")
            await user.command("Diff")
            await user.sees("i Ignore the time of day")
            await user.press("i")
            await user.sees("The runs do not part", "#diff")


def test_record_says_what_to_add_and_refuses_what_it_cannot_use(project):
    source = 'agent("clerk", "Yes.", system_prompt=f"It is now 10:{sys.argv[1]}.")("Open?")'
    script = project.warm_script(source)
    project.record([*script, "01"])

    offered = project.record([*script, "02"], flags=["--reuse", "recording"]).stderr
    taken = project.record([*script, "03"], flags=["--reuse", "recording", "--ignore", CLOCK]).stderr

    assert "Reused 0 of 1" in offered and f"--ignore '{CLOCK}'" in offered
    assert "Reused 1 of 1" in taken and "--ignore" not in taken
    assert "Add --reuse RUN" in project.record(script, flags=["--ignore", CLOCK]).stderr
    assert "is not one" in project.record(script, flags=["--reuse", "last", "--ignore", "(a"]).stderr
