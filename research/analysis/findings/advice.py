"""How each kind of finding is usually mended, in one sentence."""

import shlex
from typing import TYPE_CHECKING

from research.analysis.messages import blocks_of
from research.probe.wording import INPUTS_HEADING
from research.run.events import ToolFinished
from research.run.records import HandoffRecord, ToolCall
from research.run.state import RunState

if TYPE_CHECKING:
    from research.analysis.findings.forwarding import SenderText

_PROSE = {
    "swarm": "A Swarm passes on only the handoff's message and context, so tell {source} to put its text in "
    "the context, or add it to swarm.shared_context in an AfterNodeCallEvent hook.",
    "graph": "A Graph passes on only a node's last reply, so tell {source} to end with its whole text.",
    "script": "An agent gets only what your code gives it, so put the whole of {source}'s reply, "
    "str(result), in the prompt for {target}.",
}
_RESULT = {
    "swarm": "A Swarm does not pass on tool results, so tell {source} to put the values in the handoff's "
    "context, or add them to swarm.shared_context in an AfterNodeCallEvent hook.",
    "graph": "A Graph passes on only a node's last reply, so tell {source} to state the results in it.",
    "script": "str(result) holds only the last reply, so tell {source} to state the results in it, or take "
    "them from its messages, and put that in the prompt for {target}.",
}
_HANDED = {
    "swarm": "A Swarm's message reaches only the next agent, so tell {author} to put the text in the "
    "handoff's context, which every later agent is given.",
    "graph": "A Graph node gets only the replies of the nodes with an edge to it, so have {source} repeat "
    "the text, or add an edge from {author} to {target} with a condition that waits for {source}.",
    "script": "An agent gets only what your code gives it, so put the text from {author} in the prompt for "
    "{target}, beside the reply of {source}.",
}
_CALL = (
    "An agent that is called as a tool sees none of its caller's conversation, so tell {source} to put the "
    "material itself in the tool's input."
)
_RETURN = (
    "A caller gets only what the tool returns, so tell {source} to put its results in its last reply, and "
    "return the whole of str(result) from the tool."
)
_TEAM_FILE = (
    "In the team file, tell {source} in its prompt to state this in its reply, which is passed on for it."
)


def for_loss(state: RunState, handoff: HandoffRecord, item: "SenderText") -> str:
    event, origin = handoff.event, item.origin
    what = (
        _HANDED if isinstance(origin, HandoffRecord) else _RESULT if isinstance(origin, ToolCall) else _PROSE
    )
    if state.origin == "team_file":
        advice = _TEAM_FILE
    elif event.kind in ("call", "return"):
        advice = _CALL if event.kind == "call" else _RETURN
    else:
        advice = what[_carrier(state, handoff)]
    author = origin.event.source if isinstance(origin, HandoffRecord) else ""
    return advice.format(source=event.source, target=event.target, author=author)


def for_overwritten_key(source: str) -> str:
    return (
        f"A Swarm keeps one value for each key of an agent, so tell {source} to use a new key each time, "
        "or to include the earlier value."
    )


def for_superseded_handoff(source: str) -> str:
    return (
        f"A Swarm runs only the last handoff of a visit, so tell {source} to hand off once, or use a Graph "
        "if both agents must run."
    )


def for_unknown_target(state: RunState, source: str) -> str:
    if state.origin == "team_file":
        return f"In the team file, make the prompt of {source} name only agents that its edges lead to."
    return f"A Swarm matches names exactly, case included, so spell them that way in {source}'s prompt."


def for_no_progress(state: RunState, handoff: HandoffRecord) -> str:
    if state.origin == "team_file":
        if state.reviews:
            return "In the team file, add a source that covers the gaps, or lower review_threshold."
        return "In the team file, say in the prompts when the work is finished, or remove the edge back."
    return {
        "swarm": "Say in the prompts when to stop handing off, and bound the Swarm with "
        "repetitive_handoff_detection_window and repetitive_handoff_min_unique_agents.",
        "graph": "Give the edge back a condition that ends the loop, and bound the Graph with "
        "set_max_node_executions.",
        "script": "End the loop in your code once a reply is the same as the one before.",
        "tool": "Tell the caller in its prompt to answer with what it has when a call brings nothing new.",
    }[_carrier(state, handoff)]


def for_failed_tool(agent: str, failure: ToolFinished) -> str:
    cause = "the cause in its traceback" if failure.traceback else "the cause that its error gives"
    allowance = shlex.quote(f"tool_failed:{agent}")
    return (
        f"Mend {cause}, and check that {agent}'s reply does not rest on a result that it never got. "
        f"If this error is an answer that you expect, accept it with --allow {allowance}."
    )


def for_repeated_call(state: RunState, agent: str, tool: str) -> str:
    if state.origin == "team_file":
        return f"In the team file, tell {agent} in its prompt what to do when {tool} brings nothing new."
    return (
        f"Have {tool} say in its result that asking again will not help, tell {agent} in its prompt when to "
        'give up, and bound the call with limits={"turns": N}.'
    )


def for_early_stop(agent: str) -> str:
    return (
        f"Mend what stopped {agent}, and have the work go on only if it ended well: in a Graph, give its "
        "edges a condition that reads the status and the stop reason of its result."
    )


def for_silence(agent: str) -> str:
    return (
        f"Only its last reply, or in a Swarm its message and context, is passed on, so have {agent} put its "
        "result there. A custom node must return an AgentResult among its results."
    )


def for_no_handoff(agent: str) -> str:
    return (
        f"A Swarm ends when an agent replies without calling handoff_to_agent, so tell {agent} in its prompt "
        "when to call it, or use a Graph if every agent must run."
    )


def for_dead_end(agent: str) -> str:
    return (
        f"A Graph ends as completed when no edge's condition holds, so compare the conditions with {agent}'s "
        "reply, and add an edge for the case in which none of them holds."
    )


def for_unsourced_value(agent: str) -> str:
    return (
        f"Compare it with the result. If {agent} copied it wrongly, pass the result on in code, so that no "
        "model has to type it again."
    )


def _carrier(state: RunState, handoff: HandoffRecord) -> str:
    """A Graph and a script both make edges. Only a Graph puts this heading in a node's input."""
    if handoff.event.kind != "edge":
        return "swarm" if handoff.event.kind == "swarm" else "tool"
    if state.origin != "watched":
        return "graph"
    # Until the receiver's model is called, the way in which the sender was called tells the same.
    call = handoff.first_call or next(iter(handoff.sender.calls if handoff.sender else ()), None)
    request = state.request(call)
    task = blocks_of(request.messages[-1]) if request and request.messages else []
    return "graph" if {"text": INPUTS_HEADING} in task else "script"
