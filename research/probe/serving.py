"""Follows the requests to a server to their responses."""

import sys
from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from types import FrameType
from typing import Any
from weakref import WeakValueDictionary

from .disguise import disguised, has_purpose
from .units import Unit, raised
from .wrapping import AfterImport, wrap


class Request(Unit):
    """It is known by its ASGI scope, its WSGI environ or the object that its server has for it.

    An application is wrapped where its server calls it, and also where its framework is entered, so that
    knowing either of them is enough.
    """

    def __init__(self, key: Any) -> None:
        super().__init__()
        self._key = key
        """Held, so that its id is given to nothing else."""
        self.is_socket = isinstance(key, dict) and key.get("type") == "websocket"
        self.status = 0
        self.is_answered = False
        """Its client may have all of the response, and may stop the server at once."""
        self.is_over = False

    @property
    def is_followed(self) -> bool:
        """If not, it was only found among an agent's callers, and its response may never be seen."""
        return self.is_open or self.is_over or bool(self.status)

    @property
    def name(self) -> str:
        """Without its query, which may hold a token."""
        if isinstance(key := self._key, dict):
            parts = key.get("method", key.get("REQUEST_METHOD")), key.get("path", key.get("PATH_INFO"))
        else:
            parts = getattr(key, "method", getattr(key, "command", None)), getattr(key, "path", None)
        return " ".join(["The request", *(str(part).partition("?")[0] for part in parts if part)])

    def respond(self, status: Any, is_whole: bool) -> None:
        """Called before the client hears of it."""
        with suppress(Exception):
            if int(status) >= 200:
                self.status = int(status)
                if self.status >= 500:
                    self.fail(f"{self.name} returned {self.status}.")
                if is_whole:
                    self.answer()

    def fail_with(self, error: BaseException) -> None:
        with suppress(Exception):
            self.fail(raised(self.name, error))

    def answer(self) -> None:
        self.is_answered = True
        self.changed()

    def end(self) -> None:
        if self.is_open:
            if not (self.status or self.failures or self.is_socket):
                self.fail(f"{self.name} ended without a response.")
            self.forget()
            self.changed()

    def forget(self) -> None:
        self.is_open = False
        self.is_answered = self.is_over = True
        self._key = None

    @contextmanager
    def serving(self) -> Iterator[None]:
        """What runs in this block is part of the request, which ends if the block raises."""
        self.is_open = True
        token = _SERVED.set((self, *served_requests()))
        try:
            yield
        except BaseException as error:
            self.fail_with(error)
            self.end()
            raise
        finally:
            with suppress(ValueError):  # The garbage collector closes a coroutine in some other context.
                _SERVED.reset(token)


_SERVED: ContextVar[tuple[Request, ...]] = ContextVar("research_tui_requests", default=())
_BY_KEY: "WeakValueDictionary[int, Request]" = WeakValueDictionary()


def served_requests() -> list[Request]:
    """Those in whose context this code runs, innermost first."""
    return [request for request in _SERVED.get() if request.is_open]


def key_of_request(frame: FrameType) -> Any:
    """What the request that this function call serves is known by, or None."""
    code = frame.f_code
    arguments = code.co_varnames[: code.co_argcount]
    if arguments[-3:] == ("scope", "receive", "send"):
        return scope if _is_asgi_request(scope := frame.f_locals.get("scope")) else None
    if arguments[-2:] == ("environ", "start_response"):
        return environ if isinstance(environ := frame.f_locals.get("environ"), dict) else None
    match frame.f_globals.get("__name__"), code.co_name:
        case "http.server", "handle_one_request":
            return frame.f_locals.get("self")
        case "aiohttp.web_protocol", "_handle_request":
            return _unless_socket(frame.f_locals.get("request"))
        case "tornado.web", "_execute":
            return _unless_socket(getattr(frame.f_locals.get("self"), "request", None))
    return None


def _unless_socket(request: Any) -> Any:
    """Under aiohttp and Tornado, the function that handles a WebSocket or one of its messages is a job."""
    upgrade = getattr(request, "headers", {}).get("Upgrade", "")
    return None if upgrade.lower() == "websocket" else request


def request_known_by(key: Any) -> Request:
    request = _BY_KEY.get(id(key))
    if request is None or request.is_over:
        request = _BY_KEY[id(key)] = Request(key)
    return request


