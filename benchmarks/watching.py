"""Measures what `record` and `watch` cost the program. Its model is scripted.

python -m benchmarks.watching [NAME ...]
"""

import compileall
import operator
import os
import statistics
import sys
import tempfile
import time
import urllib.request
from contextlib import chdir, contextmanager
from pathlib import Path

import psutil

from benchmarks.dashboard.terminal import Terminal
from benchmarks.targets import MISSED, report
from research.store import history
from tests.support.programs import Project, until
from tests.support.scripted import COMMAND, ROOT

WAYS = ("alone", "record", "watch")
FORGETFUL = """
    from tests.support.model_server import Reply

    class Forgetful(ScriptedModel):
        async def stream(self, messages, *args, **kwargs):
            self.requests = []
            async for event in super().stream([]):
                yield event

    def answer(question):
        earlier = [
            {"role": ("user", "assistant")[n % 2], "content": [{"text": f"{question} {n} ".ljust(1700, "x")}]}
            for n in range(30)
        ]
        model = Forgetful(Reply("A reply of fifty chunks. " * 10, chunk=5))
        return Agent(model=model, messages=earlier, callback_handler=None)

    def tell(result):
        open("partial", "w").write(str(result))
        os.rename("partial", "result")
"""


@contextmanager
def running(way, command):
    """Gives the terminal, and the number that the program has told."""
    (result := Path("result")).unlink(missing_ok=True)
    prefix = [] if way == "alone" else [COMMAND, way, "--"]
    with Terminal([*prefix, *command], os.environ | {"TERM": "xterm-256color"}, ".") as terminal:
        until(result.exists)
        yield terminal, float(result.read_text())
        if way == "watch":
            terminal.shown("Output", terminal.launched, patience=3600)
        else:
            terminal.process.terminate()
            terminal.process.wait()


def medians(command, rounds, figure):
    """Of what each way adds within a round. They take turns, so that a busy spell falls on all of them."""
    figures = {way: [] for way in WAYS}
    for _ in range(rounds):
        for way in WAYS:
            with running(way, command) as (terminal, told):
                figures[way].append(1000 * figure(terminal, told))
    added = {way: statistics.median(map(operator.sub, figures[way], figures["alone"])) for way in WAYS[1:]}
    return statistics.median(figures["alone"]), added


def start_up(project):
    command = project.script(FORGETFUL + "\n    answer('Ready?')\n    tell(time.time())")
    alone, added = medians(command, 75, lambda terminal, ready: ready - terminal.launched)
    for way, figure in added.items():
        report(f"{way}: from the command to the first agent", f"{figure:+.0f} ms on {alone:.0f}", figure < 50)


def model_call(project):
    timing = """
    async def timed(number):
        agent = answer(number)
        began = time.perf_counter()
        await agent.invoke_async("And now?")
        seconds = time.perf_counter() - began
        await asyncio.sleep(0.03)  # No real model answers at once.
        return seconds

    async def main():
        tell(sorted([await timed(number) for number in range(101)])[50])

    asyncio.run(main())
    """
    alone, added = medians(project.script(FORGETFUL + timing), 9, lambda terminal, seconds: seconds)
    for way, figure in added.items():
        report(f"{way}: a model call with 50 KB of history", f"{figure:+.2f} ms on {alone:.2f}", figure < 2)


def memory(project):
    server = """
    import socket, uvicorn
    from starlette.responses import PlainTextResponse

    async def app(scope, receive, send):
        reply = await answer(scope["path"]).invoke_async(scope["path"])
        await PlainTextResponse(f"{os.getpid()} {reply}")(scope, receive, send)

    listening = socket.create_server(("127.0.0.1", 0))
    tell(listening.getsockname()[1])
    uvicorn.Server(uvicorn.Config(app, lifespan="off")).run([listening])
    """
    for way in WAYS[1:]:
        with running(way, project.script(FORGETFUL + server)) as (terminal, port):
            stored, sizes = len(history.stored_ids()), []
            for numbers in (range(200), range(200, 1200), range(1200, 2200)):
                for number in numbers:
                    with urllib.request.urlopen(f"http://127.0.0.1:{port:.0f}/{number}") as reply:
                        program = int(reply.read().split()[0])
                    time.sleep(0.02)
                wanted = stored + numbers.stop
                until(lambda wanted=wanted: len(history.stored_ids()) == wanted)
                sizes.append(
                    [psutil.Process(pid).memory_info().rss for pid in (program, terminal.process.pid)]
                )
        for name, bytes_ in zip(("the program", way), zip(*sizes, strict=True), strict=True):
            figure, flat = ", ".join(f"{each / 1e6:.1f} MB" for each in bytes_), bytes_[2] < 1.02 * bytes_[1]
            report(f"{way}: memory of {name} after 200, 1,200 and 2,200 requests", figure, flat)


def main():
    for package in ("research", "tui"):
        compileall.compile_dir(ROOT / package, quiet=1)
    for measure in (start_up, model_call, memory):
        if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                os.environ["RESEARCH_TUI_HOME"] = folder
                measure(Project(Path(folder)))
    sys.exit(bool(MISSED))


if __name__ == "__main__":
    main()
