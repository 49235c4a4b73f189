"""Notices the credentials that botocore signs with, so that the listener can redact them.

Those from a profile, SSO or an assumed role are in no environment variable. Asking botocore for them could
start a lookup or a refresh, so they are only read as botocore itself stores them.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .wrapping import AfterImport, wrap

_NAMES = {
    "access_key": "AWS_ACCESS_KEY_ID",
    "secret_key": "AWS_SECRET_ACCESS_KEY",
    "token": "AWS_SESSION_TOKEN",
}
SEEN: list[dict[str, str]] = []
"""Each set of credentials, as the variables that would hold it. The list only grows."""
ON_NEW: list[Callable[[], object]] = []
_known: set[tuple[str, ...]] = set()


def follow_credentials(after_import: AfterImport) -> None:
    """Call it before the program has any. Calling it again does nothing."""

    def in_credentials(module: Any) -> None:
        wrap(module.Credentials, "__init__", _noting)
        # Those that can be refreshed make one of these each time that they are.
        wrap(module.ReadOnlyCredentials, "__new__", _noting)

    after_import("botocore.credentials", in_credentials)
    after_import("botocore.tokens", lambda module: wrap(module.FrozenAuthToken, "__new__", _noting))


def _noting(original: Any) -> Any:
    def make(self_or_class: Any, /, *args: Any, **kwargs: Any) -> Any:
        made = original(self_or_class, *args, **kwargs)
        _note(self_or_class if made is None else made)
        return made

    return make


def _note(credentials: Any) -> None:
    with suppress(Exception):
        # Not by `getattr`: in a subclass these may be properties that refresh.
        fields = credentials._asdict() if hasattr(type(credentials), "_asdict") else vars(credentials)
        found = {name: value for field, name in _NAMES.items() if isinstance(value := fields.get(field), str)}
        if found and (key := tuple(found.values())) not in _known:
            SEEN.append(found)
            _known.add(key)
            for tell in ON_NEW:
                tell()
