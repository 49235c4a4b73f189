"""Bedrock calls stay in the region's geography unless the user asks for another."""

import botocore.session
import pytest

from research.config.errors import NoModelError, UsageError
from research.config.settings import BedrockSettings, ModelSettings, Settings
from research.models.geographies import geography_of_model, geography_of_region
from research.models.providers import Models


def models_in(region, profile="auto", **settings):
    bedrock = BedrockSettings(region=region, inference_profile=profile)
    return Models(Settings(provider="bedrock", bedrock=bedrock, **settings))


def test_every_region_that_botocore_knows_gets_its_own_geography_or_none():
    found = {}
    for partition in botocore.session.get_session().get_data("partitions")["partitions"]:
        for region, about in partition["regions"].items():
            found.setdefault(geography_of_region(region), []).append((partition["id"], about["description"]))
    del found[None]
    named = {
        "us": ("aws", ("US East", "US West")),
        "us-gov": ("aws-us-gov", ("AWS GovCloud",)),
        "eu": ("aws", ("Europe",)),
        "jp": ("aws", ("Asia Pacific (Tokyo)", "Asia Pacific (Osaka)")),
        "au": ("aws", ("Asia Pacific (Sydney)", "Asia Pacific (Melbourne)")),
    }
    assert found.keys() == named.keys()
    for geography, (partition, starts) in named.items():
        assert all(each == partition and name.startswith(starts) for each, name in found[geography])


@pytest.mark.parametrize(
    ("region", "geography"),
    [("eu-central-1", "eu"), ("eu-west-2", "eu"), ("ap-northeast-3", "jp"), ("us-gov-west-1", "us-gov")],
)
async def test_with_no_config_every_call_stays_in_the_geography(harness, monkeypatch, region, geography):
    monkeypatch.setenv("AWS_REGION", region)
    run = await harness.run()

    assert run.end.status == "completed" and run.end.usage.cost_usd
    assert {request.model.split(".")[0] for request in run.requests()} == {geography}
    assert harness.session.status.models.startswith(f"Bedrock {region} ({geography})")


@pytest.mark.parametrize(
    ("region", "offered"),
    [
        ("ap-southeast-1", ["global"]),
        ("ap-northeast-2", ["global"]),
        ("ca-central-1", ["us", "global"]),
        ("ap-southeast-6", ["au", "global"]),
        ("cn-north-1", []),
        ("eusc-de-east-1", []),
    ],
)
def test_a_region_with_no_geography_is_refused_with_the_ways_on(region, offered):
    with pytest.raises(NoModelError, match=f"geography of {region}.*--model ID") as raised:
        models_in(region)
    assert str(raised.value).split('"')[1::2] == offered


async def test_nothing_is_sent_from_such_a_region_until_the_user_has_chosen(harness):
    with pytest.raises(UsageError, match="inference_profile"):
        await harness.run(bedrock={"region": "sa-east-1"})
    assert harness.bedrock.requests == []

    run = await harness.run(bedrock={"region": "sa-east-1", "inference_profile": "global"})
    assert {request.model.split(".")[0] for request in run.requests()} == {"global"}
    assert harness.session.status.models == "Bedrock sa-east-1 (global)"


def test_a_chosen_model_needs_no_geography_and_the_label_follows_the_ids():
    regional = models_in("ap-southeast-1", model="amazon.nova-pro-v1:0")
    assert (regional.label, regional.routing) == ("Bedrock ap-southeast-1 nova-pro", "")
    mixed = models_in("eu-central-2", models=ModelSettings(deep="global.anthropic.claude-opus-4-6-v1"))
    assert mixed.label == "Bedrock eu-central-2 (eu, global)"
    assert "the European Union or any commercial AWS region in the world" in mixed.routing


def test_a_refused_model_is_not_replaced_by_one_that_is_routed_further():
    models = models_in("eu-west-1", models=ModelSettings(fast="global.amazon.nova-2-lite-v1:0"))
    assert models.nearest("balanced", {models.ids["balanced"]}) == "deep"
    assert models.nearest("balanced", {models.ids["balanced"], models.ids["deep"]}) is None


@pytest.mark.parametrize(
    ("model", "geography"),
    [
        ("arn:aws:bedrock:eu-west-1:111122223333:inference-profile/global.anthropic.claude-x", "global"),
        ("arn:aws:bedrock:eu-west-1:111122223333:application-inference-profile/a1b2", None),
        ("apac.amazon.nova-pro-v1:0", "apac"),
        ("anthropic.claude-sonnet-4-6", None),
        ("zai.glm-4.7", None),
        ("moonshotai.kimi-k2.5", None),
    ],
)
def test_an_id_says_where_it_is_routed_only_by_its_prefix(model, geography):
    assert geography_of_model(model) == geography
