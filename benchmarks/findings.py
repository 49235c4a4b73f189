"""How often the checks are right: python -m benchmarks.findings [tuning|held-out|TURNS.jsonl]...

Everything is played by scripted models in real Strands, as a program that `research-tui record` watches.
Exits 1 when a target is missed.

A file of turns holds sound work by a real model, and each is played as an agent that reports to another. A
turn is one line of JSON with the `task`, the model's messages as `steps`, and the `results` of its tools in
order. A message is a list of texts and of pairs of a tool's name and input.

The scenarios of benchmarks/handoffs/ and their labels were written by a model, and measure `not_forwarded`.
Its thresholds were chosen on the tuning set only.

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
LEAST_PRECISION = 0.9
MOST_FAULTY_TURNS = 0.05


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


def play_turn(turn, kind):
    """The turn's last message is the report, which goes to a second agent."""
    replies, results, left = [], {}, iter(turn["results"])
    for step in turn["steps"]:
        uses = [tuple(part) for part in step if not isinstance(part, str)]
        replies.append(Reply("".join(part for part in step if isinstance(part, str)), uses))
        for name, _ in uses:
            results.setdefault(name, []).append(next(left))
    if kind == "swarm":
        replies[-1:] = hands("lead", replies[-1].text), "Sent."
    tools = [scripted_tool(*each) for each in results.items()]
    clerk = agent("clerk", *replies, tools=tools, callback_handler=None)
    if kind == "call":
        consult = tool(name="consult", description="Ask the clerk.")(lambda message: str(clerk(message)))
        asks = calls("consult", message=turn["task"])
        agent("lead", asks, "Noted.", tools=[consult], callback_handler=None)(turn["task"])
        return
    lead = agent("lead", "Noted.", callback_handler=None)
    if kind == "swarm":
        Swarm([clerk, lead])(turn["task"])
    else:
        builder = GraphBuilder()
        builder.add_edge(builder.add_node(clerk, "clerk"), builder.add_node(lead, "lead"))
        builder.set_max_node_executions(2).build()(turn["task"])


def play():
    """The watched program. To wait for input ends a run, so each scenario is a run of its own."""
    players = {"swarm": play_swarm, "graph": play_graph, "script": play_script, "call": play_call}
    while line := input():
        scenario = json.loads(line)
        if "task" in scenario:
            play_turn(scenario, scenario["kind"])
        else:
            players[scenario["kind"]](scenario["question"], scenario["steps"])


def recorded(scenarios):
    """The state of each scenario's run."""
    # Imported here so that the watched program, which loads this module too, holds none of the product.
    from research.store import history

    program = [sys.executable, "-c", "from benchmarks.findings import play; play()"]
    command = [Path(sys.executable).with_name("research-tui"), "record", "--", *program]
    typed = "".join(f"{json.dumps(each)}\n" for each in scenarios) + "\n"
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, RESEARCH_TUI_HOME=home):
        done = subprocess.run(command, cwd=ROOT, input=typed, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return [history.stored_run(name).state() for name in reversed(history.stored_ids())]


def judged(path):
    """Each labelled handoff as its scenario, its number, its label and the level of its finding, if any."""
    scenarios = scenarios_in(path)
    for scenario, state in zip(scenarios, recorded(scenarios), strict=True):
        assert state.started.question == scenario["question"].strip(), scenario["id"]
        lost = (each for each in state.findings if each.kind in ("not_forwarded", "unused_output"))
        levels = {each.visit_id or state.handoff_of(each).sender.id: each.level for each in lost}
        for number, step in enumerate(scenario["steps"], 1):
            if "lost" in step:
                yield scenario, number, step["lost"], levels.get(number)


def measure(name, path):
    rows = list(judged(path))
    for scenario, number, lost, level in rows:
        if lost != bool(level):
            print(f"     {'missed' if lost else f'wrong {level}'}: {scenario['id']}, handoff {number}")
    losses = sum(lost for *_, lost, _ in rows)
    for what, levels in (("faults", ["fault"]), ("faults and hints", ["fault", "hint"])):
        flagged = [lost for *_, lost, level in rows if level in levels]
        precision = sum(flagged) / max(1, len(flagged))
        figures = f"{sum(flagged)} of {len(flagged)} are right, and find {sum(flagged)} of {losses} losses"
        report(f"{name} ({len(rows)} handoffs), {what}", figures, precision >= LEAST_PRECISION)


def measure_turns(path):
    turns = scenarios_in(path)
    for kind in ("swarm", "graph", "call"):
        states = recorded([turn | {"kind": kind} for turn in turns])
        flagged = Counter()
        for number, state in enumerate(states, 1):
            assert state.finished.status == "completed" and state.handoffs, number
            flagged.update({finding.level for finding in state.findings})
            for finding in state.findings:
                print(f"     turn {number}, {finding.title}: {finding.detail}")
        figures = f"{flagged['fault']} have a fault, and {flagged['hint']} a hint"
        report(
            f"{len(turns)} sound turns, {kind}", figures, flagged["fault"] <= MOST_FAULTY_TURNS * len(turns)
        )


def main(names):
    if not all(name in SETS or Path(name).is_file() for name in names):
        sys.exit("Usage: python -m benchmarks.findings [tuning|held-out|TURNS.jsonl]...")
    for name in names or SETS:
        if name in SETS:
            measure(name, SETS[name])
        else:
            measure_turns(name)
    sys.exit(bool(MISSED))


if __name__ == "__main__":
    main(sys.argv[1:])
