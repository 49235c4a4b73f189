"""A run is `completed` only if its test, its request, its job or its script succeeded."""

import signal
import subprocess
import sys
import urllib.request
from contextlib import closing, suppress

import pytest

from research.observe.watching.terminal import ProgramTerminal
from research.observe.watching.watch import WatchedProgram
from research.store.history import summaries
from research.store.recordings import recordings
from tests.support.programs import outline, run_warm, until, warm_research_tui
from tests.support.scripted import started
from tests.support.warm import warm_command


def results(project):
    """For each question, None if its run completed, and else the status with what the run says of it."""
    found = {}
    for run in project.runs():
        last = run.events[-1]
        said = f"{run.status}: {getattr(last, 'reason', None) or last.text}"
        assert run.started.question not in found
        found[run.started.question] = None if run.status == "completed" else said
    return found


TESTS = """
    import pytest, unittest
    from concurrent.futures import ThreadPoolExecutor

    def ask(question):
        echo("clerk")(question)

    @pytest.fixture
    def bad_teardown():
        yield
        raise OSError

    @pytest.fixture
    def bad_setup():
        ask("setup")
        raise OSError

    @pytest.fixture
    def asks_afterwards():
        yield
        ask("afterwards")

    def test_afterwards(asks_afterwards):
        assert False

    def test_passes():
        ask("passes")

    def test_fails():
        ask("fails")
        assert False

    def test_teardown(bad_teardown):
        ask("teardown")

    def test_setup(bad_setup):
        pass

    def test_skipped():
        ask("skipped")
        pytest.skip()

    @pytest.mark.xfail
    def test_expected():
        ask("expected")
        assert False

    @pytest.mark.xfail(strict=True)
    def test_unexpected():
        ask("unexpected")

    def test_elsewhere():
        import _thread
        done = threading.Event()
        _thread.start_new_thread(lambda: (ask("elsewhere"), done.set()), ())
        done.wait()
        time.sleep(0.3)
        assert False

    class Cases(unittest.TestCase):
        def test_case(self):
            ask("case")
            self.fail()

    def test_last():
        ask("last")
"""


@pytest.mark.parametrize("options", [[], ["-p", "xdist", "-n", "2"]], ids=["alone", "xdist"])
def test_a_run_is_as_good_as_its_pytest_test(project, options):
    done = project.record(project.warm_pytest(project.write("test_a.py", TESTS), *options))

    assert done.returncode == 1
    assert results(project) == dict.fromkeys(["passes", "skipped", "expected", "last"]) | {
        "afterwards": "partial: The test test_a.py::test_afterwards failed.",
        "fails": "partial: The test test_a.py::test_fails failed.",
        "teardown": "partial: The test test_a.py::test_teardown failed in its teardown.",
        "setup": "partial: The test test_a.py::test_setup failed in its setup.",
        "unexpected": "partial: The test test_a.py::test_unexpected failed.",
        "elsewhere": "partial: The test test_a.py::test_elsewhere failed.",
        "case": "partial: The test test_a.py::Cases::test_case failed.",
    }


@pytest.mark.parametrize(
    ("ending", "result"),
    [
        ("assert False", "partial: The test test_a.py::test_second failed."),
        ("raise KeyboardInterrupt", "partial: The test test_a.py::test_second was interrupted."),
        ("os.kill(os.getpid(), 9)", "interrupted: The program's process ended in the middle of this run."),
    ],
)
def test_a_test_may_be_the_first_to_import_strands_and_may_end_the_session(project, ending, result):
    project.write("app.py", "")
    source = f"""
        import os

        def test_first():
            import app
            app.echo("clerk")("first")

        def test_second():
            import app
            app.echo("clerk")("second")
            {ending}
    """

    project.record(
        [sys.executable, "-m", "pytest", project.write("test_a.py", source, prelude="")], warm=True
    )

    found = results(project)
    assert (found["first"], found["second"][: len(result)]) == (None, result)


def test_a_run_is_as_good_as_its_unittest_test(project, python):
    source = """
        import unittest

        class Cases(unittest.TestCase):
            def setUp(self):
                import app
                app.echo("clerk")(self.id().rpartition("_")[2])

            def test_a_fails(self):
                self.fail()

            def test_b_passes(self):
                pass

            def test_c_subtest(self):
                for number in range(2):
                    with self.subTest(number):
                        self.assertTrue(number)

            def test_d_cleanup(self):
                self.addCleanup(lambda: 1 / 0)

            @unittest.expectedFailure
            def test_e_expected(self):
                self.fail()

            @unittest.expectedFailure
            def test_f_unexpected(self):
                pass

            def test_g_skipped(self):
                self.skipTest("Not today.")

        unittest.main()
    """
    project.write("app.py", "")

    project.record([python, project.write("cases.py", source, prelude="")], warm=True)

    found = results(project)
    assert [name for name in found if found[name]] == ["fails", "subtest", "cleanup", "unexpected"]
    assert (len(found), found["fails"]) == (7, "partial: The test __main__.Cases.test_a_fails failed.")


