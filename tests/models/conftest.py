from contextlib import ExitStack

import pytest

from tests.support.providers import SERVERS


@pytest.fixture
def serve(monkeypatch):
    """Starts a provider's stand-in, and points the provider's usual variables at it."""
    with ExitStack() as servers:

        def start(provider, script):
            server = servers.enter_context(SERVERS[provider](script))
            for name, value in server.environment().items():
                monkeypatch.setenv(name, value)
            return server

        yield start
