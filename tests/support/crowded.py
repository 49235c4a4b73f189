"""Real Strands agents whose contexts fill up. A watched program cannot import this module."""

from strands import tool
from strands.types.exceptions import ContextWindowOverflowException

from research.run import events as ev
from research.run.records import Request
from research.run.state import Run
from tests.support.recorded import begin
from tests.support.scripted import agent, calls

TASK = "Order dinner for two. I am allergic to peanuts."
OVERFLOW = ContextWindowOverflowException("The input is too long.")
IGNORE_WARNINGS = (
    "ignore::DeprecationWarning",
    "ignore:graph has no max_node",
    "ignore:context_window_limit",
)


def ledger(lines=200):
    rows = [f"Entry {number} was booked and is in order." for number in range(lines)]
    return "\n".join([*rows[: lines // 2], "The refund is 9000 euros.", *rows[lines // 2 :]])


@tool
def menu(page: int) -> str:
    """Gives a page of the menu."""
    return f"Page {page} has dish number {page}."


@tool
def fetch(lines: int = 200) -> str:
    """Gives the ledger."""
    return ledger(lines)


def pages(count):
    return [calls("menu", page=page) for page in range(count)]


def waiter(*replies, **options):
    return agent("waiter", *replies, tools=[menu, fetch], callback_handler=None, **options)


def long_run(count, window=None):
    """One agent's loop of tool calls, written straight into a journal because Strands would take seconds."""
    journal, events = begin(question=TASK, origin="watched")
    journal.emit(ev.AgentStarted("a", 1, 1))
    visit = journal.state.latest["a"]
    messages = [{"role": "user", "content": [{"text": TASK}]}]
    for page in range(count):
        *messages, _, _ = journal.model_started(
            visit, Request("model", "Serve.", messages[-(window or 0) :], [])
        )
        use = [{"toolUse": {"toolUseId": f"use{page}", "name": "menu", "input": {"page": page}}}]
        journal.model_finished(visit, "tool_use", ev.Usage(), use)
        text = f"Page {page} has a dish. " * (1 + page % 7)
        journal.emit(ev.ToolStarted("a", "menu", {"page": page}, f"use{page}"))
        journal.emit(ev.ToolFinished("a", "menu", text, f"use{page}"))
        result = [{"toolResult": {"toolUseId": f"use{page}", "content": [{"text": text}]}}]
        messages += [{"role": "assistant", "content": use}, {"role": "user", "content": result}]
    journal.end_visit(visit, "done")
    journal.emit(ev.RunFinished("completed", "It ended.", "Rice."))
    return Run(events, "completed")
