"""Web addresses in text."""

import re
from urllib.parse import unquote


def page_of(url: str) -> str:
    """An address without the parts that do not change which page it is."""
    host, slash, path = re.sub(r"(?i)^https?://", "", url).partition("#")[0].partition("/")
    return (host.lower() + slash + unquote(path)).rstrip("/")
