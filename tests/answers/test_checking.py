"""An answer is no printed tool call, and has a section for each question of a mail."""

import pytest

from research.answers.checking import check_answer, under_headings
from research.answers.mail import Asked
from research.run import events as ev
from research.run.state import RunState
from research.text.labels import label

CALL = '{"name": "lookup", "arguments": {"query": "quotas"}}'


def checked(written, question="How fast?"):
    page = ev.Evidence(1, "Page", "https://aws.amazon.com/1", None, "It is fast.")
    state = RunState.of([ev.RunStarted(1, "id", question, "aws"), page])
    return check_answer(written, state, has_sources=True, researched=True)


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


def test_a_heading_is_known_by_its_words_and_a_section_with_no_citation_is_open():
    questions = [Asked(text, "") for text in ("How long is retention?", "Can a queue be renamed?", "Why?")]
    answer = "**Renamed queue**\nPerhaps.\n\n## Retention\n\n14 days [1].\n\n```\n# 3. not a heading"

    text, missing, left_open = under_headings(answer, questions, [1], "en")

    assert (missing, left_open) == ([3], [2, 3])
    assert text.startswith("## Retention")
    note = label("question_open").english
    assert text.endswith(f"```\n\n**Renamed queue**\nPerhaps.\n\n{note}\n\n## 3. Why?\n\n{note}")


def test_headings_in_other_words_are_taken_in_their_order():
    questions = [Asked(text, "") for text in ("How long can it stay hidden?", "How many SQS pieces?")]
    answer = "# Your answers\n\n## SQS timeout\n\n12 hours [1].\n\n## Uploads\n\n10,000 [1]."

    assert under_headings(answer, questions, [1], "en") == (answer, [], [])
