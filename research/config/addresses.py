"""Addresses that users configure, which may carry credentials, and the proxy that each needs."""

import ipaddress
from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

from research.config.errors import UsageError
from research.config.settings import is_web_url
from research.text import secrets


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
    host = (urlsplit(url).hostname or "").rstrip(".")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def proxy_for(url: str) -> str | None:
    """The proxy that the environment names for this address, in a form that httpx and httpx2 take.

    Left to themselves, they set up every proxy that is named, and so fail on one that the address does not
    need. Give the result to a transport, and the transport to the client. Raises UsageError if the address
    needs a proxy that cannot be used, since going round it could send a request where it must not go.
    """
    from urllib.request import getproxies

    named = getproxies()
    address = urlsplit(url)
    kind = next((kind for kind in (address.scheme, "all") if named.get(kind, "").strip()), None)
    exempt = named.get("no", "").lower().replace(",", " ").split()
    if not kind or is_loopback(url) or any(_covers(entry, address) for entry in exempt):
        return None
    scheme, _, rest = named[kind].strip().rpartition("://")
    # GNOME's settings write `socks://`.
    scheme = {"": "http", "socks": "socks5"}.get(scheme.lower(), scheme.lower())
    secrets.remember_inside(f"http://{rest}")
    is_address = is_well_formed(f"http://{rest}") and " " not in rest.rpartition("@")[2]
    if scheme not in ("http", "https", "socks5", "socks5h") or not is_address:
        raise UsageError(
            f"{kind.upper()}_PROXY is not the address of an HTTP or SOCKS5 proxy. "
            f"Correct it, or add {address.hostname} to NO_PROXY."
        )
    return f"{scheme}://{rest}"


def _covers(entry: str, address: SplitResult) -> bool:
    """Whether a NO_PROXY entry, such as `.example.com`, `wiki:8080` or `10.0.0.0/8`, holds the address."""
    host = (address.hostname or "").rstrip(".")
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    with suppress(ValueError):
        named = urlsplit(entry if "://" in entry else f"//{entry}")
        domain = (named.hostname or "").strip("*.")
        port = address.port or (443 if address.scheme == "https" else 80)
        return entry == "*" or (f".{host}".endswith(f".{domain}") and named.port in (None, port))
    return False
