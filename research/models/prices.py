"""Estimates what a model call cost, from the list prices that genai-prices ships."""

from genai_prices import Usage, calc_price
from strands.models import Model

from research.models.identity import endpoint, model_id, provider_of

_FREE = ("extractive", "ollama")
_SELLERS = {"bedrock": "aws", "anthropic": "anthropic", "google": "google", "mistral": "mistral"}


def cost(
    model: Model, input_tokens: int, output_tokens: int, cache_read_tokens: int, cache_write_tokens: int
) -> float | None:
    """In US dollars, or None when the price is unknown. `input_tokens` includes the cached tokens."""
    provider = provider_of(model)
    if provider in _FREE:
        return 0.0
    try:
        usage = Usage(
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cache_read_tokens=cache_read_tokens,
            cache_write_tokens=cache_write_tokens,
        )
        if provider in _SELLERS:
            price = calc_price(usage, model_id(model), provider_id=_SELLERS[provider])
        elif provider == "openai":
            # A compatible server may sell the same model at any price, so the address decides.
            price = calc_price(usage, model_id(model), provider_api_url=endpoint(model))
        else:
            return None
    except (LookupError, ValueError):
        return None
    return float(price.total_price)
