"""The example for `--team`, on Strands' default Bedrock model and the stand-in."""

import re

import pytest

from research.analysis.findings.forwarding import sender_had
from research.run import events as ev
from tests.support.bedrock import BedrockServer, Reply
from tests.support.prose import DRAFT
from tests.support.scripted import ROOT, ask, hands, of_type, route

EXAMPLE = ROOT / "examples" / "newsroom.py"
PAGE = (ROOT / "docs" / "guides" / "lost-handoff.md").read_text(encoding="utf-8")


def model(request):
    """It behaves the same for both versions. The editor can only work on what it is given."""
    if len(request.messages) > 1:
        return Reply("Handed off.")
    if "key facts" in request.system:
        return hands("writer", "Queues decouple services.")
    if "300-word" in request.system:
        return hands("editor", "Please polish my article.", said=DRAFT)
    return Reply(
        DRAFT if "make the worker safe to repeat" in request.text else "I was never given the article."
    )


@pytest.fixture(autouse=True)
def bedrock(monkeypatch):
    with BedrockServer(model) as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        yield


async def test_the_example_loses_its_draft_and_the_handoff_says_so():
    run = await ask(f"{EXAMPLE}:newsroom")

    state = run.state()
    assert route(run) == [("researcher", "writer"), ("writer", "editor")]
    assert run.events[-1].answer == "I was never given the article."
    [finding] = state.findings
    assert (finding.kind, finding.handoff) == ("not_forwarded", 2)
    assert sender_had(state, state.handoffs[1])[0].lost_texts == [DRAFT]


async def test_the_one_line_change_in_the_docs_mends_it(tmp_path):
    old, new = re.search(r"```diff\n *-(.*)\n *\+(.*)\n", PAGE).groups()
    mended = tmp_path / "newsroom.py"
    mended.write_text(EXAMPLE.read_text().replace(old, new))

    run = await ask(f"{mended}:newsroom")

    assert (run.events[-1].answer, of_type(run, ev.Finding)) == (DRAFT, [])
