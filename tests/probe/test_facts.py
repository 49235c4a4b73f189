"""The probe alone, with a list for its listener."""

import ast
import builtins
import contextvars
import json
import sys
import threading
import types
import typing
from concurrent.futures import ThreadPoolExecutor

import pytest
from strands import Agent, tool
from strands.multiagent import GraphBuilder, Swarm

from research.probe import facts as contract
from research.probe import scope
from research.probe.patches import install
from research.probe.scope import Probe
from tests.support.scripted import ROOT, ScriptedModel, agent, calls, hands


@pytest.fixture(autouse=True)
def installed():
    install()


def facts_of(work):
    facts = []
    with Probe(facts.append).listening():
        work()
    return facts


def is_of_type(value, kind):
    """mypy takes whatever Strands gives for the right type, since the probe does not import its classes."""
    arguments = typing.get_args(kind)
    if typing.is_typeddict(kind):
        fields = typing.get_type_hints(kind)
        has_keys = isinstance(value, dict) and kind.__required_keys__ <= value.keys() <= fields.keys()
        return has_keys and all(is_of_type(value[key], fields[key]) for key in value)
    match typing.get_origin(kind):
        case typing.Union | types.UnionType:
            return any(is_of_type(value, each) for each in arguments)
        case typing.Literal:
            return value in arguments
        case builtins.list:
            return isinstance(value, list) and all(is_of_type(each, arguments[0]) for each in value)
        case builtins.dict:
            return isinstance(value, dict) and all(is_of_type(each, arguments[1]) for each in value.values())
    return kind is typing.Any or isinstance(value, int | float if kind is float else kind)


def kinds(facts):
    return [fact["fact"] for fact in facts]


@pytest.mark.parametrize(
    "path", sorted((ROOT / "research" / "probe").rglob("*.py")), ids=lambda path: path.name
)
def test_it_imports_only_itself_and_the_standard_library_in_the_syntax_of_python_3_10(path):
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"), feature_version=(3, 10))))
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]

    # Strands needs the first, and the second is the program's own.
    others = {"spans.py": {"opentelemetry"}, "sitecustomize.py": {"sitecustomize"}}.get(path.name, set())
    assert {module.partition(".")[0] for module in modules} <= sys.stdlib_module_names | others


def test_facts_are_plain_data_whatever_the_agents_pass():
    @tool
    def draw() -> dict:
        """Draw."""
        return {"status": "success", "content": [{"image": {"format": "png", "source": {"bytes": b"abc"}}}]}

    sender = agent("a", calls("draw"), hands("b", "Go."), "Sent.", tools=[draw])
    facts = facts_of(lambda: Swarm([sender, agent("b", "Done.")])("Draw."))

    assert json.loads(json.dumps(facts, allow_nan=False)) == facts
    swarm, a, b = (fact for fact in facts if fact["fact"] == "began")
    assert (swarm["parent"], a["parent"], b["parent"]) == (None, swarm["id"], swarm["id"])
    [handoff] = (fact for fact in facts if fact["fact"] == "handoff")
    assert (handoff["sender"], handoff["receiver"], handoff["message"]) == ("a", "b", "Go.")
    assert (facts[-1]["team"]["status"], facts[-1]["team"]["history"]) == ("completed", ["a", "b"])


def test_each_fact_has_the_fields_and_types_of_its_contract():
    def work():
        builder = GraphBuilder().set_max_node_executions(9)
        builder.add_node(Swarm([agent("a", hands("b"), "Sent."), agent("b", "Done.")]), "desk")
        builder.add_node(agent("c", ValueError("No luck.")), "c")
        builder.add_edge("desk", "c")
        with pytest.raises(ValueError, match="No luck"):
            builder.build()("Go.")

    facts = facts_of(work)

    assert {"began", "request", "reply", "tool_result", "handoff", "edge", "ended"} < set(kinds(facts))
    assert [fact for fact in facts if not is_of_type(fact, contract.InvocationFact)] == []
    assert not is_of_type(facts[-1] | {"team": {"kind": "graph"}}, contract.InvocationFact)


def test_a_listener_that_fails_never_breaks_the_program():
    heard = []

    def broken(fact):
        heard.append(fact["fact"])
        raise OSError("gone")

    team = Swarm([agent("a", hands("b"), "Sent."), agent("b", "Done.")])
    with Probe(broken).listening():
        result = team("Go.")

    assert str(result.results["b"].result).strip() == "Done."
    assert "unobserved" in heard


def test_it_falls_silent_when_its_listener_leaves_and_the_agent_goes_on():
    facts, waiting, left, replies = [], threading.Event(), threading.Event(), []
    solo = agent("solo", lambda request: (waiting.set(), left.wait(30), "Done.")[-1])
    with Probe(facts.append).listening():
        thread = threading.Thread(target=lambda: replies.append(str(solo("Go.")).strip()))
        thread.start()
        assert waiting.wait(30)
    left.set()
    thread.join(30)

    assert (kinds(facts), replies) == (["began", "request"], ["Done."])


def test_unasked_it_leaves_sys_exit_alone():
    def leave(request):
        raise SystemExit(3)

    with pytest.raises(SystemExit):
        facts_of(lambda: agent("solo", leave)("Go."))


def test_a_model_that_passes_a_call_on_is_one_call():
    class Router(ScriptedModel):
        async def stream(self, *args, **kwargs):
            async for chunk in ScriptedModel("Done.").stream(*args, **kwargs):
                yield chunk

    facts = facts_of(lambda: Agent(name="solo", model=Router(), callback_handler=None)("Go."))

    assert kinds(facts) == ["began", "request", "text", "reply", "ended"]


async def test_what_the_reader_of_a_stream_runs_between_events_is_not_its_child():
    facts, other = [], agent("other", "Fine.")
    with Probe(facts.append).listening():
        async for event in agent("solo", "Done.").stream_async("Go."):
            if "data" in event:
                await other.invoke_async("And you?")

    assert [fact["parent"] for fact in facts if fact["fact"] == "began"] == [None, None]


def test_a_pool_is_given_our_scope_and_none_of_the_programs_own_context():
    theirs = contextvars.ContextVar("theirs", default="unset")
    probe = Probe([].append)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        with probe.listening():
            theirs.set("set")
            seen = pool.submit(lambda: (scope.current_scope().probe, theirs.get())).result()

        assert seen == (probe, "unset")
        assert pool.submit(scope.current_scope).result() is None
