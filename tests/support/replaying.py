"""A program that reports one real run again and again, without the wait for Strands' import."""

import subprocess
from contextlib import closing

from research.observe.watching.launch import Launch
from research.probe.channel import receive_facts
from tests.support.scripted import ROOT

_PROGRAM = """\
import os, sys, time
sys.path.append({root!r})
from research.probe import channel as channels

channels.BEHIND_BYTES = float("inf")  # No real program reports this fast.
channel = channels.Channel(os.environ["RESEARCH_TUI_CHANNEL"])
for question in sys.argv[1:]:
    for at, fact in enumerate({facts!r}):
        if fact["fact"] == "part_ended" and question == "Fails?":
            channel.send(dict(fact="caller_failed", part=fact["part"], call=None, reason="Its test failed."))
        changes = dict(time=time.time()) | ({{}} if at else dict(task=question))
        channel.send({{key: changes.get(key, value) for key, value in fact.items()}})
"""


def replaying(command):
    """The source of a program that repeats the command's one run, with each argument as its question."""
    with closing(Launch(command)) as launch:
        subprocess.run(command, env=launch.environment, check=True, stdout=subprocess.DEVNULL)
        with launch.server.accept()[0] as connection:
            facts = [fact for fact in receive_facts(connection) if fact.keys() & {"id", "part", "batch"}]
    return _PROGRAM.format(root=str(ROOT), facts=facts)
