"""Events folded into a run's state, and their public description."""

import json
import re

from msgspec import structs

from research.run import events as ev
from research.run.jsonl import from_line
from research.run.records import Request
from research.run.state import RunState
from research.store.files import read_run
from tests.support.recorded import begin, visit
from tests.support.scripted import ROOT

PAGE = (ROOT / "docs" / "reference" / "events.md").read_text(encoding="utf-8")
STORED = ROOT / "tests" / "fixtures" / "run-format-1.jsonl"


def test_the_docs_name_every_field_of_every_event():
    sections = dict(re.findall(r"^### `(\w+)`$(.*?)(?=^#)", PAGE, re.M | re.S))
    parts = {"shape": ev.TeamShape, "member": ev.Member, "usage": ev.Usage, "parent": ev.Parent}
    for name, kind in (ev.EVENT_TYPES | parts).items():
        fields = set(kind.__struct_encode_fields__) - {"seq", "time", "visit_id"}
        assert fields <= set(re.findall(r"`(\w+)`", sections[name])), name


def test_the_docs_examples_work(capsys, monkeypatch):
    assert isinstance(from_line(re.search(r"```json\n(.*)\n", PAGE)[1].encode()), ev.Handoff)

    with STORED.open(encoding="utf-8") as file:
        monkeypatch.setattr("sys.stdin", file)
        exec(re.search(r"```python\n(.*?)```", PAGE, re.S)[1], {})

    state = read_run(STORED).state()
    given = [state.request(call).messages for each in state.visits for call in each.calls]
    assert [json.loads(line) for line in capsys.readouterr().out.splitlines()] == given


def test_a_retry_voids_the_text_so_far():
    journal, _ = begin()
    journal.emit(ev.AgentStarted("a", 1))
    journal.text(journal.state.latest["a"], "Half a")
    journal.emit(ev.Retrying("a", "connection cut"))
    assert (journal.state.draft, list(journal.state.retries)) == ("", ["a"])

    journal.model_started(journal.state.latest["a"], Request("model", None, [], []))
    journal.text(journal.state.latest["a"], "Whole.")
    assert (journal.state.visits[0].prose, journal.state.retries) == ("Whole.", {})


def test_handoffs_to_one_agent_share_its_next_visit():
    journal, _ = begin()
    journal.emit(ev.Handoff("a", "b", "One."))
    journal.emit(ev.Handoff("c", "b", "Two."))
    visit(journal, "b", "Both.")

    assert [handoff.receiver for handoff in journal.state.handoffs] == journal.state.visits * 2
    assert journal.state.undelivered == []


def test_the_clock_stands_still_in_a_pause():
    paused = ev.Paused(ev.Handoff("a", "b", ""), (), time=13)
    state = RunState.of([structs.replace(begin()[1][0], time=10), paused])
    assert state.seconds(50) == 3

    state.apply(ev.Resumed(time=60))
    assert state.seconds(62) == 5


def test_nothing_follows_the_end_of_a_run():
    journal, events = begin()
    journal.emit(ev.RunFinished("cancelled", "", ""))
    journal.emit(ev.Printed("from a tool's thread"))

    assert [type(event) for event in events] == [ev.RunStarted, ev.RunFinished]