def test_every_run_of_a_test_is_marked_however_many_it_makes(project):
    source = """
        import unittest

        class Cases(unittest.TestCase):
            def test_chat(self):
                for _ in range(2):
                    echo("clerk")(input())
                for question in "cd":
                    echo("clerk")(question)
                self.fail()

        unittest.main()
    """
    project.record(project.warm_script(source), typed="a\nb\n")

    assert results(project) == dict.fromkeys("abcd", "partial: The test __main__.Cases.test_chat failed.")


def work(indent):
    """What each server does with a path. It leaves the status in `status`."""
    lines = ["echo('clerk')(path)", "status = {'/busy': 503, '/absent': 404}.get(path, 200)"]
    return f"\n{' ' * indent}".join([*lines, "assert path != '/raises', 'No luck'"])


LISTENING = """
    import socket
    listening = socket.create_server(("127.0.0.1", 0))

    def tell(port):
        print(port, flush=True)
"""
SERVERS = {
    "Starlette": f"""
    import uvicorn
    from starlette.applications import Starlette
    from starlette.responses import Response, StreamingResponse
    from starlette.routing import Route

    def endpoint(request):
        path = request.url.path
        {work(8)}
        return StreamingResponse(1 / 0 for _ in "a") if path == "/breaks" else Response("Yes.", status)

    tell(listening.getsockname()[1])
    uvicorn.Server(uvicorn.Config(Starlette(routes=[Route("/{{name}}", endpoint)]))).run([listening])
    """,
    "ASGI": f"""
    import uvicorn

    async def app(scope, receive, send):
        path = scope["path"]
        {work(8)}
        await send(dict(type="http.response.start", status=status))
        await send(dict(type="http.response.body", body=b"Yes.", more_body=1 / (path != "/breaks") == 0))

    tell(listening.getsockname()[1])
    uvicorn.Server(uvicorn.Config(app, lifespan="off", proxy_headers=False)).run([listening])
    """,
    "WSGI": f"""
    from wsgiref.simple_server import make_server

    def app(environ, start_response):
        path = environ["PATH_INFO"]
        {work(8)}
        start_response(f"{{status}} Whatever", [])
        return (b"a" * (1 // n) for n in (1, 0)) if path == "/breaks" else [b"Yes."]

    tell((server := make_server("127.0.0.1", 0, app)).server_port)
    server.serve_forever()
    """,
    "http.server": f"""
    import http.server

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path
            {work(12)}
            self.send_response(status)
            self.send_header("Content-Length", "4")
            self.end_headers()
            self.wfile.write(b"Yes." * (1 // (path != "/breaks")))

    tell((server := http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)).server_port)
    server.serve_forever()
    """,
    "aiohttp": f"""
    from aiohttp import web

    async def endpoint(request):
        path = request.path
        {work(8)}
        if status == 404:
            raise web.HTTPNotFound
        await echo("closer").invoke_async("And then?")
        if path == "/breaks":
            await web.StreamResponse().prepare(request)
            1 / 0
        return web.Response(status=status)

    app = web.Application()
    app.router.add_get("/{{name}}", endpoint)
    tell(listening.getsockname()[1])
    web.run_app(app, sock=listening, print=None)
    """,
    "Tornado": f"""
    from tornado import httpserver, web

    class Handler(web.RequestHandler):
        async def get(self):
            path = self.request.path
            {work(12)}
            if status == 404:
                raise web.HTTPError(404)
            await echo("closer").invoke_async("And then?")
            if path == "/breaks":
                await self.flush()
                1 / 0
            self.set_status(status)

    async def main():
        listening.setblocking(False)
        httpserver.HTTPServer(web.Application([(".*", Handler)])).add_socket(listening)
        tell(listening.getsockname()[1])
        await asyncio.Event().wait()

    asyncio.run(main())
    """,
}


