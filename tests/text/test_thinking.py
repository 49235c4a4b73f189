"""Thinking is kept out of an answer."""

import pytest

from research.text.thinking import without_thinking


@pytest.mark.parametrize(
    "reply",
    [
        "<think>Perhaps [9].</think> It is 7001 [1].",
        "Perhaps [9].\n</think>\n\nIt is 7001 [1].",
        "<thinking>\n```\nodd</thinking>\n<answer>It is 7001 [1].</answer>",
        "[THINK]Hm[/THINK]It is 7001 [1].\n<think>And yet",
        "<|channel|>analysis<|message|>Hm<|end|><|channel|>final<|message|>It is 7001 [1].",
        "<reasoning>a</reasoning><reasoning>b</reasoning>It is 7001 [1].",
    ],
)
def test_thinking_is_taken_out(reply):
    assert without_thinking(reply) == "It is 7001 [1]."


@pytest.mark.parametrize(
    "reply",
    [
        "Strip `<think>` and `</think>` from it.",
        "It sends:\n```\n<think>a</think>\n```\n",
        "Nova puts it in <thinking> tags, and ends with </thinking>.",
    ],
)
def test_an_answer_about_such_tags_is_whole(reply):
    assert without_thinking(reply) == reply
