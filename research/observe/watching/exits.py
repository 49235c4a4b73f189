"""What the exit code of a watched program means."""

import signal
from contextlib import suppress

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def is_stop(code: int) -> bool:
    """Whether it was asked to stop. A shell or a launcher reports a signal as 128 and its number."""
    return -code in _STOPS or code - 128 in _STOPS


def how_it_ended(code: int) -> str:
    if code >= 0:
        return f"exited with code {code}"
    with suppress(ValueError):
        return f"was ended by {signal.Signals(-code).name}"
    return f"was ended by signal {-code}"
