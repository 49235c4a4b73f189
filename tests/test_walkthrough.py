"""The walk-through and the CI recipe of docs/own-team.md, with the commands, keys and edit that it gives."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest

from tests.support.screen import WIDE, dashboard, watching
from tests.support.scripted import COMMAND, ROOT, command, opened

PAGE = (ROOT / "docs" / "own-team.md").read_text(encoding="utf-8")


def documented(name):
    return shlex.split(re.search(rf"research-tui ({name} .*)", PAGE)[1])


@asynccontextmanager
async def watched(script):
    async with watching([sys.executable, str(script)], WIDE) as user:
        await user.sees("exit code 0", "#header")
        yield user


@asynccontextmanager
async def asked(script):
    with opened(re.search(r"`research-tui --team (.*?)`", PAGE)[1]) as session:
        async with dashboard(session, WIDE) as user:
            await user.ask("Write about queues.")
            yield user


@pytest.mark.parametrize("run", [watched, asked], ids=["watch", "--team"])
async def test_see_follow_edit_reload_diff_and_check(project, run):
    shutil.copytree(ROOT / "examples", project.folder / "examples")
    script = project.folder / documented("watch")[-1]
    follow_key, fact = re.search(r"Press `(\w+)` and enter `(.+?)`", PAGE).groups()
    async with run(script) as user:
        await user.ends("completed")
        await user.click("writer → editor", "#log")
        await user.sees("Not forwarded to editor", "#inspector")
        await user.click("Left behind", "#inspector")
        await user.sees("never reached editor", "#inspector")
        assert command(*documented("check last")).returncode == 3

        await user.press(follow_key)
        await user.sees("Follow a fact")
        await user.paste(fact)
        await user.press("enter")
        await user.sees("Stopped at    handoff 2", "#inspector")

        old, new = re.search(r"```diff\n *-(.*)\n *\+(.*)\n", PAGE).groups()
        script.write_text(script.read_text().replace(old, new))
        await user.press(re.search(r"Press `(\w+)`\. The program runs again", PAGE)[1])
        await user.sees("2 reused", "#header")
        await user.ends("completed")
        assert "⚠" not in user.text("#log")

        await user.click("± diff", "#results")
        await user.sees("first part at writer's input", "#diff")
        await user.sees("gone  not_forwarded", "#diff")
    assert command(*documented("check last")).returncode == 0


def test_the_ci_recipe_passes_until_a_test_loses_work(project):
    _install, *lines = re.search(r"## In CI\n\n```sh\n(.*?)\n```", PAGE, re.S)[1].splitlines()
    environment = os.environ | {
        "PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": f".{os.pathsep}{os.environ['PYTHONPATH']}",
    }
    for context, code in (("{'draft': DRAFT}", 0), ("{}", 3)):
        source = f"""
            DRAFT = "Order A-1182 is owed 64.90 euros, to be paid by 3 March to the card ending in 4417."
            def test_team():
                writer = agent("writer", hands("critic", "Review my draft.", {context}, DRAFT), "Sent.")
                Swarm([writer, echo("critic")])("Write.")
        """
        project.write("tests/test_team.py", source)
        done = subprocess.run(["sh", "-c", "\n".join(lines)], env=environment, capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr
