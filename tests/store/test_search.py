"""Finding words in the stored runs."""

import shutil
import tracemalloc

import pytest
from hypothesis import given

from research.config import paths
from research.run import events as ev
from research.store.files import read_run
from research.store.history import Summary
from research.store.search import SearchedRun, searched_runs, spans, words_of
from tests.support.prose import acts_on_a_terminal, hostile_text
from tests.support.recorded import begin
from tests.support.scripted import ROOT, command

FILLER = "Some words that say nothing. " * 20


def answered(written):
    return SearchedRun(Summary("2026-a", "completed", "SQS の上限は?", "aws", written=written))


@pytest.mark.parametrize(
    ("search", "written", "marked"),
    [
        ("retention", "The RETENTION period", "RETENTION"),
        ("STRASSE", "Die Maße der Straße", "Straße"),
        ("ОЧЕРЕДЬ", "Это очередь", "очередь"),
        ("ΟΥΡΑΣ", "της ουράς", "ουράς"),
        ("ileti", "Bir İLETİ", "İLETİ"),
        ("SINIR", "Bir sınır", "sınır"),
        ("１４日間", "データは最大**14日**間です", "14日間"),
        ("ﾀｸﾞ", "タクシーのタグ", "タグ"),
        ("대기열", "표준 대기열은", "대기열"),
        ("कतार", "संदेश कतार में", "कतार"),
        ("max_tokens", r"Set `max\_tokens`", "max_tokens"),
    ],
)
def test_a_word_of_an_answer_is_found_and_shown_in_any_script_and_case(search, written, marked):
    run, words = answered(f"{FILLER}{written} {FILLER}"), words_of(search)

    assert run.holds(words)
    excerpt = run.excerpt(words, 60)
    assert [excerpt[start:end] for start, end in spans(excerpt, words)] == [marked]
    assert excerpt[0] == excerpt[-1] == "…" and len(excerpt) <= 60


def test_every_word_must_be_somewhere_and_each_is_shown():
    run = answered(f"FIFO のタグ 한 [17]. {FILLER} Then a dead-letter queue.")

    assert all(run.holds(words_of(each)) for each in ("", "上限 sqs", "COMPLETED 2026-a fifo"))
    assert not any(run.holds(words_of(each)) for each in ("sqs lambda", "タク", "하", "17"))
    assert all(word in run.excerpt(words_of("fifo letter"), 70) for word in ("FIFO", "dead-letter"))


@given(hostile_text, hostile_text)
def test_any_answer_and_any_search_give_one_printable_line(written, search):
    for words in (words_of(search), words_of(written[3:9])):
        excerpt = answered(written).excerpt(words, 40)
        assert not acts_on_a_terminal(excerpt) and "\n" not in excerpt


@pytest.mark.parametrize("path", sorted((ROOT / "tests" / "fixtures").glob("run-*")), ids=lambda it: it.stem)
def test_a_run_of_each_released_format_is_found_by_its_answer_and_not_by_our_labels(path):
    paths.runs_folder().mkdir()
    shutil.copy(path, paths.runs_folder() / "run.jsonl")

    (run,) = searched_runs()
    assert run.holds(words_of(read_run(path).events[-1].written))
    assert not any(run.holds([word]) for word in ("sources", "checked", "docs.aws"))


def test_answers_take_about_twice_their_size():
    tracemalloc.start()
    runs = [answered(f"🙂 {number} {FILLER * 10}") for number in range(100)]
    assert all(run.holds(["words"]) for run in runs)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert held < 2.5 * len(runs) * len(FILLER * 10)


def test_the_runs_command_says_why_a_run_matched_on_its_line():
    for run_id, written in (("1", "Up to 14 days, as a rule."), ("2", "A minute.")):
        begin(run_id, record=True)[0].emit(
            ev.RunFinished("completed", "", f"Days! {written}", written=written)
        )

    _, line = command("runs", "DAYS", "fast").stdout.splitlines()
    assert line.startswith("1 ") and line.endswith("How fast?  ↳ Up to 14 days, as a rule.")
