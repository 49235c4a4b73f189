"""Masks what a search must not carry: personal data, IP addresses and the signatures of presigned URLs."""

import ipaddress
import re
from collections.abc import Callable
from typing import Any

from research.text import personal

# The parameters of S3's, CloudFront's, Google's and Azure's signed addresses, as written or percent-encoded.
_SIGNED = re.compile(
    r"""
    (?P<name>
        (?: x-(?:amz|goog)-(?:signature|credential|security-token)
          | (?:[?&;]|%3F|%26)(?:signature|sig|awsaccesskeyid|policy|key-pair-id) )
        (?:=|%3D)
    )
    (?!\[key\])[^\s&"'<>\x80-\U0010ffff]+
    """,
    re.I | re.X | re.A,
)
# Only the shape is matched here, and `ipaddress` decides. EC2 also spells an address in a host's name.
_ADDRESS = re.compile(
    r"""
      (?<![0-9a-z])(?=[0-9a-f]{4}:)[0-9a-f:]{4,38}(?:\d{1,3}(?:\.\d{1,3}){3}|[0-9a-f:])(?![0-9a-z])
    | (?<!\d)(?<!\d\.)\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)
    | (?:(?<=\bip-)|(?<=\bec2-))\d{1,3}(?:-\d{1,3}){3}(?!\d)
    """,
    re.I | re.X | re.A,
)
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．：", "0123456789.:")
_METADATA = ipaddress.ip_network("fd00:ec2::/64")


def masked(text: str) -> str:
    """Addresses go first, since some of them would pass for a phone number."""
    return personal.masked(_without_addresses(_SIGNED.sub(r"\g<name>[key]", text)))


def masked_values(value: Any, is_public: Callable[[str], bool], mask: Callable[[str], str] = masked) -> Any:
    """Masks each value in a tool's arguments, however they are nested, unless it `is_public`."""
    if isinstance(value, dict):
        return {name: masked_values(each, is_public, mask) for name, each in value.items()}
    if isinstance(value, list):
        return [masked_values(each, is_public, mask) for each in value]
    text = str(value)
    hidden = mask(text)
    return value if hidden == text or is_public(text) else hidden


def _without_addresses(text: str) -> str:
    pieces = []
    done = 0
    for found in _ADDRESS.finditer(text.translate(_FULL_WIDTH)):
        written = found[0] if found[0].endswith("::") else found[0].rstrip(":")
        if _identifies_a_host(written.replace("-", ".")):
            pieces += [text[done : found.start()], "[ip]"]
            done = found.start() + len(written)
    return "".join(pieces) + text[done:]


def _identifies_a_host(written: str) -> bool:
    """False for addresses that are the same for everyone and worth searching for, such as 10.0.0.0/16."""
    try:
        address = ipaddress.ip_address(written)
    except ValueError:
        return False
    if address.version == 6:
        return address not in _METADATA
    return not (address.is_loopback or address.is_link_local or written.endswith(".0.0"))
