"""Precision and recall of `not_forwarded`: python -m benchmarks.findings [tuning|held-out]

Each scenario of benchmarks/handoffs/ is played by scripted models in real Strands, as a program that
`research-tui record` watches. The scenarios and their labels were written by a model. The check was tuned on
the tuning set only. Exits 1 when a target is missed.

A scenario is one line of JSON with an `id`, a `language`, a `kind`, a `question` and its `steps` in order.
A step has:

    agent    Its name. One that occurs twice is visited twice.
    tools    Optional calls that it makes first, each with a `name`, an `input` and a `result`.
    says     Its reply.
    message  What it passes on, and `context` with that in a swarm.
    lost     The label: whether work is lost at the handoff that follows. `why` gives the reason.

The `kind` is one of:

    swarm    Each step hands off to the next.
    graph    A chain of nodes, each of which gets what the one before `says`.
    script   Each agent gets only the `message` of the step before. The first gets the question.
    call     Agent 1 calls agent 2 as a tool with `message`. The label on step 2 is for the return.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

from strands import tool
from strands.multiagent import GraphBuilder, Swarm
from strands.tools.tools import PythonAgentTool

from benchmarks.targets import MISSED, report
from tests.support.model_server import Reply
from tests.support.scripted_model import agent, calls, hands

ROOT = Path(__file__).parents[1]
SETS = {name: ROOT / "benchmarks" / "handoffs" / f"{name}.jsonl" for name in ("tuning", "held-out")}
TARGET = 0.9


def scenarios_in(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def scripted_tool(name, results):
    def answer(use, **_):
        result = results.pop(0)
        text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
        return {"toolUseId": use["toolUseId"], "status": "success", "content": [{"text": text}]}

    spec = {"name": name, "description": name, "inputSchema": {"json": {"type": "object", "properties": {}}}}
    return PythonAgentTool(name, spec, answer)


def cast(steps, endings, tools=()):
    """An agent for each name. `endings` has the replies that follow each step's tool calls."""
    replies, results = {}, {}
    for step, ending in zip(steps, endings, strict=True):
        used = step.get("tools", ())
        asked = [Reply("", [(each["name"], each["input"])]) for each in used]
        replies.setdefault(step["agent"], []).extend([*asked, *ending])
        for each in used:
            results.setdefault(step["agent"], {}).setdefault(each["name"], []).append(each["result"])
    own = {name: [scripted_tool(*each) for each in results.get(name, {}).items()] for name in replies}
    return {
        name: agent(name, *replies[name], tools=[*own[name], *tools], callback_handler=None) for name in own
    }


def play_swarm(question, steps):
    endings = [
        [hands(after["agent"], step["message"], step.get("context"), step.get("says", "")), "Sent."]
        for step, after in pairwise(steps)
    ]
    Swarm(list(cast(steps, [*endings, [steps[-1]["says"]]]).values()))(question)


def play_graph(question, steps):
    builder, nodes = GraphBuilder(), []
    for step in steps:
        name = step["agent"]
        nodes.append(f"{name}_{len(nodes)}" if name in nodes else name)
        builder.add_node(cast([step], [[step["says"]]])[name], nodes[-1])
    for edge in pairwise(nodes):
        builder.add_edge(*edge)
    builder.set_max_node_executions(len(steps) + 1).build()(question)


def play_script(question, steps):
    agents = cast(steps, [[step["says"]] for step in steps])
    for step in steps:
        agents[step["agent"]](question)
        question = step.get("message")


def play_call(question, steps):
    first, second = steps[:2]
    callee = cast([second], [[second["says"]]])[second["agent"]]
    consult = tool(name="consult", description="Ask a colleague.")(lambda message: str(callee(message)))
    ending = [calls("consult", first.get("says", ""), message=first["message"]), "Done."]
    cast([first], [ending], [consult])[first["agent"]](question)


def play():
    """The watched program. To wait for input ends a run, so each scenario is a run of its own."""
    players = {"swarm": play_swarm, "graph": play_graph, "script": play_script, "call": play_call}
    while line := input():
        scenario = json.loads(line)
        players[scenario["kind"]](scenario["question"], scenario["steps"])


def recorded(path):
    """The state of each scenario's run."""
    # Imported here so that the watched program, which loads this module too, holds none of the product.
    from research.store import history

    program = [sys.executable, "-c", "from benchmarks.findings import play; play()"]
    command = [Path(sys.executable).with_name("research-tui"), "record", "--", *program]
    typed = "".join(f"{json.dumps(each)}\n" for each in scenarios_in(path)) + "\n"
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, RESEARCH_TUI_HOME=home):
        done = subprocess.run(command, cwd=ROOT, input=typed, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return [history.stored_run(name).state() for name in reversed(history.stored_ids())]


def judged(path):
    """Each labelled handoff as its scenario, its number, its label and whether it was flagged."""
    for scenario, state in zip(scenarios_in(path), recorded(path), strict=True):
        assert state.started.question == scenario["question"].strip(), scenario["id"]
        flagged = {state.handoff_of(it).sender.id for it in state.findings if it.kind == "not_forwarded"}
        flagged |= {each.visit_id for each in state.findings if each.kind == "unused_output"}
        for number, step in enumerate(scenario["steps"], 1):
            if "lost" in step:
                yield scenario, number, step["lost"], number in flagged


def measure(name, path):
    rows = list(judged(path))
    for scenario, number, lost, flagged in rows:
        if lost != flagged:
            print(f"     {'missed' if lost else 'wrongly flagged'}: {scenario['id']}, handoff {number}")
    for language in (None, *sorted({row[0]["language"] for row in rows})):
        counts = Counter(row[2:] for row in rows if language in (None, row[0]["language"]))
        right = counts[True, True]
        for what, wrong in (("precision", counts[False, True]), ("recall", counts[True, False])):
            share = right / max(1, right + wrong)
            label = f"{name}, {language or 'all'} ({counts.total()} handoffs), {what}"
            report(label, f"{share:.0%} ({right} of {right + wrong}; target {TARGET:.0%})", share >= TARGET)


def main(names):
    if not SETS.keys() >= set(names):
        sys.exit("Usage: python -m benchmarks.findings [tuning|held-out]")
    for name in names or SETS:
        measure(name, SETS[name])
    sys.exit(bool(MISSED))


if __name__ == "__main__":
    main(sys.argv[1:])
