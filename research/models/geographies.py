"""Where Bedrock may serve a call. The prefix of the model's id decides that, and not the region alone."""

import re

WORLDWIDE = "global"
# The patterns for `us` and `eu` leave out the other partitions' regions, such as us-iso-east-1.
_REGIONS = {
    "us": r"us-[a-z]+-\d+",
    "us-gov": r"us-gov-[a-z]+-\d+",
    "eu": r"eu-[a-z]+-\d+",
    "jp": r"ap-northeast-[13]",
    "au": r"ap-southeast-[24]",
}
# AWS lets Canada and New Zealand call a neighbour's profile. That sends the data abroad, so the user decides.
_NEIGHBOURS = {"ca-central-1": "us", "ca-west-1": "us", "ap-southeast-6": "au"}
_PLACES = {
    WORLDWIDE: "any commercial AWS region in the world",
    "us": "the United States",
    "us-gov": "AWS GovCloud (US)",
    "eu": "the European Union",
    "jp": "Japan",
    "au": "Australia",
    "apac": "the Asia-Pacific regions",
}
_COMMERCIAL = re.compile(r"[a-z]{2}-[a-z]+-\d+")
_PREFIX = re.compile(r"(?:^|:inference-profile/)([a-z-]+)\.[a-z][\w-]*\.[a-z]")


def geography_of_region(region: str) -> str | None:
    """None if the default models have no profile that stays in the region's part of the world."""
    return next((name for name, pattern in _REGIONS.items() if re.fullmatch(pattern, region)), None)


def geography_of_model(model_id: str) -> str | None:
    """None for a model that is called in the region itself, and for an ARN that does not say."""
    return found[1] if (found := _PREFIX.search(model_id)) else None


def place_of(geography: str) -> str:
    return _PLACES.get(geography, f"AWS's {geography} geography")


def ways_out_of(region: str) -> list[str]:
    """The profiles that a region with no geography of its own can call, the narrowest first."""
    if not _COMMERCIAL.fullmatch(region) or region.startswith("cn-"):
        return []
    return [*filter(None, [_NEIGHBOURS.get(region)]), WORLDWIDE]
