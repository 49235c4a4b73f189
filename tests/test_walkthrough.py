"""The guides that use the dashboard, followed with the commands, keys and edits that they give."""

import asyncio
import re
import shlex
import shutil
import sys
from contextlib import asynccontextmanager
from urllib.request import urlopen

import pytest

from tests.support.screen import WIDE, dashboard, watching
from tests.support.scripted import ROOT, command, opened


def guide(name):
    return (ROOT / "docs" / "guides" / f"{name}.md").read_text(encoding="utf-8")


PAGE = guide("lost-handoff")


def documented(name):
    return shlex.split(re.search(rf"research-tui ({name} .*)", PAGE)[1])


@asynccontextmanager
async def watched(script):
    async with watching([sys.executable, str(script)], WIDE) as user:
        await user.sees("exit code 0", "#header")
        yield user


@asynccontextmanager
async def asked(script):
    with opened(re.search(r"research-tui --team (.*)", PAGE)[1]) as session:
        async with dashboard(session, WIDE) as user:
            await user.ask("Write about queues.")
            yield user


@pytest.mark.parametrize("run", [watched, asked], ids=["watch", "--team"])
async def test_see_follow_edit_reload_diff_and_check(project, run):
    shutil.copytree(ROOT / "examples", project.folder / "examples")
    script = project.folder / documented("watch")[-1]
    follow_key, fact = re.search(r"Press `(\w+)`, type `(.+?)`", PAGE).groups()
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
        await user.press(re.search(r"press `(\w+)`, which loads your edit", PAGE)[1])
        await user.sees("2 reused", "#header")
        await user.ends("completed")
        assert "⚠" not in user.text("#log")
        if run is watched:
            # Quitting before the program has exited would end it with a signal, and fail its recording.
            await user.sees("exit code 0", "#header")

        await user.click("± diff", "#results")
        await user.sees("first part at writer's input", "#diff")
        await user.sees("gone  not_forwarded", "#diff")
    assert command(*documented("check last")).returncode == 0


async def test_pause_edit_and_fork():
    page = guide("fork")
    added = re.search(r"Type `(.+?)` and a space", page)[1]
    article = re.search(r"```text\n(.*)\n", page)[1]
    with opened(str(ROOT / re.search(r"research-tui --team (.*)", page)[1])) as session:
        async with dashboard(session, WIDE) as user:
            await user.command("Pause before each handoff")
            await user.ask("Write about queues.")
            await user.sees("Paused before a handoff")
            await user.paste(f"{added} ")
            await user.press("ctrl+g")
            await user.sees("Please polish my article.", "#message")
            await user.press("ctrl+g")
            await user.ends("completed")
            await user.sees("researcher ✎ writer", "#log")
            await user.command("Stop pausing")

            await user.click("writer → editor", "#log")
            await user.press("ctrl+g")
            await user.sees("Fork from this handoff")
            await user.press("end")
            await user.paste(article)
            await user.press("ctrl+g")
            await user.sees("fork at 2", "#results")
            await user.ends("completed")
            assert user.playback.state.finished.answer.strip() == article

            await user.command("Diff")
            await user.sees("1 gone", "#diff")


async def test_a_request_to_the_example_server_is_a_run():
    async with watching([sys.executable, str(ROOT / "examples" / "newsroom_server.py"), "0"], WIDE) as user:
        await user.sees("Listening on", "#results")
        address = re.search(r"http://[\d.:]+/", user.text("#results"))[0]

        with await asyncio.to_thread(urlopen, address, b"Write about topics.") as response:
            assert b"never given one" in response.read()

        await user.sees("Write about topics.")
        await user.ends("completed")
