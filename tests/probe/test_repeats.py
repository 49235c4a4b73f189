"""A request is reported as a change to the one before, and the run still shows just what the model got."""

import json
import random
from collections import OrderedDict

import pytest
from strands import tool
from strands.hooks import BeforeModelCallEvent

from research.observe.translator import Translator
from research.probe.agents import compare
from research.probe.patches import install
from research.probe.plain import plain_data
from research.probe.scope import SCOPE, Probe
from research.run import events as ev
from research.run.jsonl import to_line
from research.run.state import RunState
from research.text import secrets
from tests.support import recorded
from tests.support.scripted import agent, ask, calls, lead

TURNS = 25
# Python takes the values of a row for equal, or `marshal` does, or neither can read them.
ALIKE = [
    [1, 1.0, True],
    [0, 0.0, -0.0, False, None],
    [{"a": 1, "b": 2}, {"b": 2, "a": 1}, OrderedDict(b=2, a=1)],
    [{1: "a"}, {True: "a"}, {1.0: "a"}],
    [b"ab", b"ba", bytearray(b"ab")],
    [[1], (1,), (True,), float("nan"), "nan"],
    ["\ud800", "\ufffd", "é", "e\u0301"],
]


@pytest.fixture(autouse=True)
def installed():
    install()


class Counter:
    count = 0

    def __str__(self):
        return f"counted {self.count}"


def meddling(chance):
    """A hook that changes the history in place, in one way or another."""
    rows = [chance.choice(ALIKE) for _ in range(3)]

    def meddle(event):
        messages, at = event.agent.messages, chance.randrange(len(event.agent.messages))
        results = [b["toolResult"] for each in messages for b in each["content"] if "toolResult" in b]
        match chance.randrange(10):
            case 0 if len(messages) > 1:
                del messages[at]
            case 1:
                messages.insert(at, {"role": "user", "content": [{"text": f"Note {chance.randrange(3)}."}]})
            case 2:
                messages.insert(at, chance.choice(messages))
            case 3:
                messages[:] = messages[at:]
            case 4:
                messages[at]["content"].append({"text": "And this."})
            case 5:
                event.agent.system_prompt = chance.choice([None, "Be brief.", "Be kind."])
            case _:
                for result in results[:3]:
                    result["content"][0] = {
                        "json": {"value": chance.choice(rows[len(result["toolUseId"]) % 3])}
                    }

    return meddle


def looping(hook=lambda event: None, result=lambda: "A result."):
    work = tool(name="work", description="Work.")(result)
    made = agent("solo", *[calls("work")] * TURNS, "Done.", tools=[work])
    made.hooks.add_callback(BeforeModelCallEvent, hook)
    return made


def shown(state):
    """As JSON, in which 1 is not 1.0 and keys have an order."""
    requests = [state.request(call) for visit in state.visits for call in visit.calls]
    return [json.dumps([each.system, each.messages, each.tools]) for each in requests]


def given(made):
    return [json.dumps(plain_data([*each.body.values()])) for each in made.model.requests]


@pytest.mark.parametrize("seed", range(20))
async def test_the_run_shows_what_the_model_was_given_whatever_a_hook_does_to_the_history(seed):
    made = looping(meddling(random.Random(seed)))
    run = await ask(made)

    assert (run.status, len(made.model.requests)) == ("completed", TURNS + 1)
    assert shown(run.state()) == given(made)


@pytest.mark.parametrize("row", ALIKE)
def test_no_value_passes_for_one_that_is_recorded_differently(row):
    for first in row:
        for second in row:
            repeats = compare([[second]], compare([[first]], {}).places).repeats
            assert (repeats == [0]) == (json.dumps(plain_data(first)) == json.dumps(plain_data(second)))


def test_an_object_is_read_again_each_time():
    places = compare([[counter := Counter()]], {}).places
    assert compare([[counter]], places).new == []
    counter.count += 1
    assert compare([[counter]], places).new == [["counted 1"]]


def test_only_what_is_new_is_reported_also_when_a_window_slides():
    def slide(event):
        del event.agent.messages[:-6]

    facts = []
    with Probe(facts.append).listening():
        looping(slide)("Go.")

    assert [len(fact["new"]) for fact in facts if fact["fact"] == "request"] == [3, *[2] * TURNS]


@pytest.mark.parametrize("heard", [False, True])
def test_a_request_that_the_listener_failed_on_does_not_spoil_the_next(heard):
    journal, _ = recorded.begin()
    translator, made = Translator(journal, lambda model, usage: None), looping(meddling(random.Random(0)))

    def sink(fact):
        fails = fact["fact"] == "request" and len(made.model.requests) == 5
        if heard or not fails:
            translator(fact)
        if fails:
            raise OSError

    with Probe(sink).listening():
        made("Go.")

    assert shown(journal.state)[-10:] == given(made)[-10:]


def test_an_invocation_keeps_no_request_once_it_has_ended():
    seen = []
    with Probe([].append).listening():
        lead(lambda: seen.append(SCOPE.get().invocation))("Go.")

    assert seen[0]._parts == {}


@pytest.mark.parametrize("secret", ["late-secret-0451", 'a "quoted\\ sécret"/0451', "two\tcolumns-0451"])
async def test_a_secret_that_becomes_known_in_mid_run_is_in_no_later_event(secret, monkeypatch):
    def learn(event):
        if len(made.model.requests) == 5:
            monkeypatch.setenv("LATE_API_KEY", secret)
        if len(made.model.requests) == 8:
            event.agent.messages[2]["content"].append({"text": "Edited."})
        if len(made.model.requests) > 10:
            del event.agent.messages[:2]

    made = looping(learn, lambda: f"{len(made.model.requests)}: {secret} {json.dumps(secret)}")
    run = await ask(made)

    state = run.state()
    calls_made = state.visits[0].calls
    assert "0451" in "".join(map(to_line, run.events[: calls_made[5].started.seq - 1]))
    assert "0451" not in "".join(map(to_line, run.events[calls_made[5].started.seq - 1 :]))
    assert shown(state)[-1].count(secrets.REDACTED) == given(made)[-1].count("0451") > 0


@pytest.mark.parametrize("piece", [r'"\u0061-secret/0451"', r'"a-secret\/0451"', '"a-secr… and so on"'])
def test_a_secret_is_found_however_a_stored_run_wrote_it(piece):
    secrets.remember("a-secret/0451")
    journal, events = recorded.begin()
    journal.open([ev.AgentStarted("a", 1), ev.ModelStarted("a", "model", (), (), 0, ((0,),), (piece,))])

    state = RunState.of(events)
    assert state.request(state.last_call["a"]).messages[0].startswith(secrets.REDACTED)
