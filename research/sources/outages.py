"""Says why a source could not be used, and what to do about it."""

import socket
import ssl
from collections.abc import Iterator

import httpx2

from research.config import limits
from research.probe.plain import NESTING
from research.run import secrets
from research.run.text import one_line

# A character may take six bytes as JSON, and a result may come twice: as text and as structured content.
MESSAGE_BYTES = limits.TOOL_RESULT_CHARACTERS * 12
TOO_LARGE = f"The result is over the limit of {limits.TOOL_RESULT_CHARACTERS:,} characters. Ask for less."


class SourceError(Exception):
    """The message is whole sentences: what went wrong, then the next step."""


def refusal(response: httpx2.Response) -> SourceError:
    status = response.status_code
    if status in (401, 403):
        step = "Check its credentials; signing in through a browser is not supported."
    elif status == 407:
        step = "Check the credentials in HTTPS_PROXY."
    elif status == 429:
        step = "It is limiting requests; wait a minute and ask again."
    elif status >= 500:
        step = "Try again later."
    else:
        step = "Check the address."
    return SourceError(
        f"It answered HTTP {status} {httpx2.codes.get_reason_phrase(status)}".strip() + f". {step}"
    )


def explain(error: BaseException) -> str:
    """Whole sentences, with no credentials. The real cause lies deep in groups and chains of exceptions."""
    return one_line(secrets.redact(_sentences(list(_causes(error)))), 600)


def _sentences(causes: list[BaseException]) -> str:
    for cause in causes:
        match cause:
            case SourceError():
                return str(cause)
            case httpx2.HTTPStatusError():
                return str(refusal(cause.response))
            case ssl.SSLCertVerificationError():
                return "Its certificate is not trusted. Behind a proxy, set SSL_CERT_FILE to your CA bundle."
            case socket.gaierror():
                return "Its host name was not found. Check the address and your network."
            case ConnectionRefusedError():
                return "It refused the connection. Check the address, and that the server is running."
    first = causes[0]
    reason = (str(first) or type(first).__name__).rstrip(".")
    if isinstance(first, httpx2.TransportError):
        return f"The connection failed: {reason}. Check the address, your network and any proxy."
    return f"It failed: {reason}. Check its address or command; the log has more."


def _causes(error: BaseException | None, depth: int = 0) -> Iterator[BaseException]:
    if error is None or depth > NESTING:
        return
    if isinstance(error, BaseExceptionGroup):
        for member in error.exceptions:
            yield from _causes(member, depth + 1)
    else:
        yield error
        yield from _causes(error.__cause__ or error.__context__, depth + 1)
