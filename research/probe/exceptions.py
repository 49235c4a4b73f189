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
    chain: dict[int, BaseException] = {}  # By id, since a class may define what makes two errors equal.
    waiting: list[Any] = [error]
    while waiting:
        link = waiting.pop(0)
        if "EventLoopException" in class_names(link) and hasattr(link, "original_exception"):
            waiting.insert(0, link.original_exception)
        elif "BaseExceptionGroup" in class_names(link):
            waiting[:0] = (each for each in link.exceptions if id(each) not in chain)
        elif link is not None and id(link) not in chain:
            chain[id(link)] = link
            waiting.insert(0, link.__cause__ or link.__context__)
    return list(chain.values())


def class_names(error: object) -> list[str]:
    return [kind.__name__ for kind in type(error).__mro__]


def _described(error: Any) -> "facts.Error":
    described: facts.Error = {"type": type(error).__name__, "text": "", "classes": class_names(error)}
    # The first block reads an HTTP client's error and the second botocore's. Most errors are neither, and
    # one of the program's own may raise when it is read.
    with suppress(Exception):
        described["text"] = str(error)
        described["status"] = int(error.status_code)
    with suppress(Exception):
        details = error.response.get("Error", {})
        described["operation"] = str(error.operation_name)
        described["code"] = str(details.get("Code") or "")
        described["message"] = str(details.get("Message") or "")
        described["status"] = int(error.response["ResponseMetadata"]["HTTPStatusCode"])
    return described
