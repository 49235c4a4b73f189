"""Describes an exception and its causes, knowing classes by name so that no library is imported to ask."""

import traceback
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import facts

_CALLING_PACKAGES = ("strands", "asyncio", "concurrent", "opentelemetry", __name__.partition(".")[0])


def describe_error(error: BaseException) -> "list[facts.Error]":
    return [_described(link) for link in causes(error)]


def traceback_of(error: BaseException) -> str:
    """Without the frames of Strands and its threads that lead up to the program's own."""
    first = error.__traceback__
    while first and str(first.tb_frame.f_globals.get("__name__")).partition(".")[0] in _CALLING_PACKAGES:
        first = first.tb_next
    return "".join(traceback.format_exception(type(error), error, first))


def causes(error: BaseException) -> list[BaseException]:
    """The real error first, then those behind it. Only the last tells a refused connection from a cut one."""
    chain: list[BaseException] = []
    waiting: list[Any] = [error]
    while waiting:
        link = waiting.pop(0)
        if "EventLoopException" in _classes(link) and hasattr(link, "original_exception"):
            waiting.insert(0, link.original_exception)
        elif "BaseExceptionGroup" in _classes(link):
            waiting[:0] = (each for each in link.exceptions if each not in chain)
        elif link is not None and link not in chain:
            chain.append(link)
            waiting.insert(0, link.__cause__ or link.__context__)
    return chain


def _classes(error: object) -> list[str]:
    return [kind.__name__ for kind in type(error).__mro__]


def _described(error: Any) -> "facts.Error":
    described: facts.Error = {"type": type(error).__name__, "text": "", "classes": _classes(error)}
    # The first block reads an HTTP client's error and the second botocore's. Most errors are neither, and
    # one of the program's own may raise when it is read.
    with suppress(Exception):
        described["text"] = str(error)
        described["status"] = int(error.status_code)
    with suppress(Exception):
        details = error.response.get("Error", {})
        described["operation"] = str(error.operation_name)
        described["code"], described["message"] = (
            str(details.get("Code") or ""),
            str(details.get("Message") or ""),
        )
        described["status"] = int(error.response["ResponseMetadata"]["HTTPStatusCode"])
    return described
