import asyncio
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import botocore
import pytest

from research.sources.reference import index_cache, index_writer
from research.sources.reference.index_cache import ensure_index, index_file, is_intact
from research.sources.reference.search import ReferenceIndex
from research.sources.reference.service_models import service_folders

TWO_SERVICES = [folder for folder in service_folders() if folder.name in ("sqs", "sts")]
BUILD_AND_REPORT = (
    "import asyncio; from research.sources.reference.index_cache import ensure_index;"
    "asyncio.run(ensure_index(lambda progress: progress and print('building', flush=True)))"
)


def build_small(on_progress=lambda _: None):
    index_writer.build(index_file(), TWO_SERVICES, on_progress)


def finds_purge():
    with closing(ReferenceIndex(index_file())) as index:
        return index.search("purge an SQS queue", 1).hits[0].url.endswith("/PurgeQueue")


@pytest.fixture
def children(monkeypatch):
    """The real child processes that are started."""
    started, start = [], asyncio.create_subprocess_exec

    async def watched(*arguments, **options):
        started.append(await start(*arguments, **options))
        return started[-1]

    monkeypatch.setattr(asyncio, "create_subprocess_exec", watched)
    return started


@pytest.fixture
def small_botocore(tmp_path, monkeypatch):
    """Gives child processes a botocore with SQS and the smallest services only, which is quick to index."""
    real = Path(botocore.__file__).parent
    data = tmp_path / "packages" / "botocore" / "data"
    data.mkdir(parents=True)
    for path in real.iterdir():
        if path.name != "data":
            (data.parent / path.name).symlink_to(path)
    by_size = sorted(
        service_folders(), key=lambda folder: sum(map(os.path.getsize, folder.glob("*/service-2*")))
    )
    for folder in {*by_size[:100], *TWO_SERVICES}:
        (data / folder.name).symlink_to(folder)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "packages"), prepend=os.pathsep)


async def building():
    """A build that has got past its first service."""
    under_way = asyncio.Event()
    task = asyncio.create_task(ensure_index(lambda progress: progress and under_way.set()))
    await under_way.wait()
    return task


async def test_a_whole_index_is_used_with_no_process_and_no_progress(children):
    build_small()
    progress = []
    await ensure_index(progress.append)
    assert (progress, children) == ([], [])


async def test_a_damaged_index_is_built_again_with_progress_from_0_to_1(small_botocore):
    build_small()
    index_file().write_bytes(b"not a database")
    progress = []
    await ensure_index(progress.append)
    assert progress == sorted(progress) and (progress[0], progress[-1]) == (0, 1) and len(progress) > 100
    assert finds_purge()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: bytes(100) + data[100:],
        lambda data: data.replace(b"Deletes available messages", b"Deletes available massages"),
    ],
)
def test_damage_anywhere_is_noticed(damage):
    build_small()
    assert is_intact(index_file())
    index_file().write_bytes(damage(index_file().read_bytes()))
    assert not is_intact(index_file())


async def test_cancelling_kills_the_child_and_the_next_build_works(children):
    task = await building()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert children[0].returncode is not None
    assert not index_file().exists()
    build_small()
    assert finds_purge()


async def test_a_killed_child_is_reported_and_leaves_no_index(children):
    task = await building()
    children[0].send_signal(signal.SIGKILL)
    with pytest.raises(OSError, match="ended with status -9"):
        await task
    assert not index_file().exists()


def test_the_child_dies_with_its_parent():
    with subprocess.Popen([sys.executable, "-c", BUILD_AND_REPORT], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"building\n"
        parent.kill()
    # A child that lived on would hold the lock until it had finished, and leave nothing to build.
    progress = []
    build_small(progress.append)
    assert progress and finds_purge()
    assert sorted(path.name for path in index_file().parent.iterdir()) == [
        index_file().name,
        "reference.lock",
    ]


def test_a_second_builder_waits_and_uses_the_first_ones_index():
    first_writing, second_started, second_progress = threading.Event(), threading.Event(), []

    def hold(_):
        first_writing.set()
        second_started.wait()

    with ThreadPoolExecutor() as pool:
        first = pool.submit(build_small, hold)
        first_writing.wait()
        second = pool.submit(lambda: (second_started.set(), build_small(second_progress.append)))
        first.result(), second.result()
    assert second_progress == [] and finds_purge()


async def test_a_cache_that_cannot_be_written_is_named_with_the_next_step(home):
    (home / "cache").write_text("a file where the folder should be")
    with pytest.raises(OSError, match=r"Cannot build .*cache: File exists\. .*RESEARCH_TUI_HOME"):
        await ensure_index(lambda _: None)


def test_a_home_with_awkward_characters_works(home, monkeypatch):
    monkeypatch.setenv("RESEARCH_TUI_HOME", str(home / "調査 #1?50%"))
    build_small()
    assert is_intact(index_file()) and finds_purge()


def test_an_index_of_an_earlier_format_is_not_used(monkeypatch):
    """Its words were stemmed differently, so searches would miss them."""
    with monkeypatch.context() as patch:
        patch.setattr(index_cache, "FORMAT", index_cache.FORMAT - 1)
        build_small()
    assert not is_intact(index_file())


def test_only_the_newest_index_of_another_botocore_is_kept(home):
    (home / "cache").mkdir()
    for age, name in enumerate(["reference-1.2.0-1.sqlite", "reference-1.1.0-1.sqlite"]):
        (home / "cache" / name).touch()
        os.utime(home / "cache" / name, (1000 - age, 1000 - age))
    build_small()
    assert {path.name for path in home.glob("cache/*.sqlite")} == {
        "reference-1.2.0-1.sqlite",
        index_file().name,
    }


def test_importing_is_light():
    code = "import sys, research.sources.reference.index_cache; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"mcp", "strands", "boto3", "botocore.loaders"} & set(imported.split())
