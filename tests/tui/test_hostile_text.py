"""Whatever a question, a name, a payload or a run file holds, it shows as text."""

import json
import random
import re

import pytest

from research.store.files import read_run
from tests.support.aws_team import AwsTeam
from tests.support.screen import SMALL, WIDE, dashboard

PIECES = [
    "[/bold]",
    "[@click=app.quit]quit[/]",
    "[$error]",
    "\x1b[2J\x1b[31m",
    "\x1b]52;c;aGk=\x07",
    "\x1b]8;;file:///etc\x1b\\",
    "\x00\x08\r\x7f\x9b\x85",
    "\ud800",
    "\u202e\u2028",
    "&#27;&#x9b;",
    "[x](javascript:alert(1)) <b onclick=x> ![i](file:///a)",
    "\n```\n|\n> - ",
    "\\",
    "日本語👩‍👩‍👧\t",
    "x" * 9000,
]
CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e\ud800-\udfff]")
OUR_ACTIONS = re.compile(
    r"(open_tab|open_page|switch|close|handoffs|inspect|inspect_agent|play|step|speed|change_run|screen\.zoom)(\(.{0,20}\))?$"
)


def hostile(rng):
    return "[/bold]" + "".join(rng.choices(PIECES, k=4))


def hostile_run(rng):
    a, b = "a" + hostile(rng), "b" + hostile(rng)
    deep = hostile(rng)
    for _ in range(300):
        deep = {"k": [deep]}
    context = {hostile(rng): hostile(rng), "list": [hostile(rng)], "deep": deep}
    members = [
        {"name": n, "model": hostile(rng), "tools": [hostile(rng)], "description": hostile(rng)}
        for n in (a, b)
    ]
    shape = {"kind": "swarm", "agents": members, "edges": rng.choice([None, [[a, b]]])}
    given = json.dumps({"role": hostile(rng), "content": [{"text": hostile(rng)}, context]})

    def texts(*names):
        return {name: hostile(rng) for name in names}

    call = {"system": [0], "tools": [0], "kept": 0, "messages": [[0]], "pieces": [given], **texts("model")}
    events = [
        (
            "run_started",
            {"format": 1, "shape": shape, **texts("run_id", "question", "team", "provider", "today")},
        ),
        ("agent_started", {"agent": a, "visit": 1}),
        ("text", {"agent": a, **texts("text")}),
        ("tool_started", {"agent": a, "input": context, **texts("tool")}),
        ("evidence", {"id": 1, "agent": a, **texts("title", "url", "published", "passage")}),
        ("tool_finished", {"agent": a, "sources": rng.choice([[], [1, 7]]), **texts("tool", "result")}),
        ("review", {"agent": a, "score": 10**9, "gaps": [hostile(rng)]}),
        ("retrying", {"agent": a, **texts("cause")}),
        (
            "handoff",
            {"source": a, "target": b, "context": context, **texts("message", "cycle", "tool_use_id")},
        ),
        ("agent_started", {"agent": b, "visit": 10**9}),
        ("model_started", {"agent": b, **call}),
        ("finding", {"handoff": 1, "evidence": [hostile(rng)], **texts("kind", "detail")}),
        ("finding", {"kind": "unknown_target", **texts("detail")}),
        ("notice", texts("text")),
        ("printed", texts("text")),
        ("run_finished", {"status": "failed", "answer": rng.choice(["", hostile(rng)]), **texts("reason")}),
    ]
    return "".join(
        json.dumps({"type": kind, "seq": seq, "time": 1e9 + seq, **fields}) + "\n"
        for seq, (kind, fields) in enumerate(events, 1)
    )


def assert_only_text(user):
    for strip in user.app.screen._compositor.render_strips():
        assert not CONTROLS.search(strip.text), repr(strip.text)
        for style in (segment.style for segment in strip if segment.style):
            assert style.link is None
            assert OUR_ACTIONS.match(style.meta.get("@click", "open_tab"))
    assert user.app.return_code is None


@pytest.mark.parametrize("seed", range(4))
async def test_a_hostile_run_file_is_text_in_every_pane(harness, home, seed):
    rng = random.Random(seed)
    path = home / "runs" / "[red]x.jsonl"
    path.parent.mkdir()
    path.write_text(hostile_run(rng))
    tour = (
        "f2 tab tab f9 escape f2 f3 enter f4 f5 ctrl+l home right right right shift+tab right [ [ ] ] ctrl+s"
    )
    tour += " ctrl+l home ctrl+g y escape ctrl+r"
    async with dashboard(harness.open(), (WIDE, SMALL)[seed % 2], read_run(path)) as user:
        await user.sees("[/bold]", "#answer")
        for key in tour.split():
            await user.press(key)
            assert_only_text(user)
        user.app.notify(hostile(rng))
        await user.sees("1 run")
        await user.until(lambda: user.app.screen.query("Toast"))
        assert_only_text(user)


async def test_hostile_text_in_a_live_run(harness):
    text = "".join(PIECES[:7])
    harness.knowledge.pages = [
        {"title": f"SQS {text}", "url": "https://example.com/a", "context": f"SQS {text}"}
    ]
    async with dashboard(harness.open(AwsTeam(answer=f"{text} [1]")), WIDE) as user:
        await user.paste(text)
        assert_only_text(user)
        await user.ask("?")
        await user.ends("completed")
        assert user.text("#answer").count("[/bold][@click=app.quit]quit[/]") == 3
        assert "␛[2J" in user.text("#answer")
        await user.click("quit[/]", "#answer")
        await user.press("tab")
        await user.sees("[1] SQS [/bold]", "#cited")
        assert_only_text(user)
