"""A tool call that a model printed is no answer."""

import pytest

from research.answers.checking import Draft, check_answer
from research.run import events as ev
from research.run.state import RunState
from research.text.labels import label

CALL = '{"name": "lookup", "arguments": {"query": "quotas"}}'


def checked(written, question="How fast?"):
    page = ev.Evidence(1, "Page", "https://aws.amazon.com/1", None, "It is fast.")
    state = RunState.of([ev.RunStarted(1, "id", question, "aws"), page])
    return check_answer(Draft.of(written, state, has_sources=True), state, must_cite=True, judged=None)


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        (CALL, ""),
        (f"```json\n[{CALL}]\n```\n", ""),
        ("```tool_code\nlookup('quotas')\n```", ""),
        ("It is fast [1].\n[TOOL_CALLS] lookup", "It is fast [1]."),
        (
            "İİİİİİİİİİİİİİİİİİİİ is fast [1].\n<Tool_Call>\nlookup\nmore\nlines",
            "İİİİİİİİİİİİİİİİİİİİ is fast [1].",
        ),
        ('It is fast [1].\nhandoff_to_agent({"agent_name": "a"})', "It is fast [1]."),
    ],
)
def test_a_printed_tool_call_is_cut_off(written, kept):
    answer = checked(written)

    assert (answer.text, answer.shortfalls) == (kept, [label("printed_tool_call")])


@pytest.mark.parametrize(
    ("written", "question"),
    [
        (f"Send this [1]:\n\n```json\n{CALL}\n```", "How fast?"),
        ("It writes `<tool_call>` first [1].", "How fast?"),
        ("The <tool_call> tag opens it [1].", "What is <tool_call> for?"),
    ],
)
def test_a_call_that_is_an_example_stays(written, question):
    assert checked(written, question).text == written
