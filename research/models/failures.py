"""Reads a failed model call: whether to try again, and what to tell the user."""

import os
import re
from collections.abc import Iterator

from botocore.exceptions import ClientError
from strands.models import Model
from strands.types.exceptions import EventLoopException

from research.config import paths
from research.models import identity
from research.models.aws import profile_flag
from research.models.remedies import REMEDIES, Remedy
from research.run import secrets
from research.run.text import one_line

_QUOTED_CHARACTERS = 400
_KEYS = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY", "ollama": "OLLAMA_API_KEY"}
_ADDRESSES = {
    "bedrock": "the region or AWS_ENDPOINT_URL",
    "anthropic": "ANTHROPIC_BASE_URL",
    "openai": "OPENAI_BASE_URL (most servers want /v1 at its end)",
    "ollama": "OLLAMA_HOST",
}


class StreamCutError(Exception):
    """The stream ended before the reply did. Strands would take it for a finished reply."""


def is_transient(error: BaseException) -> bool:
    remedy = _remedy(error)
    return remedy is not None and remedy.transient


def brief(error: BaseException) -> str:
    remedy = _remedy(error)
    return remedy.cause if remedy else type(_unwrapped(error)).__name__


def explain(error: BaseException, agent: str, model: Model) -> str:
    """One message that names the agent, the model, where it runs, the cause and the next step."""
    return f"{one_line(agent)} failed on {whereabouts(model)}: {advise(error, model)}"


def whereabouts(model: Model) -> str:
    region, endpoint = identity.region(model), identity.endpoint(model)
    place = f" in {region}" if region else ""
    if endpoint and not (region and f"{region}.amazonaws.com" in endpoint):
        place += f" at {endpoint}"
    return _safe(identity.model_id(model) + place)


def advise(error: BaseException, model: Model) -> str:
    """The cause, the next step, and the error's own words."""
    quoted = _quoted(_unwrapped(error))
    remedy = _remedy(error)
    if remedy is None:
        return f"{quoted.rstrip('.')}. Retry; if it persists, see the log at {paths.log_file()}."
    provider = identity.provider_of(model) or ""
    step = remedy.steps.get(provider, remedy.step).format(
        model=_safe(identity.model_id(model)),
        key=_KEYS.get(provider, "the API key"),
        address=_ADDRESSES.get(provider, "the server's address"),
        profile=profile_flag(getattr(model, "profile", None) or os.environ.get("AWS_PROFILE")),
    )
    return f"{remedy.cause}. {step} ({quoted})"


def _remedy(error: BaseException) -> Remedy | None:
    chain = _chain(error)
    signs = {sign for link in chain for sign in _signs(link)}
    text = "\n".join(map(str, chain))
    fitting = (remedy for remedy in REMEDIES if not signs.isdisjoint(remedy.signs.split()))
    return next((remedy for remedy in fitting if re.search(remedy.words, text, re.I)), None)


def _unwrapped(error: BaseException) -> BaseException:
    while isinstance(error, EventLoopException | BaseExceptionGroup):
        error = error.original_exception if isinstance(error, EventLoopException) else error.exceptions[0]
    return error


def _chain(error: BaseException) -> list[BaseException]:
    """The error and those behind it. Only the last of these tells a refused connection from a cut one."""
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and (link := _unwrapped(link)) not in chain:
        chain.append(link)
        link = link.__cause__ or link.__context__
    return chain


def _signs(error: BaseException) -> Iterator[str]:
    """Classes are known by name, so that none of the extras is imported to ask."""
    yield from (kind.__name__ for kind in type(error).__mro__)
    status = getattr(error, "status_code", None)
    if isinstance(error, ClientError):
        # Within a stream, Bedrock starts its codes in lower case.
        code = _code(error)
        yield code[:1].upper() + code[1:]
        yield error.operation_name
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    # After the headers, Anthropic's client gives an error the status 200, Ollama's -1 and OpenAI's none.
    if status in (200, -1) or type(error).__name__ == "APIError":
        yield "ErrorInStream"
    elif isinstance(status, int):
        yield "5xx" if status >= 500 else ""
        yield str(status)


def _code(error: ClientError) -> str:
    return str(error.response.get("Error", {}).get("Code") or "")


def _quoted(error: BaseException) -> str:
    name, text = type(error).__name__, str(error)
    service_error = next((link for link in _chain(error) if isinstance(link, ClientError)), None)
    if service_error:
        name, text = _code(service_error), service_error.response.get("Error", {}).get("Message") or ""
    return _safe(f"{name}: {text}" if text else name)


def _safe(text: str) -> str:
    """Redacted before it is shortened, or half a secret would be left."""
    return one_line(secrets.redact(text), _QUOTED_CHARACTERS)
