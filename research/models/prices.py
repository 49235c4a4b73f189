"""Estimates what a model call cost, from the list prices that genai-prices ships."""

from research.models.catalog import endpoint_of, provider_of
from research.probe import facts
from research.run import events as ev


def cost(model: facts.Model, used: ev.Usage) -> float | None:
    """In US dollars, or None when the price is unknown."""
    provider = provider_of(model)
    if provider.free:
        return 0.0
    from genai_prices import Usage, calc_price

    try:
        usage = Usage(**{name: getattr(used, name) for name in used.__struct_fields__ if name != "cost_usd"})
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
