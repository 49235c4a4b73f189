"""Measures how much being observed slows an agent that makes 300 tool calls. Its model is scripted.

python -m benchmarks.observer [NAME ...]

The model and the tool answer at once, so the time alone is all Strands' own.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.targets import MISSED, report
from tests.support.scripted import COMMAND

CALLS = 300  # Strands recurses for each one, and meets Python's limit at about 320.
ROUNDS, TARGET = 5, 1.15
MANAGERS = {
    "whole": "NullConversationManager()",
    "default": "None",  # A sliding window, which Strands applies only once the agent has answered.
    "sliding": "SlidingWindowConversationManager(per_turn=True)",
}
WAYS = {
    "alone": [sys.executable, "app.py"],
    "--team": [COMMAND, "ask", "--offline", "--team", "app.py:team", "Read every page."],
    "record": [COMMAND, "record", "--", sys.executable, "app.py"],
}
PROGRAM = """
import json, random, time
from strands import Agent, tool
from strands.agent.conversation_manager import NullConversationManager, SlidingWindowConversationManager
from strands.hooks import AfterInvocationEvent, BeforeInvocationEvent
from strands.models import Model

chance = random.Random(0)
words = ["".join(chance.choices("abcdefghijklmnop", k=chance.randint(2, 8))) for _ in range(2000)]
pages = [
    "\\n".join(" ".join(chance.choices(words, k=14)) for _ in range(chance.randint(12, 24)))
    for _ in range(CALLS)
]

@tool
def read(page: int) -> str:
    "Read a page."
    return pages[page]

class Reader(Model):
    turn = 0
    update_config = structured_output = None

    def get_config(self):
        return {"model_id": "scripted"}

    async def stream(self, *args, **kwargs):
        page, self.turn = self.turn, self.turn + 1
        yield {"messageStart": {"role": "assistant"}}
        if page < CALLS:
            yield {"contentBlockStart": {"start": {"toolUse": {"name": "read", "toolUseId": f"use_{page}"}}}}
            yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps({"page": page})}}}}
        else:
            yield {"contentBlockDelta": {"delta": {"text": "I have read them."}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "tool_use" if page < CALLS else "end_turn"}}
        usage = {"inputTokens": 100, "outputTokens": 10, "totalTokens": 110}
        yield {"metadata": {"usage": usage, "metrics": {"latencyMs": 1}}}

def note(event):
    with open("clocks", "a") as file:
        print(json.dumps([time.perf_counter(), time.process_time(), event.agent.model.turn]), file=file)

def team():
    agent = Agent(model=Reader(), tools=[read], conversation_manager=MANAGER, callback_handler=None)
    agent.hooks.add_callback(BeforeInvocationEvent, note)
    agent.hooks.add_callback(AfterInvocationEvent, note)
    return agent

if __name__ == "__main__":
    team()("Read every page.")
"""


def seconds(command, folder):
    """From the agent's start to its end: on the clock, and of CPU in all the threads of its process."""
    (clocks := folder / "clocks").unlink(missing_ok=True)
    home = {"RESEARCH_TUI_HOME": str(folder)}
    subprocess.run(command, cwd=folder, env=os.environ | home, input=b"", capture_output=True, check=True)
    began, ended = map(json.loads, clocks.read_text().splitlines())
    assert ended[2] == CALLS + 1
    return ended[0] - began[0], ended[1] - began[1]


def measure(name, folder):
    """The ways take turns, so that a busy spell falls on all of them."""
    (folder / "app.py").write_text(PROGRAM.replace("CALLS", str(CALLS)).replace("MANAGER", MANAGERS[name]))
    rounds = [{way: seconds(command, folder) for way, command in WAYS.items()} for _ in range(ROUNDS)]
    alone = statistics.median(each["alone"][0] for each in rounds)
    for way in list(WAYS)[1:]:
        wall, cpu = (statistics.median(each[way][n] / each["alone"][n] for each in rounds) for n in (0, 1))
        figure = f"{wall:.2f}× the {alone:.2f} s alone, {cpu:.2f}× the CPU"
        report(f"{way}: {name} history", figure, wall <= TARGET)


def main():
    for name in sys.argv[1:] or MANAGERS:
        with tempfile.TemporaryDirectory() as folder:
            measure(name, Path(folder))
    sys.exit(bool(MISSED))


if __name__ == "__main__":
    main()
