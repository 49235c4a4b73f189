"""Tools that a program calls by itself, as in `agent.tool.pay()`."""

from research.probe.patches import install
from research.probe.scope import Probe
from research.run import events as ev
from tests.support.counted_programs import HELPERS, calls_paid_for
from tests.support.programs import outline, run_warm
from tests.support.scripted import command, lead, of_type

REUSING = ["--reuse", "last", "--reuse-tools"]
CLERK = f"""{HELPERS}
    @tool
    def pay(amount: int) -> str:
        '''Pay.'''
        open("paid", "a").write("pay\\n")
        return f"Paid {{amount}} euros to Kim Example, with the receipt 77-1203 and the reference QX-55."

    clerk = paid("clerk", tools=[pay], record_direct_tool_call=False)
"""


def tool_calls(run):
    calls = run.state().tool_calls
    return [
        (it.started.agent, it.started.tool, bool(it.started.direct), bool(it.finished.reused)) for it in calls
    ]


def route(run):
    return [(each.source, each.target, each.kind) for each in of_type(run, ev.Handoff)]


def test_around_agents_they_are_shown_and_reused_and_the_run_is_otherwise_as_without_them(project, python):
    source = """
    print(clerk.tool.pay(amount=1)["content"])
    draft = clerk("Hi.")
    clerk.tool.pay(amount=2)
    paid("editor")(str(draft))
    clerk.tool.pay(amount=3)
    """
    program = project.warm_script(CLERK + source, python)
    first = project.record(program)
    assert calls_paid_for() == ["pay", "clerk", "pay", "editor", "pay"]

    again = project.record(program, flags=REUSING)

    assert (calls_paid_for(), again.stdout) == ([], first.stdout)
    for run, reused in zip(project.runs(), (False, True), strict=True):
        assert (run.started.question, run.state().finished.written) == ("Hi.", "editor(clerk(Hi.))")
        assert tool_calls(run) == [("clerk.tool", "pay", True, reused)] * 3
        assert route(run) == [("clerk", "editor", "edge")]
    assert run_warm("check", "recording", "--receives", "clerk=Hi.").returncode == 0


def test_with_no_agent_they_make_a_run_by_themselves(project, python):
    source = """
    for amount in (1, 2):
        clerk.tool.pay(amount=amount)
    solo = lead(lambda: 1 / 0)
    solo.tool.work()
    """
    program = project.warm_script(CLERK + source, python)
    project.record(program)
    calls_paid_for()
    project.record(program, flags=REUSING)

    first, again = project.runs()
    assert (first.started.question, first.status, route(first)) == (
        "clerk.tool.pay(amount=1)",
        "completed",
        [],
    )
    assert "ZeroDivisionError" in of_type(first, ev.ToolFinished)[-1].traceback
    assert (calls_paid_for(), again.started.reuses) == ([], first.started.run_id)


def test_a_loop_over_questions_still_makes_a_run_of_each(project):
    source = """
    clerk.tool.pay(amount=0)
    for question in ("One?", "Two?"):
        clerk.tool.pay(amount=1)
        paid("writer")(question)
        clerk.tool.pay(amount=2)
    """

    first, second = outline(project.runs_of(CLERK + source))

    assert first == ("One?", "clerk.tool", "clerk.tool", "writer", "clerk.tool")
    assert second == ("Two?", "clerk.tool", "writer", "clerk.tool")


def test_inside_hooks_and_tools_they_are_reused_and_their_results_are_not_taken_for_lost(project, python):
    source = """
    from strands.hooks import BeforeInvocationEvent

    @tool
    def settle(agent) -> str:
        '''Settle.'''
        agent.tool.pay(amount=1, record_direct_tool_call=False)
        worker = threading.Thread(target=lambda: clerk.tool.pay(amount=2))
        worker.start(), worker.join()
        return str(paid("auditor")("Audit."))

    def script(request):
        return [calls("settle"), hands("b", "Settled."), "Sent."][len(request.messages) // 2]

    a = paid("a", script, tools=[settle, pay])
    a.hooks.add_callback(BeforeInvocationEvent, lambda event: clerk.tool.pay(amount=3) and None)
    Swarm([a, paid("b")])("Pay Kim Example, and tell b of the receipt.")
    """
    program = project.warm_script(CLERK + source, python)
    project.record(program)
    assert calls_paid_for().count("pay") == 3

    project.record(program, flags=REUSING)

    first, again = project.runs()
    assert (calls_paid_for(), first.status, first.state().findings) == ([], "completed", [])
    assert [each for each in tool_calls(again) if each[1] == "pay"] == [("a", "pay", True, True)] * 3
    assert route(first) == [("a", "auditor", "call"), ("auditor", "a", "return"), ("a", "b", "swarm")]


def test_one_that_runs_an_agent_runs_again_and_that_agent_has_the_question(project):
    source = """
    from concurrent.futures import ThreadPoolExecutor

    def work():
        with ThreadPoolExecutor() as pool:
            return str(pool.submit(paid("researcher", system_prompt=sys.argv[1]), "Why?").result())

    solo = lead(work)
    paid("writer")(solo.tool.work()["content"][0]["text"])
    """
    project.record([*project.warm_script(CLERK + source), "Be plain."])
    calls_paid_for()

    project.record([*project.warm_script(CLERK + source), "Be brief."], flags=REUSING)

    assert calls_paid_for() == ["researcher"]
    assert outline(project.runs()) == [("Why?", "lead.tool", "researcher", "writer")] * 2
    assert route(project.runs()[0]) == [("researcher", "writer", "edge")]


def test_a_kill_inside_one_leaves_an_interrupted_run(project):
    project.record(project.warm_script("solo = lead(lambda: os.kill(os.getpid(), 9)); solo.tool.work()"))

    [run] = project.runs()
    assert (run.started.question, run.status) == ("lead.tool.work()", "interrupted")


def test_any_sink_hears_of_them():
    install()
    facts, solo = [], lead(lambda: "Done.")
    with Probe(facts.append).listening():
        solo.tool.work()

    assert [fact["fact"] for fact in facts] == ["began", "tool_call", "tool_result", "ended"]
    assert (facts[0]["direct"], facts[2]["content"]) == (True, [{"text": "Done."}])


def test_a_python_teams_are_shown_and_reused_while_it_loads_and_in_its_hooks(project):
    source = """
    from strands.hooks import BeforeNodeCallEvent
    clerk.tool.pay(amount=1)
    team = swarm()
    team.hooks.add_callback(BeforeNodeCallEvent, lambda event: clerk.tool.pay(amount=2) and None)
    """
    asking = ("ask", "--offline", "--team", f"{project.write('app.py', CLERK + source)}:team", "Go.")
    first = command(*asking)
    assert calls_paid_for().count("pay") == 3

    again = command(*asking, *REUSING)

    assert (calls_paid_for(), again.stdout, again.returncode) == ([], first.stdout, 0)
    assert [each for each in tool_calls(project.runs()[1]) if each[2]] == [
        ("clerk.tool", "pay", True, True)
    ] * 3
    assert route(project.runs()[0]) == [("a", "b", "swarm")]