def _is_asgi_request(scope: Any) -> bool:
    """ASGI also has a call that lasts for the server's life."""
    return isinstance(scope, dict) and scope.get("type") in ("http", "websocket")


def _serve_asgi(app: Any, scope: Any, receive: Any, send: Any) -> Any:
    if not _is_asgi_request(scope) or (request := request_known_by(scope)).is_open:
        return app(scope, receive, send)

    async def sending(message: Any) -> Any:
        with suppress(Exception):
            if message["type"] == "http.response.start":
                request.respond(message["status"], is_whole=False)
            elif message["type"] == "http.response.body" and not message.get("more_body"):
                request.answer()
        return await send(message)

    async def served() -> Any:
        with request.serving():
            result = await app(scope, receive, sending)
        request.end()
        return result

    return served()


def _serve_wsgi(app: Any, environ: Any, start_response: Any) -> Any:
    if (request := request_known_by(environ)).is_open:
        return app(environ, start_response)

    def starting(status: Any, headers: Any, *more: Any, **named: Any) -> Any:
        with suppress(Exception):
            has_length = isinstance(headers, list) and any(n.lower() == "content-length" for n, _ in headers)
            request.respond(status[:3], is_whole=has_length)
        return start_response(status, headers, *more, **named)

    with request.serving():
        body = app(environ, starting)
    # A server looks at the length or the class of some bodies. Those do not run the application's code.
    is_file = type(body) is environ.get("wsgi.file_wrapper")
    if request.is_answered or is_file or isinstance(body, Sized) or not hasattr(body, "__iter__"):
        request.end()
        return body
    return _StreamedBody(body, request)


class _StreamedBody:
    """The application goes on as the server reads it, and may yet call an agent or raise."""

    def __init__(self, body: Any, request: Request) -> None:
        self._body, self._request = body, request
        self._chunks: Iterator[Any] | None = None

    def __iter__(self) -> "_StreamedBody":
        return self

    def __next__(self) -> Any:
        if not self._request.is_over:
            with self._request.serving(), suppress(StopIteration):
                self._chunks = iter(self._body) if self._chunks is None else self._chunks
                return next(self._chunks)
            self._request.end()
        raise StopIteration

    def close(self) -> None:
        self._request.end()
        if hasattr(self._body, "close"):
            self._body.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._body, name)

    def __del__(self) -> None:
        """A test's client may drop it unread. Nobody is told, as this may run in the middle of any code."""
        self._request.forget()


def _as_asgi_app(original: Any) -> Any:
    def __call__(self: Any, scope: Any, receive: Any, send: Any, *more: Any, **named: Any) -> Any:
        return _serve_asgi(lambda *three: original(self, *three, *more, **named), scope, receive, send)

    return __call__


def _as_wsgi_app(original: Any) -> Any:
    def __call__(self: Any, environ: Any, start_response: Any) -> Any:
        return _serve_wsgi(partial(original, self), environ, start_response)

    return __call__


def _given_an_asgi_app(original: Any) -> Any:
    return lambda self, app: original(self, partial(_serve_asgi, app))


def _given_a_wsgi_app(original: Any) -> Any:
    return lambda self, application: original(self, partial(_serve_wsgi, application))


def _keeping_a_wsgi_app(holder_of: Callable[[Any], Any], name: str, original: Any) -> Any:
    def serve(self: Any, *args: Any, **kwargs: Any) -> Any:
        with suppress(Exception):
            if not has_purpose(app := getattr(holder := holder_of(self), name), _serve_wsgi):
                setattr(holder, name, disguised(app, partial(_serve_wsgi, app), _serve_wsgi))
        return original(self, *args, **kwargs)

    return serve


def _handling(original: Any) -> Any:
    def handle_one_request(self: Any) -> Any:
        with (request := request_known_by(self)).serving():
            result = original(self)
        request.end()
        return result

    return handle_one_request


def _responding(original: Any) -> Any:
    def send_response_only(self: Any, code: Any, *args: Any, **kwargs: Any) -> Any:
        request_known_by(self).respond(code, is_whole=True)
        return original(self, code, *args, **kwargs)

    return send_response_only


async def _serve(key: Any, work: Callable[[], Any]) -> Any:
    if _unless_socket(key) is None:
        return await work()
    with (request := request_known_by(key)).serving():
        result = await work()
    request.end()
    return result


