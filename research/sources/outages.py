"""Says why a server or a feed could not be used, and what to do about it.

Here and in `feeds/`, libraries are imported where they are used, since an offline run needs none of them.
"""

import socket
import ssl
from typing import TYPE_CHECKING

from research.config import limits
from research.config.errors import UsageError
from research.probe.exceptions import causes
from research.text import secrets
from research.text.display import one_line

if TYPE_CHECKING:
    import httpx2

# A character may take six bytes as JSON, and a result may come twice: as text and as structured content.
MESSAGE_BYTES = limits.TOOL_RESULT_CHARACTERS * 12
TOO_LARGE = f"The result is over the limit of {limits.TOOL_RESULT_CHARACTERS:,} characters. Ask for less."
# The code of the JSON-RPC error that our transports put in place of such a reply. The protocol reserves
# -32768 to -32000.
TOO_LARGE_CODE = -31413
_STEPS = {
    **dict.fromkeys((401, 403), "Check its credentials; signing in through a browser is not supported."),
    407: "Check the credentials in HTTPS_PROXY.",
    429: "It is limiting requests; wait a minute and ask again.",
}


class SourceError(Exception):
    """The message is whole sentences: what went wrong, then the next step."""


def refusal(response: "httpx2.Response") -> SourceError:
    import httpx2

    status = response.status_code
    step = _STEPS.get(status, "Try again later." if status >= 500 else "Check the address.")
    answer = f"{status} {httpx2.codes.get_reason_phrase(status)}".strip()
    return SourceError(f"It answered HTTP {answer}. {step}")


def explain(error: BaseException) -> str:
    """Describes the error in whole sentences, with no credentials. Its cause may be nested deep inside it."""
    return one_line(secrets.redact(_sentences(causes(error))), 600)


def _sentences(chain: list[BaseException]) -> str:
    import httpx2

    for cause in chain:
        match cause:
            case SourceError() | UsageError():
                return str(cause)
            case httpx2.HTTPStatusError():
                return str(refusal(cause.response))
            case ssl.SSLCertVerificationError():
                return "Its certificate is not trusted. Behind a proxy, set SSL_CERT_FILE to your CA bundle."
            case socket.gaierror():
                return "Its host name was not found. Check the address and your network."
            case ConnectionRefusedError():
                return "It refused the connection. Check the address, and that the server is running."
    first = chain[0]
    reason = (str(first) or type(first).__name__).rstrip(".")
    if isinstance(first, httpx2.TransportError):
        return f"The connection failed: {reason}. Check the address, your network and any proxy."
    return f"It failed: {reason}. Check its address or command; the log has more."