def serve(program, paths, stop):
    recording = [*warm_research_tui(), "record", "--", *program]
    with subprocess.Popen(recording, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            port = int(process.stdout.readline())
            for path in paths:
                with (
                    suppress(Exception),
                    urllib.request.urlopen(f"http://127.0.0.1:{port}{path}") as response,
                ):
                    response.read()
        finally:
            process.send_signal(stop)


@pytest.mark.parametrize("server", SERVERS)
def test_a_run_is_as_good_as_its_request(project, python, server):
    if server in ("aiohttp", "Tornado") and python != sys.executable:
        pytest.skip(f"That environment has no {server}")
    paths = ["/busy", "/raises", "/breaks", "/absent", "/fine"]

    serve(project.warm_script(LISTENING + SERVERS[server], python), paths, signal.SIGTERM)

    found = results(project)
    assert (found["/absent"], found["/fine"]) == (None, None)
    assert found["/busy"] == "partial: The request GET /busy returned 503."
    assert "The request GET /raises raised AssertionError: No luck" in found["/raises"]
    assert "The request GET /breaks raised ZeroDivisionError" in found["/breaks"]


@pytest.mark.parametrize(("server", "stop"), [("Starlette", signal.SIGINT), ("WSGI", signal.SIGTERM)])
def test_a_server_that_is_stopped_after_its_requests_passes(project, server, stop):
    serve(project.warm_script(LISTENING + SERVERS[server]), ["/one", "/two"], stop)
    assert run_warm("check", "recording").stdout.endswith("2 runs passed.\n")


def test_a_request_may_be_the_first_to_import_strands(project):
    project.write("team.py", "")
    source = SERVERS["Starlette"].replace("echo(", "__import__('team').echo(")
    program = [sys.executable, project.write("app.py", LISTENING + source, prelude="")]

    serve(program, ["/busy"], signal.SIGTERM)
    serve(program, ["/fine"], signal.SIGTERM)

    assert results(project) == {"/busy": "partial: The request GET /busy returned 503.", "/fine": None}


def test_a_request_whose_response_cannot_be_seen_is_not_taken_for_a_success(project):
    source = """
        def app(environ, start_response):
            echo("clerk")("Unseen?")
            start_response("500 Whatever", [])

        app({}, print)
    """
    project.record(project.warm_script(source))
    assert "could not be seen" in results(project)["Unseen?"]


CUT = "interrupted: The program's process ended in the middle of this run."
EXITED = "partial: The program then exited with code {}."
ENDINGS = {
    "pass": None,
    "sys.exit()": None,
    "os._exit(0)": None,
    "with suppress(SystemExit): sys.exit(1)": None,
    "raise SystemExit": None,
    "with suppress(SystemExit): raise SystemExit(1)": None,
    "sys.exit(3)": EXITED.format(3),
    "raise SystemExit(len('ab'))": EXITED.format(2),
    "exit(7)": EXITED.format(7),
    "error = SystemExit(0); error.code = 8; raise error": EXITED.format(8),
    "raise type('Own', (SystemExit,), dict(code=1))": (
        "partial: The program then exited with a code that could not be seen."
    ),
    "sys.exit('Sorry.')": EXITED.format(1),
    "os._exit(4)": EXITED.format(4),
    "threading.Thread(target=time.sleep, args=[0.3]).start(); sys.exit(5)": EXITED.format(5),
    "raise KeyError(1)": "partial: The program then failed with KeyError: 1.",
    "raise KeyboardInterrupt": "cancelled: The program stopped this run before it had finished.",
    "os.kill(os.getpid(), 9)": CUT,
    "os.kill(os.getpid(), 15)": CUT,
}


def test_a_run_is_as_good_as_its_script_even_if_the_command_ignores_that(project, python):
    # Each ending is a script of its own, forked from this one.
    source = f"""
        from contextlib import suppress

        def main(ending):
            echo("clerk")(ending)
            exec(ending)

        for ending in {[*ENDINGS]}:
            if not os.fork():
                main(ending)
                break
            os.wait()
    """

    done = project.record(project.warm_script(source, python), flags=["--check"])

    assert (results(project), done.returncode) == (ENDINGS, 3)


def test_a_script_may_be_inside_sys_exit_and_asyncio_run_when_it_imports_strands(project, python):
    project.write("team.py", "")
    source = """
        import asyncio, sys

        async def main():
            import team
            await team.echo("clerk").invoke_async("Go.")
            return 6

        sys.exit(asyncio.run(main()))
    """

    project.record(["sh", "-c", '"$@"; true', "sh", python, project.write("app.py", source, "")], warm=True)

    assert results(project) == {"Go.": EXITED.format(6)}


INSTALLED = """
    def main():
        echo("second")(str(echo("first")("Go.")))
        return 3

    def serve(function):
        for question in "ab":
            function(question)
"""


def test_an_installed_program_is_its_own_code_but_a_runner_of_other_code_is_not(project, python):
    project.write("site-packages/product.py", INSTALLED)
    project.write("plugin.py", "def ask(question): echo(question)(question)")
    start = "import sys; sys.path.append('site-packages'); import plugin, product\n"

    for ending in ("sys.exit(product.main())", "product.serve(plugin.ask)"):
        project.record(warm_command(project.write("command", start + ending, prelude=""), python))

    assert outline(project.runs()) == [("Go.", "first", "second"), ("a", "a"), ("b", "b")]
    assert results(project) == {"Go.": EXITED.format(3), "a": None, "b": None}


def test_the_earlier_turns_of_a_prompt_loop_stay_completed_but_its_recording_fails(project):
    program = project.warm_script("while True: echo('clerk')(input())")
    with started("record", "--", *program, stdin=subprocess.PIPE) as recording:
        recording.stdin.write(b"one\ntwo\n")
        recording.stdin.flush()
        until(lambda: [run.status for run in summaries()] == ["completed"] * 2)
        recording.send_signal(signal.SIGINT)
        recording.wait()

    assert results(project) == {"one": None, "two": None}
    assert next(recordings()).problems == ["The program was ended by SIGINT."]


def test_the_workers_of_a_pool_are_not_taken_for_scripts_that_were_killed(project):
    source = """
        import multiprocessing

        def work(question):
            echo("clerk")(question)

        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.map(work, "abc")
    """
    assert project.record(project.warm_script(source), flags=["--check"]).stdout.endswith("3 runs passed.\n")


JOBS = """
    import gc, multiprocessing, traceback
    from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
    from contextlib import suppress
    sys.path.append("site-packages")

    def work(question):
        echo("clerk")(question)
        if "fails" in question:
            raise ValueError("No luck")
        if "recovers" in question:
            try:
                1 / 0
            except ZeroDivisionError as error:
                traceback.print_exc()
                kept = error  # This cycle keeps the frame after it has returned.
        if "stops" in question:
            raise asyncio.CancelledError

    def in_thread(question):
        (thread := threading.Thread(target=work, args=[question])).start()
        thread.join()

    def in_threads(question):
        with ThreadPoolExecutor() as pool:
            pool.submit(work, question)

    def in_processes(question):
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            pool.submit(work, question)

    def in_pool(question):
        with multiprocessing.get_context("fork").Pool(1) as pool:
            pool.apply_async(work, [question]).wait()

    def in_task(question):
        async def task():
            work(question)

        async def main():
            with suppress(BaseException):
                await asyncio.create_task(task())

        asyncio.run(main())

    def in_callback(question):
        async def main():
            asyncio.get_running_loop().call_soon(work, question)
            await asyncio.sleep(0)

        asyncio.run(main())
"""
RAISED = "partial: The job {} raised ValueError: No luck."


def test_a_run_is_as_good_as_its_job(project, python):
    places = ["thread", "threads", "processes", "pool", "task", "callback"]
    source = f"""
    threading.excepthook = lambda _: None
    for place in {places}:
        for ending in ("returns", "fails", "recovers"):
            globals()[f"in_{{place}}"](f"{{place}} {{ending}}")
            input()
    in_task("task stops")
    """

    project.runs_of(JOBS + source, python, typed="\n" * 99)

    completed = [f"{place} {ending}" for place in places for ending in ("returns", "recovers")]
    assert results(project) == dict.fromkeys([*completed, "task stops"]) | {
        f"{place} fails": RAISED.format("task" if place == "task" else "work") for place in places
    }


def test_a_job_has_not_failed_if_the_program_retries_it_or_goes_on_from_an_agents_error(project, python):
    source = """
    def flaky(question, attempt):
        echo("clerk")(question)
        if attempt < 2:
            raise ValueError("No luck")

    async def main():
        work("main task fails")

    with ThreadPoolExecutor() as pool:
        for question, attempts in (("retried", 3), ("given up", 2)):
            for attempt in range(attempts):
                pool.submit(flaky, question, attempt).exception()
            input()
        pool.submit(lambda: agent("primary", OSError("Down"))("fallback")).exception()
        echo("spare")("Go on.")
        input()
        with suppress(ValueError):
            asyncio.run(main())
    """

    project.runs_of(JOBS + source, python, typed="\n" * 3)

    completed = dict.fromkeys(["retried", "fallback", "main task fails"])
    assert results(project) == completed | {"given up": RAISED.format("flaky")}


def test_a_failed_job_is_not_made_good_by_another_that_asks_the_same(project):
    source = """
    submitted = threading.Event()

    def greet(question, customer):
        submitted.wait()
        echo("clerk")(question)
        if customer == "ann":
            raise ValueError("No luck")

    with ThreadPoolExecutor(1) as pool:
        for customer in ("ann", "bob"):
            pool.submit(greet, "pool", customer)
        submitted.set()
    input()
    for customer in ("ann", "bob"):
        (thread := threading.Thread(target=greet, args=["threads", customer])).start()
        thread.join()
    """
    project.runs_of(JOBS + source, typed="\n")

    failed = [run.started.question for run in project.runs() if "No luck" in run.events[-1].reason]
    assert failed == ["pool", "threads"]


def test_a_script_may_ask_again_after_an_agents_error_or_a_timeout(project):
    source = """
    clerk = agent("clerk", OSError("Down"), "Fine.", OSError("Down"), "Fine.")
    for question in ("retried", "retried", "given up", "next"):
        with suppress(OSError):
            clerk(question)
    input()

    async def main():
        slow = agent("slow", HANG)
        asking = asyncio.create_task(slow.invoke_async("timed out"))
        while not slow.model.requests:
            await asyncio.sleep(0.01)
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(asking, 0)
        await echo("spare").invoke_async("Go on.")

    asyncio.run(main())
    """
    project.runs_of(JOBS + source, typed="\n")

    assert [(run.started.question, run.status) for run in project.runs()] == [
        ("retried", "completed"),
        ("given up", "failed"),
        ("next", "completed"),
        ("timed out", "completed"),
    ]


def test_a_job_of_any_library_is_completed_only_if_it_was_seen_to_return(project, python):
    library = """
        import logging

        def serve(function, questions):
            for question in questions:
                try:
                    function(question)
                except ValueError:
                    if "aloud" in question:
                        logging.exception("A job failed")

        def start(*arguments):
            (thread := threading.Thread(target=serve, args=arguments)).start()
            thread.join()
    """
    project.write("site-packages/runner.py", library)
    source = """
    import runner
    gc.disable()
    runner.start(work, ["returns", "recovers", "fails aloud", "fails in silence"])
    """

    project.runs_of(JOBS + source, python)

    assert results(project) == {
        "returns": None,
        "recovers": None,
        "fails aloud": RAISED.format("work"),
        "fails in silence": (
            "partial: The job work was not seen to return. Whatever called it may have hidden an error."
        ),
    }


def test_the_variables_of_a_job_are_freed_as_it_ends(project, python):
    source = """
    def writing(name):
        file = open(name, "w")
        file.write("Written.")
        work(name)

    gc.disable()
    for name in ("returns", "fails"):
        (thread := threading.Thread(target=writing, args=[name])).start()
        thread.join()
        print(open(name).read())
    """
    assert project.record(project.warm_script(JOBS + source, python)).stdout == "Written.\n" * 2


def test_a_step_that_could_not_be_observed_keeps_a_run_from_completing(project):
    source = """
        def work():
            invocation = sys.modules["_research_tui_probe.scope"].current_scope().invocation
            invocation.report(dict(fact="unobserved", id=invocation.id, error=[dict(type="E", text="")]))

        lead(work)("Go.")
    """
    done = project.record(project.warm_script(source), flags=["--check"])
    assert (done.returncode, "A step of this run could not be observed." in done.stdout) == (3, True)


@pytest.mark.parametrize(
    ("ending", "result", "problem"),
    [
        ("raise SystemExit(2)", EXITED.format(2), "The program exited with code 2."),
        (
            "time.sleep(99)",
            "cancelled: You quit, which stopped the program.",
            "The program was still running when you quit or restarted it.",
        ),
    ],
)
async def test_the_same_holds_under_watch(project, ending, result, problem):
    program = project.script(f"echo('clerk')('Go.'); open('asked', 'w'); {ending}")
    with closing(WatchedProgram(ProgramTerminal(program))) as watched:
        watched.start(lambda: None)
        until(lambda: watched.exit_code or ("sleep" in ending and (project.folder / "asked").exists()))

    assert (results(project), next(recordings()).problems) == ({"Go.": result}, [problem])


def test_a_test_that_ends_its_process_with_code_0_has_not_passed(project):
    project.write("test_a.py", "def test_it():\n    echo('a')('Hi.')\n    os._exit(0)")

    done = project.record(project.warm_pytest("test_a.py"), flags=["--check"])

    assert (done.returncode, "test_it was interrupted" in done.stdout) == (3, True)
