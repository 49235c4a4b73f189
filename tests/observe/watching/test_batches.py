"""However calls overlap and feed each other, each ends up in one run, together with its senders."""

import random

import pytest

from research.observe.watching import batches
from research.observe.watching.batches import Batch, Part


class Run:
    """Stands in for a watched run, and notes what it is given."""

    def __init__(self):
        self.facts, self.state, self.shortfalls = [], "open", []
        self.fall_short = self.shortfalls.append

    def expects(self, task):
        return False

    def carry_on_from(self, earlier):
        assert earlier.state == "withdrawn"


class Store:
    def __init__(self):
        self.runs = []

    def begin(self, began, instead_of):
        self.runs.append(Run())
        return self.runs[-1]

    def give(self, run, fact):
        assert run.state == "open"
        run.facts.append(fact)

    def end(self, run, error):
        assert run.state == "open"
        run.state = "ended"

    def withdraw(self, run):
        assert run.state in ("open", "ended")
        run.state = "withdrawn"

    def keep(self, run):
        assert run.state == "ended"
        run.state = "kept"


def output(call):
    return f"Parcel {call} has left depot {call} today."


def play(chance, batch, size):
    """Each call has a part of its own, and is given the outputs of some that have ended."""
    running, ended = {}, []
    for number in range(1, size + 1):
        given = chance.sample(ended, min(len(ended), chance.choice([0, 0, 0, 1, 1, 2, 6])))
        callers = [(chance.randrange(1, 4), chance.random() < 0.8)] * chance.randrange(2) + [(0, True)]
        position = {
            "place": chance.randrange(5),
            "callers": [{"number": each, "tick": number, "groups": groups} for each, groups in callers],
            "continues": chance.random() < 0.1,
            "awaited": False,
        }
        task = "\n".join([f"Question {chance.randrange(20)}?", *map(output, given)])
        began = {"fact": "began", "id": number, "task": task, "subject": {"prompt_hash": None}}
        began |= {"direct": chance.random() < 0.1, "position": position}
        running[number] = batch.begin_call(began, Part(batch))
        while running and (number == size or chance.random() < 0.6):
            call = running.pop(chance.choice([*running]))
            outcome = "failed" if chance.random() < 0.1 else "done"
            end = {"fact": "ended", "id": call.id, "tick": number, "outcome": outcome}
            batch.take(call, end | {"text": output(call.id)})
            batch.end_part(call.part)
            ended.append(call.id)


@pytest.mark.parametrize("kept_bytes", [10**9, 3000])
def test_each_call_is_in_one_run_with_all_of_its_facts(monkeypatch, kept_bytes):
    monkeypatch.setattr(batches, "_MOST_KEPT_BYTES", kept_bytes)
    for seed in range(60):
        store, calls = Store(), {}
        play(random.Random(seed), batch := Batch(store, calls), 50)

        assert (batch.end(), calls) == ([], {})
        runs = [run for run in store.runs if run.state != "withdrawn"]
        assert {run.state for run in runs} == {"kept"}
        assert sorted(fact["id"] for run in runs for fact in run.facts) == sorted([*range(1, 51)] * 2)
        for run in runs:
            ended = set()
            for fact in run.facts:
                senders = {each["sender"] for each in fact.get("received", ())}
                assert senders <= ended or any(each.shortfalls for each in runs)
                ended |= {fact["id"]} if fact["fact"] == "ended" else set()
            assert len(ended) * 2 == len(run.facts)