def _handling_in_aiohttp(original: Any) -> Any:
    def _handle_request(self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        return _serve(request, partial(original, self, request, *args, **kwargs))

    return _handle_request


def _responding_in_aiohttp(original: Any) -> Any:
    def finish_response(self: Any, request: Any, resp: Any, *args: Any, **kwargs: Any) -> Any:
        # aiohttp answers with 500 if a handler returns something that is no response.
        request_known_by(request).respond(getattr(resp, "status", 500), is_whole=True)
        return original(self, request, resp, *args, **kwargs)

    return finish_response


def _failing_in_aiohttp(original: Any) -> Any:
    def handle_error(self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        if error := sys.exc_info()[1]:
            request_known_by(request).fail_with(error)
        return original(self, request, *args, **kwargs)

    return handle_error


def _handling_in_tornado(original: Any) -> Any:
    def _execute(self: Any, *args: Any, **kwargs: Any) -> Any:
        return _serve(self.request, partial(original, self, *args, **kwargs))

    return _execute


def _responding_in_tornado(original: Any) -> Any:
    def flush(self: Any, include_footers: bool = False) -> Any:
        request_known_by(self.request).respond(self.get_status(), is_whole=include_footers)
        return original(self, include_footers)

    return flush


def _failing_in_tornado(original: Any) -> Any:
    def _handle_request_exception(self: Any, e: BaseException) -> Any:
        # These two are ways to choose a response, unless it is too late for an HTTPError's status.
        web = sys.modules["tornado.web"]
        is_in_time = not getattr(self, "_headers_written", False)
        if not (isinstance(e, web.Finish) or (isinstance(e, web.HTTPError) and is_in_time)):
            request_known_by(self.request).fail_with(e)
        return original(self, e)

    return _handle_request_exception


_IN_GUNICORN = partial(_keeping_a_wsgi_app, lambda worker: worker, "wsgi")
_IN_WAITRESS = partial(_keeping_a_wsgi_app, lambda task: task.channel.server, "application")
_WRAPPED: dict[str, list[tuple[str, str, Callable[[Any], Any]]]] = {
    "http.server": [
        ("BaseHTTPRequestHandler", "handle_one_request", _handling),
        ("BaseHTTPRequestHandler", "send_response_only", _responding),
    ],
    "wsgiref.handlers": [("BaseHandler", "run", _given_a_wsgi_app)],
    "gunicorn.workers.sync": [("SyncWorker", "handle_request", _IN_GUNICORN)],
    "gunicorn.workers.gthread": [("ThreadWorker", "handle_request", _IN_GUNICORN)],
    "waitress.task": [("WSGITask", "execute", _IN_WAITRESS)],
    "uvicorn.protocols.http.h11_impl": [("RequestResponseCycle", "run_asgi", _given_an_asgi_app)],
    "uvicorn.protocols.http.httptools_impl": [("RequestResponseCycle", "run_asgi", _given_an_asgi_app)],
    "hypercorn.app_wrappers": [("ASGIWrapper", "__call__", _as_asgi_app)],
    "starlette.applications": [("Starlette", "__call__", _as_asgi_app)],
    "flask.app": [("Flask", "__call__", _as_wsgi_app)],
    "django.core.handlers.asgi": [("ASGIHandler", "__call__", _as_asgi_app)],
    "django.core.handlers.wsgi": [("WSGIHandler", "__call__", _as_wsgi_app)],
    "aiohttp.web_protocol": [
        ("RequestHandler", "_handle_request", _handling_in_aiohttp),
        ("RequestHandler", "finish_response", _responding_in_aiohttp),
        ("RequestHandler", "handle_error", _failing_in_aiohttp),
    ],
    "tornado.web": [
        ("RequestHandler", "_execute", _handling_in_tornado),
        ("RequestHandler", "flush", _responding_in_tornado),
        ("RequestHandler", "_handle_request_exception", _failing_in_tornado),
    ],
    # A request that imports Strands is past all of those by then, but its response is an application too.
    "starlette.responses": [(name, "__call__", _as_asgi_app) for name in ("Response", "StreamingResponse")],
    "werkzeug.wrappers.response": [("Response", "__call__", _as_wsgi_app)],
}


def follow_requests(after_import: AfterImport) -> None:
    def patch(name: str, module: Any) -> None:
        for kind, method, wrapping in _WRAPPED[name]:
            if hasattr(module, kind):  # Another version may lack it. Its requests then count as unseen.
                wrap(getattr(module, kind), method, wrapping)

    for name in _WRAPPED:
        after_import(name, partial(patch, name))
