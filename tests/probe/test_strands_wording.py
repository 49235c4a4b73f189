"""Plain Strands, without us. Each test holds some wording of its prompts or errors that our code reads."""

import pytest
from strands._context_manager import placeholder
from strands.multiagent import GraphBuilder, Swarm

from research.answers.extractive.roles import _AFTER_MESSAGE, _BEFORE_MESSAGE
from research.probe import wording
from research.teams.rules.context import _ROSTER
from tests.support.scripted import HANG, agent, hands

pytestmark = pytest.mark.filterwarnings("ignore:graph has no max_node_executions")


@pytest.fixture
async def handed_over():
    """All that the receiver of a handoff is given."""
    receiver = agent("b", "Done.")
    sender = agent("a", hands("b", "Go on.\nNow.", {"key": "value", "more": 1}), "Sent.")
    await Swarm([sender, receiver]).invoke_async("The task.")
    [block] = receiver.model.requests[0].messages[0]["content"]
    return block["text"]


def test_the_roster_that_a_team_file_cuts_off_comes_after_all_that_was_passed(handed_over):
    passed, roster = handed_over.split(_ROSTER)

    assert all(part in passed for part in ("Go on.", "The task.", "value"))
    assert "Agent name: a." in roster and "consider the task complete" in roster


def test_the_message_follows_the_label_that_the_extractive_model_reads(handed_over):
    assert f"{_BEFORE_MESSAGE}Go on.\nNow.{_AFTER_MESSAGE}" in f"\n{handed_over}"


def test_the_shared_context_is_a_repr_on_one_line_which_is_where_pieces_are_cut(handed_over):
    assert "a: {'key': 'value', 'more': 1}\n" in handed_over


async def test_a_handoff_to_no_one_is_refused_in_the_words_that_the_finding_looks_for():
    sender = agent("a", hands("nobody"), "Oh.")
    await Swarm([sender]).invoke_async("go")

    assert "not found in swarm" in sender.model.requests[1].text


async def test_a_graph_names_each_node_whose_output_it_passes_on_in_a_block_of_its_own():
    builder, receiver = GraphBuilder(), agent("b", "Done.")
    builder.add_node(agent("a", "A text."), "first")
    builder.add_node(receiver, "second")
    builder.add_edge("first", "second")
    await builder.build().invoke_async("go")

    task = receiver.model.requests[0].messages[0]["content"]
    assert {"text": wording.input_heading("first")} in task
    edited = wording.with_input_replaced(task, "first", "Another.")
    assert ("A text." in str(task), "A text." in str(edited), "Another." in str(edited)) == (
        True,
        False,
        True,
    )


async def test_only_its_text_tells_a_graphs_node_timeout_from_another_error():
    builder = GraphBuilder()
    builder.add_node(agent("a", HANG), "a")

    with pytest.raises(check=lambda error: wording.is_node_timeout(str(error), 0.01)):
        await builder.set_node_timeout(0.01).build().invoke_async("go")


def test_an_agent_with_no_name_is_given_this_one():
    assert agent(None).name == wording.UNNAMED_AGENT


@pytest.mark.parametrize(
    ("stand_in", "how"),
    [
        (placeholder.format_summarized("tool result", 900, "In order."), "summarised"),
        (placeholder.SUMMARY_FOLLOWS_NEXT_USER_MESSAGE, "summarised"),
        (placeholder.format_dropped_messages(900), "dropped"),
        (placeholder.format_elided(900), "dropped"),
        (placeholder.format_truncated(1, 900, "The start"), "cut"),
        (placeholder.format_offloaded(900, "image"), "cut"),
    ],
)
def test_a_context_manager_marks_what_it_puts_in_the_place_of_a_text(stand_in, how):
    assert wording.shortening_marked("A text.", stand_in) == how
    assert wording.shortening_marked(stand_in, stand_in) is None, "A text may quote such a mark"
