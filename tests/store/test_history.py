"""Listing, finding and deleting stored runs."""

import pytest

from research.config import paths
from research.config.errors import UsageError
from research.run import events as ev
from research.store.history import conversation_up_to, delete_run, find_run, stored_ids, stored_run, summaries
from research.store.search import SearchedRun
from tests.support.recorded import begin, store


def test_runs_are_listed_newest_first():
    store("2026-a", "SQS の上限は?")
    store("2026-b", "Lambda timeout", "failed")

    newest, oldest = summaries()
    assert (newest.run_id, newest.status, newest.question) == ("2026-b", "failed", "Lambda timeout")
    assert (oldest.team, oldest.score, oldest.cost_usd) == ("aws", 88, 0.25)


def test_a_secret_that_an_older_version_stored_is_not_listed(monkeypatch):
    store("2026-a", "Is KEY valid?")
    path = find_run("last")
    path.write_text(
        path.read_text().replace("KEY", "9f8e7d6c5b4a").replace('"written":""', '"written":"9f8e7d6c5b4a"')
    )
    monkeypatch.setenv("SHOP_TOKEN", "9f8e7d6c5b4a")

    [summary] = summaries()
    searched = SearchedRun(summary)
    assert (summary.question, searched.holds(["9f8e7d"])) == ("Is [redacted] valid?", False)
    assert searched.excerpt(["redacted"], 70) == "[redacted]"


def test_a_long_answer_a_resaved_file_and_a_stray_one_do_not_upset_the_list():
    begin("1", record=True)[0].emit(ev.RunFinished("partial", "", "long " * 50_000))
    data = find_run("1").read_bytes()
    for name, content in {
        "2": b"\xef\xbb\xbf\r\n" + data.replace(b"\n", b"\r\n\r\n"),
        "3": data[:-100],
        "4": data.replace(b'"format":1', b'"format":2'),
        "5": b"\xff notes",
        "6": b"",
    }.items():
        (paths.runs_folder() / f"{name}.jsonl").write_bytes(content)

    assert [each.status for each in summaries()] == [*["unreadable"] * 3, "interrupted", "partial", "partial"]


def test_a_run_is_found_as_last_by_its_id_by_a_part_of_it_or_by_path():
    with pytest.raises(UsageError, match="No runs are stored yet"):
        find_run("last")
    store("2026-abc")
    store("2026-abcd")

    path = str(paths.runs_folder() / "2026-abc.jsonl")
    names = ("last", "2026-abc", "bcd", path)
    assert [find_run(name).stem for name in names] == ["2026-abcd", "2026-abc", "2026-abcd", "2026-abc"]
    with pytest.raises(UsageError, match="matches 2 runs"):
        find_run("2026")


def test_delete_removes_one_stored_run_and_never_another_file(home):
    store("2026-a")
    (home / "notes.jsonl").write_text("mine")
    for name in ("", "../notes", str(home / "notes.jsonl"), f"{paths.runs_folder()}/../notes.jsonl"):
        with pytest.raises(UsageError, match="lists the ids"):
            delete_run(name)

    assert (delete_run("last"), stored_ids(), (home / "notes.jsonl").exists()) == ("2026-a", [], True)


def test_a_conversation_is_followed_back_through_stored_runs_only(home):
    store("1", follows="../elsewhere")
    store("2", follows="1")
    (home / "elsewhere.jsonl").write_bytes(find_run("1").read_bytes())

    assert [run.started.run_id for run in conversation_up_to(store("3", follows="2"))] == ["1", "2", "3"]
    assert stored_run("../elsewhere") is None
    assert len(conversation_up_to(store("loop", follows="loop"))) == 1
