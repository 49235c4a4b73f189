"""A node that fails, stops early or returns nothing is named, even where Strands calls the Graph complete."""

import sys

import pytest

from tests.support.billing import with_helpers
from tests.support.programs import run_warm

SERVING = """
    import socket, uvicorn
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.tasks import TaskUpdater
    from a2a.utils import new_agent_text_message, new_task
    from strands.agent.a2a_agent import A2AAgent
    from strands.multiagent.a2a import A2AServer

    class Executor(AgentExecutor):
        async def execute(self, context, queue):
            await queue.enqueue_event(task := new_task(context.message))
            updater, asked = TaskUpdater(queue, task.id, task.context_id), context.get_user_input()
            if "fail" in asked:
                await updater.failed(new_agent_text_message("The rates service is down."))
            else:
                await updater.complete(None if "nothing" in asked else new_agent_text_message("It is 1.1."))

        cancel = execute

    listening = socket.create_server(("127.0.0.1", 0))
    port = listening.getsockname()[1]
    server = A2AServer(agent("rates", description="Rates."), port=port)
    server.request_handler.agent_executor = Executor()
    serving = uvicorn.Server(uvicorn.Config(server.to_starlette_app(), log_level="error"))
    threading.Thread(target=serving.run, args=([listening],), daemon=True).start()

    def remote():
        return A2AAgent(f"http://127.0.0.1:{port}", name="rates")
"""


def endings(project, source, python=sys.executable):
    """The status and reason of each run, and how its first visit ended."""
    runs = project.runs_of(with_helpers(source), python)
    firsts = (run.state().visits[0] for run in runs)
    return [(r.status, r.events[-1].reason, v.outcome, v.cause) for r, v in zip(runs, firsts, strict=True)]


def faults(project):
    return [[(each.kind, each.detail) for each in run.state().findings] for run in project.runs()]


def test_a_first_node_that_a_guardrail_ends_or_that_says_nothing(project, python):
    source = """
        from tests.support.model_server import Reply

        for reply in (Reply("Blocked.", stop_reason="guardrail_intervened"), ""):
            chain(screen=agent("screen", reply), writer=echo("writer"))("Go.")
    """

    assert endings(project, source, python) == [
        ("partial", "screen stopped early: guardrail_intervened.", "done", "guardrail_intervened"),
        ("partial", "screen returned nothing.", "done", ""),
    ]


def test_a_custom_node_that_fails_is_named_with_its_error(project, python):
    source = """
        def raising():
            raise KeyError("sku")

        held = {"it": NodeResult(ValueError("No stock."), status=Status.FAILED)}
        results = (lambda: MultiAgentResult(Status.FAILED, held), lambda: MultiAgentResult(Status.FAILED))
        for number, work in enumerate((*results, raising)):
            try:
                chain(stock=node(work), writer=echo("writer"))(f"Order {number}.")
            except KeyError:
                pass
    """
    found = endings(project, source, python)

    causes = ["ValueError: No stock.", "Status.FAILED: it gave no cause", "KeyError: 'sku'"]
    assert [each[1:] for each in found] == [(f"stock failed: {cause}", "failed", cause) for cause in causes]
    assert "completed" not in [each[0] for each in found]
    for [(kind, detail)], cause in zip(faults(project), causes, strict=True):
        assert kind == "empty_handoff" and detail.startswith(f"stock failed ({cause}).")


def test_a_remote_agent_is_shown_with_its_failure_and_makes_the_total_incomplete(project, extras_python):
    source = """
    for question in ("Please fail.", "Say nothing.", "The rate?"):
        chain(rates=remote(), writer=echo("writer"))(question)
    """
    found = endings(project, SERVING + source, extras_python)

    down = "A2A task failed: The rates service is down."
    assert found[:2] == [
        ("partial", f"rates failed: {down}", "failed", down),
        ("partial", "rates returned nothing.", "done", ""),
    ]
    assert faults(project) == [
        [("empty_handoff", f"rates failed ({down}). writer went on with what was left.")],
        [("empty_handoff", "rates handed nothing on to writer.")],
        [],
    ]
    sound = project.runs()[-1]
    assert (sound.status, sound.events[-1].usage.incomplete) == ("completed", True)
    assert any("rates is a remote agent" in getattr(event, "text", "") for event in sound.events)


def test_a_remote_agent_in_a_tool_is_seen_too(project, extras_python):
    [run] = project.runs_of(SERVING + '    lead(lambda: str(remote()("Please fail.")))("Go.")', extras_python)

    assert [visit.agent for visit in run.state().visits] == ["lead", "rates", "lead"]
    assert (run.status, run.events[-1].reason) == (
        "partial",
        "rates failed inside lead's tool: A2A task failed: The rates service is down.",
    )


CHECKPOINTS = """
    @tool
    def look() -> str:
        '''Look.'''
        return "Seen."

    solo = agent("solo", calls("look", "Let me look."), "Found it.", tools=[look], checkpointing=True)
"""


def test_an_agent_that_is_resumed_from_its_checkpoints_completes(project):
    source = """
    result = solo("Go.")
    while result.stop_reason == "checkpoint":
        result = solo({"checkpointResume": {"checkpoint": result.checkpoint.to_dict()}})
    """
    [run] = project.runs_of(CHECKPOINTS + source)

    assert (run.status, run.events[-1].written) == ("completed", "Found it.")


def test_one_that_is_left_at_a_checkpoint_does_not(project):
    [(status, reason, *_)] = endings(project, CHECKPOINTS + '    solo("Go.")')

    assert (status, reason) == ("partial", "solo stopped at a checkpoint, and was not resumed.")


def test_a_python_team_is_resumed_from_its_checkpoints(project):
    done = run_warm("ask", "--team", f"{project.write('team.py', CHECKPOINTS)}:solo", "Go.")

    assert (done.returncode, done.stdout.strip()) == (0, "Found it.")


@pytest.mark.parametrize(
    ("module", "arguments"),
    [("strands.vended_tools.stop", 'message="All booked."'), ("strands_tools", 'reason="All booked."')],
)
def test_an_agent_that_ends_with_the_stop_tool_completes(project, module, arguments):
    source = f"""
        from {module} import stop
        agent("solo", calls("stop", {arguments}), tools=[stop])("Book it.")
    """
    [run] = project.runs_of(source)

    assert (run.status, "All booked." in run.events[-1].written) == ("completed", True)


def test_an_agent_that_is_cancelled_does_not(project):
    source = """
        solo = lead(lambda: solo.cancel())
        solo("Go.")
    """
    [(status, reason, *_)] = endings(project, source)

    assert (status != "completed", reason) == (True, "lead stopped early: cancelled.")
