"""The error that users are meant to read."""


class UsageError(Exception):
    """Bad usage, configuration or input. The message names the cause and the next step."""
