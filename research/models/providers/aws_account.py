"""Finds the AWS profile, region and credentials, in the order that the AWS CLI uses."""

import os
import threading
from collections.abc import Callable
from typing import Any

import boto3
import botocore.session
from botocore import exceptions

from research.config.errors import UsageError
from research.config.settings import BedrockSettings
from research.models.failures import profile_flag
from research.text import secrets

API_KEY_VARIABLE = "AWS_BEARER_TOKEN_BEDROCK"
DEFAULT_REGION = "us-east-1"
_CREDENTIAL_VARIABLES = (
    API_KEY_VARIABLE,
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)
_CREDENTIAL_KEYS = ("aws_access_key_id", "sso_account_id", "login_session", "role_arn", "credential_process")


class AwsAccount:
    """What the environment and the AWS config files say. Building one reads files and nothing else."""

    def __init__(self, settings: BedrockSettings) -> None:
        self._settings = settings
        self._core = self._fresh_core()
        self.profile: str | None = self._core.profile
        self._config = self._read_profile()
        self.region, self.region_origin = self._find_region()

    def shows_credentials(self) -> bool:
        return any(map(os.environ.get, _CREDENTIAL_VARIABLES)) or any(map(self._config.get, _CREDENTIAL_KEYS))

    def session(self, credentials: "DeferredCredentials") -> boto3.Session:
        self._refuse_mfa_prompt()
        self._core.register_component("credential_provider", credentials)
        return boto3.Session(botocore_session=self._core, region_name=self.region)

    def resolve_credentials(self) -> Any:
        """May run a credential process, or ask instance metadata when nothing else has any."""
        core = self._fresh_core()
        core.set_config_variable("region", self.region)
        try:
            return core.get_credentials()
        except (OSError, ValueError) as error:
            # botocore lets these through from a credential process that is missing or prints no JSON.
            raise exceptions.CredentialRetrievalError(provider="the profile", error_msg=error) from None

    def files_changed_at(self) -> list[int]:
        names = (self._core.get_config_variable(name) for name in ("config_file", "credentials_file"))
        return [os.stat(path).st_mtime_ns for path in map(os.path.expanduser, names) if os.path.isfile(path)]

    def _fresh_core(self) -> Any:
        return botocore.session.Session(profile=self._settings.profile or None)

    def _read_profile(self) -> dict[str, Any]:
        try:
            return dict(self._core.get_scoped_config())
        except exceptions.ProfileNotFound:
            origin = "profile under [bedrock]" if self._settings.profile else "AWS_PROFILE"
            known = ", ".join(self._core.available_profiles) or "none"
            raise UsageError(
                f"The AWS profile {self.profile!r} does not exist (profiles: {known}). "
                f"Correct or remove {origin}, or use --provider extractive."
            ) from None
        except exceptions.ConfigParseError as error:
            raise UsageError(
                f"{error}. Mend it (it must be UTF-8 with no byte-order mark), or use --provider extractive."
            ) from None

    def _find_region(self) -> tuple[str, str]:
        # boto3 and Strands put AWS_REGION last. The AWS CLI and the other SDKs put it first.
        candidates = (
            (self._settings.region, "region under [bedrock]"),
            (os.environ.get("AWS_REGION"), "AWS_REGION"),
            (os.environ.get("AWS_DEFAULT_REGION"), "AWS_DEFAULT_REGION"),
            (self._config.get("region"), f"the profile {self.profile or 'default'}"),
        )
        found = ((region.strip().lower(), origin) for region, origin in candidates if region)
        return next(found, (DEFAULT_REGION, "the default"))

    def _refuse_mfa_prompt(self) -> None:
        """botocore would ask for the code on the terminal, from a thread, under the dashboard."""
        keys_win = os.environ.get("AWS_ACCESS_KEY_ID") and not self._settings.profile
        if keys_win or os.environ.get(API_KEY_VARIABLE):
            return
        profiles = dict(self._core.full_config["profiles"])
        config = self._config
        while "role_arn" in config:
            if "mfa_serial" in config:
                raise UsageError(
                    f"The AWS profile {self.profile or 'default'} asks for an MFA code. Give it first, with "
                    f'eval "$(aws configure export-credentials --format env{profile_flag(self.profile)})", '
                    "and leave profile under [bedrock] unset."
                )
            config = profiles.pop(config.get("source_profile"), {})


class DeferredCredentials:
    """Credentials for a client that outlives them. To botocore, both a provider and what it provides.

    A boto3 client resolves its credentials once, when it is built: keys renewed in the AWS files, or a
    first login, would need a restart. These resolve on the thread that signs a request, and again
    after a failure or a change to the files.
    """

    method = "deferred"

    def __init__(self, account: AwsAccount) -> None:
        self._account = account
        self._lock = threading.Lock()
        self._resolved: Any = None
        self._files_changed_at: list[int] = []

    def load_credentials(self) -> "DeferredCredentials":
        return self

    def get_deferred_property(self, name: str) -> Callable[[], None]:
        """botocore asks for the account's id here, which no Bedrock endpoint uses."""
        return lambda: None

    def get_frozen_credentials(self) -> Any:
        with self._lock:
            resolved, self._resolved = self._resolved, None
            changed_at = self._account.files_changed_at()
            if resolved is None or changed_at != self._files_changed_at:
                resolved = self._account.resolve_credentials()
            if resolved is None:
                raise exceptions.NoCredentialsError
            frozen = resolved.get_frozen_credentials()
            self._resolved, self._files_changed_at, self.method = resolved, changed_at, resolved.method
        for value in filter(None, (frozen.access_key, frozen.secret_key, frozen.token)):
            secrets.remember(value)
        return frozen
