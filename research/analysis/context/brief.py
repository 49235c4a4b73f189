"""Puts an account into few words, for the screen's list of calls and for the report."""

from collections.abc import Iterator

from research.analysis.context.account import CallContext, ContextAccount, Departure
from research.analysis.context.items import PARTS, Item
from research.run.state import RunState
from research.text.display import counted, one_line

_CALLS_REPORTED = 12
_KIND_NAMES = {
    "system": "system prompt",
    "tool": "tool {tool}",
    "user": "user message",
    "reply": "model's reply",
    "tool_use": "call to {tool}",
    "result": "result of {tool}",
}
_UNITS = "Sizes are counted in characters. Tokens are the provider's count, or with ≈ an estimate."


def item_name(context: CallContext, item: Item) -> str:
    first = context.invocation.calls[0]
    # A block that goes while the rest of the first message stays was only a hook's note.
    is_whole = item in context.task or not any(each in first.task for each in context.task)
    if (item in first.task and is_whole) or (first.task_loss and item == first.task_loss.item):
        return "task"
    return _KIND_NAMES[item.kind].format(tool=one_line(context.account.tool_of(item), 60) or "a tool")


def losses(context: CallContext) -> list[Departure]:
    """The task and the unread results. Whatever else leaves a context has served its purpose."""
    unread = (each for each in context.departures if each.is_unread_result)
    return [*filter(None, [context.task_loss]), *unread]


def change(context: CallContext) -> str:
    """The most notable thing that happened to the context at this call."""
    if lost := losses(context):
        more = f", and {len(lost) - 1:,} more" if len(lost) > 1 else ""
        return f"{item_name(context, lost[0].item)} {lost[0].fate}{' unread' * lost[0].unread}{more}"
    if context.outcome == "refused":
        return "refused"
    if gone := [each for each in context.departures if each.fate != "edited"] or context.departures:
        what = item_name(context, gone[0].item) if len(gone) == 1 else counted(len(gone), "item")
        return f"{what} {gone[0].fate}"
    if context.previous is None:
        return "first call" if context is context.account.calls[0] else "starts afresh"
    return f"+ {item_name(context, context.came[-1])}" if context.came else "the same again"


def in_brief(state: RunState) -> str:
    """A table for each agent, with its first, largest and last call and those at which something went."""
    tables = ["\n".join(_table(ContextAccount.of(state, agent))) for agent in state.last_call]
    return "\n\n".join(tables) + f"\n{_UNITS}" if any(tables) else ""


def _table(account: ContextAccount) -> Iterator[str]:
    if not (calls := account.calls):
        return
    ranked = [calls[0], calls[-1], max(calls, key=lambda context: context.size)]
    ranked += (context for context in calls if losses(context) or context.outcome == "refused")
    ranked += (context for context in calls if context.departures)
    shown = list(dict.fromkeys([*ranked, *calls] if len(calls) <= _CALLS_REPORTED else ranked))[
        :_CALLS_REPORTED
    ]
    some = f", of which {len(shown)} are shown" if len(shown) < len(calls) else ""
    yield f"{one_line(account.agent, 80)}: {counted(len(calls), 'call')}{some}"
    yield "".join(f"{title:>9}" for title in ("call", *PARTS, "tokens"))
    for context in sorted(shown, key=lambda context: context.number):
        sizes = "".join(f"{context.sizes[part]:>9,}" for part in PARTS)
        tokens = f"{'' if context.counted_tokens else '≈'}{context.tokens:,}"
        yield f"{context.number:>9}{sizes}{tokens:>9}  {change(context)}"
