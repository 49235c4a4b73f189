"""A long random walk through the dashboard: `python -m benchmarks.walk [STEPS] [SEED]`."""

import asyncio
import faulthandler
import gc
import os
import random
import sys
import tempfile
import time
import traceback
from contextlib import chdir
from pathlib import Path

from research.store.logs import log_to_file
from tests.conftest import FOREIGN
from tests.support.guard import sitecustomize as guard
from tests.support.screen import PATIENCE_SECONDS
from tests.support.walk import Walk
from tui.commands import process


def isolate(folder):
    """As for a test: no real credentials, no network but loopback, and nothing written elsewhere."""
    for name in list(os.environ):
        if name.startswith(FOREIGN) or name.lower().endswith("_proxy"):
            del os.environ[name]
    files = ("RESEARCH_TUI_HOME", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", guard.REPORT_VARIABLE)
    os.environ.update({name: str(folder / name) for name in files})
    os.environ["PYTHONPATH"] = str(Path(guard.__file__).parent)


async def watch_over(walk):
    """A blocked loop cannot time out, so then every thread's stack is printed and the process ends."""
    while True:
        faulthandler.dump_traceback_later(2 * PATIENCE_SECONDS, exit=True, file=sys.__stderr__)
        await asyncio.sleep(30)
        print(f"{walk.steps:,} steps", file=sys.__stderr__, flush=True)


async def go(walk, steps):
    watcher = asyncio.create_task(watch_over(walk))
    await walk.go(steps)
    watcher.cancel()
    refusals = Path(os.environ[guard.REPORT_VARIABLE])
    assert not refusals.exists(), f"Connections beyond loopback: {refusals.read_text()}"


def main(steps=20_000, seed=None):
    walk, began, failed = Walk(random.randrange(10**6) if seed is None else seed), time.monotonic(), False
    print(f"Seed {walk.seed}", flush=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
        isolate(Path(folder))
        log_to_file()
        gc.set_threshold(20_000, 10, 100)  # As the dashboard's process does.
        try:
            asyncio.new_event_loop().run_until_complete(go(walk, steps))
        except Exception:
            failed = True
            traceback.print_exc()
    for name, count in sorted(walk.reached.items()):
        print(f"{count:8,}  {name}", file=sys.__stdout__)
    verdict = "Failed after" if failed else "No error in"
    print(f"{verdict} {walk.steps:,} steps and {time.monotonic() - began:.0f} s", file=sys.__stdout__)
    process.exit_now(int(failed))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
