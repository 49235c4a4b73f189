"""Follows the tests of pytest and unittest, and the requests to a server, to their results."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from types import FrameType
from typing import Any
from weakref import WeakValueDictionary

from .disguise import disguised, has_purpose
from .exceptions import describe_error
from .wrapping import AfterImport, wrap

ON_CHANGE: list[Callable[["Unit"], None]] = []
"""Told when a unit fails, succeeds or ends, from whichever thread that happens on."""


class Unit:
    """One test or one request. A run that is made within it can complete only if the unit succeeds."""

    def __init__(self) -> None:
        self.failures: list[str] = []
        """Each is a whole sentence."""
        self.is_open = False
        """It is under way, and we will hear of its end."""

    def fail(self, sentence: str) -> None:
        if sentence not in self.failures:
            self.failures.append(sentence)
            self.changed()

    def changed(self) -> None:
        for tell in ON_CHANGE:
            with suppress(Exception):
                tell(self)


class Test(Unit):
    """It has failed only if its runner says so, and so not if it is skipped or fails as expected."""

    def __init__(self, subject: Any, name: str, failures_before: int = 0) -> None:
        super().__init__()
        self.subject = subject
        self.name = name
        self.failures_before = failures_before
        """How many failures unittest's result held when this test began."""
        self.is_open = True


_RUNNING_TESTS: dict[int | None, Test] = {}
"""By the thread that runs it."""


def current_test() -> Test | None:
    """A test's client or fixture may call an agent on any thread."""
    return _RUNNING_TESTS.get(threading.get_ident()) or _RUNNING_TESTS.get(threading.main_thread().ident)


def follow_tests(after_import: AfterImport) -> None:
    def in_unittest(module: Any) -> None:
        wrap(module.TestResult, "startTest", _starting_with_unittest)
        wrap(module.TestResult, "stopTest", _stopping_with_unittest)

    after_import("_pytest.runner", _in_pytest)
    after_import("unittest.result", in_unittest)
    # A child that a test forks, such as a live server, never hears how the test ends.
    os.register_at_fork(after_in_child=_RUNNING_TESTS.clear)
    with suppress(Exception):
        _join_the_test_that_imports_strands()


def _join_the_test_that_imports_strands() -> None:
    thread = threading.main_thread().ident
    frame = sys._current_frames().get(thread or 0)
    while frame:
        place = frame.f_globals.get("__name__"), frame.f_code.co_name
        if place == ("_pytest.runner", "runtestprotocol"):
            _begin_with_pytest(frame.f_locals["item"], thread)
            for report in frame.f_locals.get("reports", ()):
                _PYTEST_PLUGIN.pytest_runtest_logreport(report)
        elif place == ("unittest.case", "run"):
            with suppress(AttributeError):  # Under pytest, the result is an object of pytest's.
                _begin_with_unittest(frame.f_locals["result"], frame.f_locals["self"], thread)
        elif place[0] == "multiprocessing.process":  # What lies beyond is the parent's.
            return
        frame = frame.f_back


def _end_test() -> None:
    if test := _RUNNING_TESTS.pop(threading.get_ident(), None):
        test.is_open, test.subject = False, None
        test.changed()


class _PytestPlugin:
    """Only these hooks hear of subtests, and of a result after other plugins have changed it."""

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed and (test := current_test()) and test.name == report.nodeid:
            part = f" in its {report.when}" if report.when in ("setup", "teardown") else ""
            test.fail(f"The test {test.name} failed{part}.")

    def pytest_keyboard_interrupt(self) -> None:
        if test := current_test():
            test.fail(f"The test {test.name} was interrupted.")

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if (test := current_test()) and test.name == nodeid:
            _end_test()


_PYTEST_PLUGIN = _PytestPlugin()


def _begin_with_pytest(item: Any, thread: int | None) -> None:
    if not item.config.pluginmanager.is_registered(_PYTEST_PLUGIN):
        item.config.pluginmanager.register(_PYTEST_PLUGIN, "research-tui")
    _RUNNING_TESTS[thread] = Test(item, item.nodeid)


def _in_pytest(runner: Any) -> None:
    """The wrapped function returns before a test's code runs, so no traceback shows a frame of ours."""
    original = runner._update_current_test_var

    def noting_setup(item: Any, when: str | None) -> Any:
        if when == "setup":
            with suppress(Exception):
                _end_test()  # An attempt that a plugin repeats may have had no end.
                _begin_with_pytest(item, threading.get_ident())
        return original(item, when)

    runner._update_current_test_var = disguised(original, noting_setup)


def _failures_in(result: Any) -> int:
    return len(result.failures) + len(result.errors) + len(result.unexpectedSuccesses)


def _begin_with_unittest(result: Any, case: Any, thread: int | None) -> None:
    """A test that runs other tests is judged as one."""
    if thread not in _RUNNING_TESTS:
        _RUNNING_TESTS[thread] = Test(case, case.id(), _failures_in(result))


def _starting_with_unittest(original: Any) -> Any:
    def startTest(self: Any, test: Any) -> Any:
        with suppress(Exception):
            _begin_with_unittest(self, test, threading.get_ident())
        return original(self, test)

    return startTest


def _stopping_with_unittest(original: Any) -> Any:
    def stopTest(self: Any, test: Any) -> Any:
        if (ours := _RUNNING_TESTS.get(threading.get_ident())) and ours.subject is test:
            with suppress(Exception):
                if isinstance(sys.exc_info()[1], KeyboardInterrupt):
                    ours.fail(f"The test {ours.name} was interrupted.")
                elif _failures_in(self) > ours.failures_before:
                    ours.fail(f"The test {ours.name} failed.")
            _end_test()
        return original(self, test)

    return stopTest


class Request(Unit):
    """A request to an ASGI or WSGI application or to `http.server`, known by its scope, environ or handler.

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
            parts = getattr(key, "command", None), getattr(key, "path", None)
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
            with suppress(Exception):
                self.fail("{} raised {type}: {text}".format(self.name, **describe_error(error)[0]))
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
    if code.co_name == "handle_one_request" and frame.f_globals.get("__name__") == "http.server":
        return frame.f_locals.get("self")
    return None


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
