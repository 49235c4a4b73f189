"""Estimates what a model call cost, from the list prices that genai-prices ships."""

from collections.abc import Mapping
from typing import Any

from genai_prices import Usage, calc_price

from research.models.catalog import endpoint_of, provider_of


def cost(
    model: Mapping[str, Any],
    input_tokens: int,
    output_tokens: int,
    cache_read_tokens: int,
    cache_write_tokens: int,
) -> float | None:
    """In US dollars, or None when the price is unknown. `input_tokens` includes the cached tokens."""
    provider = provider_of(model)
    if provider.free:
        return 0.0
    try:
        usage = Usage(
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cache_read_tokens=cache_read_tokens,
            cache_write_tokens=cache_write_tokens,
        )
        if provider.seller:
            price = calc_price(usage, model["id"], provider_id=provider.seller)
        elif endpoint := endpoint_of(model):
            # A compatible server may sell the same model at any price, so the address decides.
            price = calc_price(usage, model["id"], provider_api_url=endpoint)
        else:
            return None
    except (LookupError, ValueError):
        return None
    return float(price.total_price)
