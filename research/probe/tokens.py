"""Works out what a model call used, where Strands does not pass all of that on."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, cast

from . import facts
from .models import member_at

_BYTES_A_TOKEN = 4
_SECTION_LIFETIMES = ("system_prompt_ttl", "tools_ttl", "messages_ttl")


def has_tokens(usage: facts.Usage) -> bool:
    """No call is made of nothing, so a provider that reports zeros has not counted."""
    return bool(usage.get("inputTokens") or usage.get("outputTokens") or usage.get("totalTokens"))


def is_sum_of(usage: facts.Usage, parts: Iterable[facts.Usage]) -> bool:
    sums = [0, 0]
    for part in parts:
        sums[0] += part.get("inputTokens") or 0
        sums[1] += part.get("outputTokens") or 0
    return sums == [usage.get("inputTokens") or 0, usage.get("outputTokens") or 0]


def estimate(request: Any, written: str) -> facts.Usage:
    """From the length of the texts. `request` is plain data."""
    given = json.dumps(request, ensure_ascii=False) if request else ""
    sent, received = (len(text.encode(errors="replace")) // _BYTES_A_TOKEN for text in (given, written))
    return {"inputTokens": sent, "outputTokens": received}


def with_lifetimes(usage: facts.Usage, hour_tokens: int | None, model: object, request: Any) -> facts.Usage:
    """Says how much was cached for an hour, which costs more than the usual five minutes.

    Bedrock says so itself, and `hour_tokens` is what Anthropic's client was told. With neither, all that was
    written counts as written for an hour if any part of the request asked for that.
    """
    written = usage.get("cacheWriteInputTokens")
    if not written or usage.get("cacheDetails"):
        return usage
    if hour_tokens is None:
        hour_tokens = written if "1h" in _lifetimes_asked_for(model, request) else 0
    return {**usage, "cacheDetails": [{"ttl": "1h", "inputTokens": min(hour_tokens, written)}]}


def _lifetimes_asked_for(model: object, request: Any) -> list[object]:
    paths = (*(f"cache_config.{name}" for name in ("ttl", *_SECTION_LIFETIMES)), "cache_tools.ttl")
    found = [member_at(model, f"config.{path}") for path in paths]
    for part in request:
        blocks = part.get("content") if isinstance(part, Mapping) else part
        if isinstance(blocks, list):
            found += [member_at(block, "cachePoint.ttl") for block in blocks]
    return found


def usage_of_response(response: object) -> facts.Usage:
    """Reads the whole response of a provider's own client. It is empty for a stream."""

    def first(*paths: str) -> int:
        return next((found for path in paths if isinstance(found := member_at(response, path), int)), 0)

    if isinstance(response, dict):  # It is botocore's.
        if isinstance(usage := response.get("usage"), dict):
            return cast(facts.Usage, usage)
        headers = response.get("ResponseMetadata", {}).get("HTTPHeaders", {})
        given, written, read, stored = (
            int(headers.get(f"x-amzn-bedrock-{name}-token-count", 0))
            for name in ("input", "output", "cache-read-input", "cache-write-input")
        )
    else:
        written = first("usage.completion_tokens", "usage.output_tokens")
        stored = first("usage.cache_creation_input_tokens")
        given = first("usage.prompt_tokens", "usage.input_tokens")
        read = first("usage.prompt_tokens_details.cached_tokens", "usage.input_tokens_details.cached_tokens")
        if first("usage.total_tokens"):  # OpenAI's form, in which the input includes what is cached.
            given -= read + stored
        else:
            read = first("usage.cache_read_input_tokens")
    return {
        "inputTokens": given,
        "outputTokens": written,
        "totalTokens": given + written + read + stored,
        "cacheReadInputTokens": read,
        "cacheWriteInputTokens": stored,
    }


def hour_tokens_of(response: object) -> int | None:
    """Of a message of Anthropic's."""
    found = member_at(response, "usage.cache_creation.ephemeral_1h_input_tokens")
    return found if isinstance(found, int) else None
