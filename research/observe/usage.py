"""Turns the tokens that a provider reported into a priced usage, in the same terms for every provider."""

from collections.abc import Callable

from msgspec import structs

from research.probe import facts
from research.run import events as ev
from research.run.records import Request
from research.text.display import as_json

_BYTES_A_TOKEN = 4

Price = Callable[[facts.Model, ev.Usage], float | None]


def priced(reported: facts.Usage, model: facts.Model | None, price: Price) -> ev.Usage:
    given, written = reported.get("inputTokens") or 0, reported.get("outputTokens") or 0
    read, stored = reported.get("cacheReadInputTokens") or 0, reported.get("cacheWriteInputTokens") or 0
    # OpenAI counts cached tokens inside the input. Bedrock and Anthropic count them beside it.
    if given + written != reported.get("totalTokens") or given < read + stored:
        given += read + stored
    usage = ev.Usage(given, written, None, read, stored)
    return structs.replace(usage, cost_usd=price(model, usage) if model else None)


def estimated_usage(request: Request | None, written: str) -> facts.Usage:
    """For a call that broke off, since a provider counts tokens only at the end of a reply."""
    given = as_json([request.system, request.tools, request.messages]) if request else ""
    sent, received = (len(text.encode(errors="replace")) // _BYTES_A_TOKEN for text in (given, written))
    return {"inputTokens": sent, "outputTokens": received}
