"""Models on Amazon Bedrock."""

import os
from collections.abc import AsyncGenerator
from typing import Any

from botocore.config import Config
from botocore.exceptions import BotoCoreError, InvalidRegionError
from strands.models import BedrockModel, CacheConfig, Model
from strands.types.content import Messages
from strands.types.streaming import StreamEvent

from research.config.errors import UsageError
from research.config.settings import Settings
from research.models.providers.aws_account import API_KEY_VARIABLE, AwsAccount, DeferredCredentials
from research.models.providers.base import ModelProvider, check_key
from research.models.providers.caching import sparing_cache
from research.run import secrets

_HAIKU = "anthropic.claude-haiku-4-5-20251001-v1:0"
_SONNET = "anthropic.claude-sonnet-4-6"
_OPUS = "anthropic.claude-opus-4-6-v1"
_CONNECT_SECONDS = 10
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
    def __init__(self, settings: Settings) -> None:
        account = AwsAccount(settings.bedrock)
        self.region, self.region_origin = account.region, account.region_origin
        prefix = settings.bedrock.inference_profile
        # Opus has no jp profile, and any other profile would take the data out of Japan.
        deep = _SONNET if prefix == "jp" else _OPUS
        self.defaults = {
            "fast": f"{prefix}.{_HAIKU}",
            "balanced": f"{prefix}.{_SONNET}",
            "deep": f"{prefix}.{deep}",
        }
        check_key(os.environ.get(API_KEY_VARIABLE, ""), API_KEY_VARIABLE)
        super().__init__(settings)
        self._account = account
        self._credentials = DeferredCredentials(account)
        self._session = account.session(self._credentials)

    def build(self, model_id: str, one_tool_at_a_time: bool) -> Model:
        client_config = Config(
            retries={"total_max_attempts": 1},
            connect_timeout=min(_CONNECT_SECONDS, self._settings.timeout_seconds),
            read_timeout=self._settings.timeout_seconds,
            # A profile's `defaults_mode = auto` would ask instance metadata for the region.
            defaults_mode="standard",
            # With the variable set but empty, botocore would still choose the API key.
            signature_version=None if os.environ.get(API_KEY_VARIABLE) else "v4",
        )
        try:
            model = _BedrockModel(
                boto_session=self._session,
                boto_client_config=client_config,
                model_id=model_id,
                max_tokens=self._settings.max_tokens,
                cache_config=CacheConfig(strategy="auto"),
            )
        except InvalidRegionError:
            raise UsageError(
                f"{self.region!r}, from {self.region_origin}, is not an AWS region. "
                "Give one such as us-east-1."
            ) from None
        except (BotoCoreError, ValueError) as error:
            raise UsageError(
                f"Bedrock's client could not be set up: {secrets.redact(str(error)).rstrip('.')}. "
                "Check AWS_ENDPOINT_URL, the other AWS_ variables and the AWS config file."
            ) from None
        model.profile = self._account.profile
        model.one_tool_at_a_time = one_tool_at_a_time and "claude" in model_id.lower()
        return model

    def credentials(self) -> str:
        if os.environ.get(API_KEY_VARIABLE):
            return f"the Bedrock API key in {API_KEY_VARIABLE}"
        self._credentials.get_frozen_credentials()
        method = self._credentials.method
        origin = _ORIGINS.get(method, method)
        return (
            f"{origin}, profile {self._account.profile}"
            if self._account.profile and method != "env"
            else origin
        )


class _BedrockModel(BedrockModel):
    profile: str | None = None
    one_tool_at_a_time = False

    def stream(self, messages: Messages, *args: Any, **kwargs: Any) -> AsyncGenerator[StreamEvent, None]:
        return super().stream(messages, *args, **sparing_cache(messages, self.one_tool_at_a_time, kwargs))

    def format_request(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        request = super().format_request(*args, **kwargs)
        # Bedrock refuses this field on a call with no tools, and Strands would send it on every call.
        if self.one_tool_at_a_time and "toolConfig" in request:
            request["additionalModelRequestFields"] = {"tool_choice": {"disable_parallel_tool_use": True}}
        return request
