"""Models on Amazon Bedrock."""

import os
import re

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, InvalidRegionError
from botocore.utils import validate_region_name
from strands.models import BedrockModel, CacheConfig, Model

from research.config.errors import UsageError
from research.config.settings import Settings, Tier
from research.models.catalog import ProviderInfo
from research.models.geographies import geography_of_model, geography_of_region, place_of, ways_out_of
from research.models.providers.aws_account import API_KEY_VARIABLE, AwsAccount, DeferredCredentials
from research.models.providers.base import ModelProvider, ModelSpec, checked_key
from research.text import secrets

_HAIKU = "anthropic.claude-haiku-4-5-20251001-v1:0"
_SONNET = "anthropic.claude-sonnet-4-6"
_OPUS = "anthropic.claude-opus-4-6-v1"
_OLDER_SONNET = "anthropic.claude-sonnet-4-5-20250929-v1:0"
# These geographies lack some of the three, and any other profile would take the data out of them.
_FEWER_MODELS = {"jp": (_HAIKU, _SONNET, _SONNET), "us-gov": (_OLDER_SONNET,) * 3}
_CONNECT_SECONDS = 10
_LOOK_UP_SECONDS = 3
_ORIGINS = {
    "env": "keys in the environment",
    "shared-credentials-file": "keys in the AWS credentials file",
    "config-file": "keys in the AWS config file",
    "sso": "an SSO session",
    "login": "an `aws login` session",
    "assume-role": "an assumed role",
    "assume-role-with-web-identity": "a web identity",
    "custom-process": "a credential process",
    "container-role": "the container's role",
    "iam-role": "the instance's role",
}


class BedrockProvider(ModelProvider):
    def __init__(self, settings: Settings, info: ProviderInfo) -> None:
        super().__init__(settings, info)
        account = AwsAccount(settings.bedrock)
        self.region, self.region_origin = account.region, account.region_origin
        self._profile = account.profile
        try:
            validate_region_name(self.region)
        except InvalidRegionError:
            raise UsageError(
                f"{self.region!r}, from {self.region_origin}, is not an AWS region. "
                "Give one such as us-east-1."
            ) from None
        asked = settings.bedrock.inference_profile
        if prefix := geography_of_region(self.region) if asked == "auto" else asked:
            models = _FEWER_MODELS.get(prefix, (_HAIKU, _SONNET, _OPUS))
            fast, balanced, deep = (f"{prefix}.{model}" for model in models)
            self.defaults = {"fast": fast, "balanced": balanced, "deep": deep}
        self._key = checked_key(os.environ.get(API_KEY_VARIABLE, ""), API_KEY_VARIABLE)
        self._credentials = DeferredCredentials(account)
        self._session = account.session(self._credentials)

    def build(self, spec: ModelSpec) -> Model:
        # Strands decides on caching by the id, which tells it nothing if that is an alias.
        is_claude_by_alias = spec.model != spec.id and "claude" in spec.model
        one_tool = {"tool_choice": {"disable_parallel_tool_use": True}}
        try:
            model = BedrockModel(
                boto_session=self._session,
                boto_client_config=self._client_config(self._settings.timeout_seconds),
                model_id=spec.id,
                max_tokens=self._max_tokens(spec),
                cache_config=CacheConfig(
                    "anthropic" if is_claude_by_alias else "auto", messages_ttl=spec.cache_conversation
                ),
                additional_request_fields=one_tool if spec.one_tool_at_a_time else None,
            )
        except (BotoCoreError, ValueError) as error:
            raise UsageError(
                f"Bedrock's client could not be set up: {secrets.redact(str(error)).rstrip('.')}. "
                "Check AWS_ENDPOINT_URL, the other AWS_ variables and the AWS config file."
            ) from None
        model.profile = self._profile  # type: ignore[attr-defined]  # For the probe: a client does not say.
        return model

    def is_alias(self, model_id: str) -> bool:
        return model_id.startswith("arn:") and "." not in model_id.rpartition("/")[2]

    def model_behind(self, alias: str) -> str:
        if ":application-inference-profile/" not in alias:
            raise UsageError("its ARN does not name its model. To cache them, give the model's own id.")
        try:
            client = self._session.client("bedrock", config=self._client_config(_LOOK_UP_SECONDS))
            models = client.get_inference_profile(inferenceProfileIdentifier=alias)["models"]
            model: str = models[0]["modelArn"].rpartition("/")[2]
        except (BotoCoreError, ClientError, LookupError) as error:
            code = error.response["Error"].get("Code") if isinstance(error, ClientError) else None
            raise UsageError(
                f"its model could not be looked up ({code or type(error).__name__}). To cache them, allow "
                "bedrock:GetInferenceProfile on it, and check that Bedrock's control plane can be reached."
            ) from None
        if "claude" not in model:
            raise UsageError(f"its model is {model}, and only Claude's are cached through such a profile.")
        return model

    def _client_config(self, seconds: float) -> Config:
        return Config(
            retries={"total_max_attempts": 1},
            connect_timeout=min(_CONNECT_SECONDS, seconds),
            read_timeout=seconds,
            # A profile's `defaults_mode = auto` would ask instance metadata for the region.
            defaults_mode="standard",
            # With the variable set but empty, botocore would still choose the API key.
            signature_version=None if self._key else "v4",
        )

    def short_name(self, model_id: str) -> str:
        return re.sub(r"^arn:.*/|(?:[a-z-]+\.)+(?=[a-z])|(?:-\d{8})?-v\d+(?::\d+)?$", "", model_id)

    def geography(self, model_id: str) -> str | None:
        return geography_of_model(model_id)

    def why_no_default(self, tier: Tier) -> str:
        ways = " or ".join(f'"{each}" for {place_of(each)}' for each in ways_out_of(self.region))
        allow = f"To let them leave it, set inference_profile under [bedrock] in the config file to {ways}. "
        return (
            f"Bedrock cannot keep calls to the default models within the geography of {self.region}, the "
            f"region from {self.region_origin}. {allow if ways else ''}To keep them there, give --model ID "
            "with a model that the region serves itself. Or choose another region, or use --provider "
            "extractive."
        )

    def credentials(self) -> str:
        if self._key:
            return f"the Bedrock API key in {API_KEY_VARIABLE}"
        self._credentials.get_frozen_credentials()
        method = self._credentials.method
        origin = _ORIGINS.get(method, method)
        return f"{origin}, profile {self._profile}" if self._profile and method != "env" else origin
