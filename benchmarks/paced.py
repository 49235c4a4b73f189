"""A stand-in for Bedrock that replies at the published speeds, and bills at the list prices."""

import time

from tests.support.bedrock import BedrockServer
from tests.support.model_server import tokens, usage_of

FIRST_TOKEN_SECONDS = 1.25
# Sonnet's published speeds run from 50 to 95. The fastest is the kindest to the baseline.
TOKENS_PER_SECOND = {"haiku": 97, "sonnet": 95, "opus": 40}
DOLLARS_PER_MILLION = {"haiku": (1, 5), "sonnet": (3, 15), "opus": (5, 25)}
CACHE_READ, CACHE_WRITE = 0.1, 1.25


class PacedBedrock(BedrockServer):
    """A reply that is hung up on is billed for its whole input and for what it had written."""

    def __init__(self, script, slowness=1.0):
        super().__init__(script)
        self._slowness = slowness

    def events(self, request, reply):
        began, speed = time.monotonic(), of_model(TOKENS_PER_SECOND, request)

        def write(count):
            request.usage = usage_of(request, reply) | {"outputTokens": count}
            due = began + self._slowness * (FIRST_TOKEN_SECONDS + count / speed)
            time.sleep(max(due - time.monotonic(), 0))

        write(0)
        pieces, said = iter(reply.pieces), ""
        for data in super().events(request, reply):
            if data is None:
                said += next(pieces)
                write(tokens(said))
            elif b"messageStop" in data:
                write(usage_of(request, reply)["outputTokens"])
            yield data


def of_model(table, request):
    return next(value for family, value in table.items() if family in request.model)


def dollars(request):
    usage, (rate_in, rate_out) = request.usage, of_model(DOLLARS_PER_MILLION, request)
    cached = CACHE_READ * usage["cacheReadInputTokens"] + CACHE_WRITE * usage["cacheWriteInputTokens"]
    return ((usage["inputTokens"] + cached) * rate_in + usage["outputTokens"] * rate_out) / 1e6


def input_tokens(request):
    return sum(
        request.usage[kind] for kind in ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")
    )
