"""Follows the tests of pytest and unittest to their results."""

import os
import sys
import threading
from contextlib import suppress
from typing import Any

from .disguise import disguised
from .units import Unit
from .wrapping import AfterImport, wrap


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
