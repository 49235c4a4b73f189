"""Addresses that users configure, which may carry credentials."""

import ipaddress
from urllib.parse import urlsplit

from research.config.settings import is_web_url
from research.run import secrets


def shown(url: str) -> str:
    """The address without the parts that hold credentials."""
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2]
    return secrets.redact(f"{parts.scheme}://{host}{parts.path}{'?…' if parts.query else ''}")


def is_well_formed(url: str) -> bool:
    """Whether it is a web address with a host, and with a number for its port."""
    try:
        return is_web_url(url) and bool(urlsplit(url).hostname) and urlsplit(url).port != 0
    except ValueError:
        return False


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def proxy_exemption(url: str) -> dict[str, None]:
    """httpx2 `mounts` that keep a loopback address on this machine, whatever HTTP_PROXY says."""
    return {f"all://{urlsplit(url).netloc.rpartition('@')[2]}": None} if is_loopback(url) else {}
