"""A recorded program's runs are those that a person would count."""

import json

from tests.support.programs import outline, run_warm
from tests.support.scripted import route


def test_agents_called_in_turn_are_one_run_with_an_edge_between_each(project, python):
    [run] = project.runs_of(
        """
        def draft(topic):
            return echo("writer")(f"Write: {echo('researcher')(topic)}")

        asyncio.run(echo("editor").invoke_async(str(draft("キュー"))))
        """,
        python,
    )

    state = run.state()
    assert (run.status, run.started.question) == ("completed", "キュー")
    assert route(run) == [("researcher", "writer"), ("writer", "editor")]
    assert [handoff.event.kind for handoff in state.handoffs] == ["edge", "edge"]
    assert state.handoffs[0].event.message.strip() == "Write: researcher read キュー"
    assert state.shape.edges == (("researcher", "writer"), ("writer", "editor"))
    assert state.finished.written.startswith("editor read")
    assert state.usage.tokens == 330
    assert "researcher → writer" in run_warm("export", "last", "--format", "trace").stdout


def test_a_swarm_and_an_agent_inside_a_tool_have_their_handoffs_and_findings(project, python):
    done = project.record(
        project.warm_script(
            """
            @tool
            def look_up() -> str:
                '''Look it up.'''
                return str(agent("librarian", "On shelf four.")("Where?"))

            article = " ".join(f"word{number}" for number in range(80))
            turns = calls("look_up"), hands("editor", "Edit it.", {"tone": "dry"}, said=article), "Sent."
            Swarm([agent("writer", *turns, tools=[look_up]), agent("editor", "What article?")])("Write.")
            """,
            python,
        )
    )

    [run] = project.runs()
    assert route(run) == [("writer", "librarian"), ("librarian", "writer"), ("writer", "editor")]
    assert run.state().handoffs[-1].event.context == {"tone": "dry"}
    assert [finding.kind for finding in run.state().findings] == ["not_forwarded"]
    summary = f"research-tui: stored 1 run with 1 finding. See: research-tui replay {run.started.run_id}"
    assert done.stderr.splitlines()[-1] == summary


def test_each_turn_of_a_prompt_loop_is_a_run_but_a_tool_that_asks_ends_none(project, python):
    runs = project.runs_of(
        """
        helper = echo("helper")
        while (line := input("> ")) != "next":
            echo("checker")(str(helper(line)))
        lead(lambda: input("May I? "))("Ask me.")
        echo("closer")("Then this.")
        sys.stdin.readline()
        for line in sys.stdin:
            helper(line)
        """,
        python,
        typed="one\ntwo\nnext\nyes\n\nthree\nfour\n",
    )

    assert outline(runs) == [
        ("one", "helper", "checker"),
        ("two", "helper", "checker"),
        ("Ask me.", "lead", "closer"),
        ("three", "helper"),
        ("four", "helper"),
    ]


def test_a_loop_over_questions_has_a_run_for_each_unless_it_builds_on_the_last_reply(project):
    runs = project.runs_of(
        """
        for question in ("one", "two"):
            echo("judge")(str(echo("solver")(question)))
        input()
        reviser, text = echo("reviser"), "a first draft that is long enough"
        for _ in range(2):
            text = str(reviser(text))
        """,
        typed="\n",
    )

    assert [run[1:] for run in outline(runs)] == [("solver", "judge")] * 2 + [("reviser", "reviser")]


SERVER = """
    import socket, urllib.request, uvicorn
    from starlette.applications import Starlette
    from starlette.concurrency import run_in_threadpool
    from starlette.responses import PlainTextResponse
    from starlette.routing import Route

    together = threading.Barrier(3)

    def blocking(request):
        first = echo("first")(request.url.query)
        together.wait()
        return PlainTextResponse(str(echo("second")(str(first))))

    async def awaiting(request):
        first = await echo("first").invoke_async(request.url.query)
        await asyncio.to_thread(together.wait)
        return PlainTextResponse(str(await asyncio.to_thread(echo("second"), str(first))))

    async def pooled(request):
        first = await run_in_threadpool(echo("first"), request.url.query)
        await asyncio.to_thread(together.wait)
        return PlainTextResponse(str(await run_in_threadpool(echo("second"), str(first))))

    app = Starlette(routes=[Route(f"/{each.__name__}", each) for each in (blocking, awaiting, pooled)])
    listening = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(app, log_level="error"))

    def clients():
        for path in ("blocking", "awaiting", "pooled"):
            address = f"http://127.0.0.1:{listening.getsockname()[1]}/{path}?{path}"
            threads = [threading.Thread(target=urllib.request.urlopen, args=(address + n,)) for n in "123"]
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]
        server.should_exit = True

    threading.Thread(target=clients).start()
    server.run([listening])
"""


def test_each_request_to_a_server_is_a_run_also_when_they_overlap(project, python):
    runs = project.runs_of(SERVER, python)

    questions = [f"{path}{number}" for path in ("awaiting", "blocking", "pooled") for number in "123"]
    assert sorted(outline(runs)) == [(question, "first", "second") for question in questions]
    for run in runs:
        assert run.status == "completed"
        assert run.started.question in run.state().handoffs[0].event.message


def test_a_server_of_the_programs_own_making_has_a_run_for_each_request(project):
    runs = project.runs_of(
        """
        import http.server, urllib.request

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                echo("second")(str(echo("first")(self.path)))
                self.send_response(200)
                self.end_headers()

        server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        for path in "ab":
            address = f"http://127.0.0.1:{server.server_port}/{path}"
            threading.Thread(target=urllib.request.urlopen, args=(address,)).start()
            server.handle_request()
        """
    )

    assert outline(runs) == [("/a", "first", "second"), ("/b", "first", "second")]


def test_each_message_to_a_websocket_and_each_turn_of_prompt_toolkit_is_a_run(project):
    runs = project.runs_of(
        """
        import prompt_toolkit
        from starlette.websockets import WebSocket

        async def chat(messages):
            async def receive():
                return messages.pop(0)

            socket = WebSocket({"type": "websocket"}, receive, lambda message: asyncio.sleep(0))
            await socket.accept()
            await echo("a").invoke_async(await socket.receive_text())
            await echo("b").invoke_async(await socket.receive_text())

        sent = [{"type": "websocket.receive", "text": text} for text in ("one", "two")]
        asyncio.run(chat([{"type": "websocket.connect"}, *sent]))
        echo("c")(prompt_toolkit.prompt("> "))
        """,
        typed="three\n",
    )

    assert outline(runs) == [("one", "a"), ("two", "b"), ("three", "c")]


def test_a_tracer_such_as_coverage_hears_all_and_changes_no_handoff(project):
    [run] = project.runs_of(
        """
        lines = []

        def tracer(frame, event, argument):
            if frame.f_code.co_name == "main":
                lines.append(frame.f_lineno)
                return tracer

        async def main():
            first = await echo("first").invoke_async("Go.")
            await echo("second").invoke_async(f"Go on: {first}")
            return sys._getframe().f_lineno

        sys.settrace(tracer)
        assert asyncio.run(main()) in lines
        """
    )

    assert route(run) == [("first", "second")]


def test_each_pytest_test_is_a_run_with_its_fixtures(project):
    project.write(
        "test_app.py",
        """
        import pytest

        @pytest.fixture
        def prepared():
            echo("fixture")("prepare")

        @pytest.mark.parametrize("question", ["a", "b"])
        def test_plain(question):
            echo("second")(str(echo("first")(question)))

        @pytest.mark.asyncio
        async def test_async(prepared):
            await echo("first").invoke_async("c")
            await echo("second").invoke_async("d")
            assert False
        """,
    )

    done = project.record(project.warm_pytest("-p", "asyncio", "test_app.py"))

    assert (done.returncode, "1 failed, 2 passed" in done.stdout) == (1, True)
    both = ("first", "second")
    assert outline(project.runs()) == [("a", *both), ("b", *both), ("prepare", "fixture", *both)]


def test_each_unittest_test_is_a_run(project, python):
    runs = project.runs_of(
        """
        import unittest

        class Cases(unittest.TestCase):
            def setUp(self):
                echo("fixture")(self.id()[-1])

            def test_a(self):
                echo("second")(str(echo("first")("a")))

            def test_b(self):
                echo("first")("b")

        unittest.main()
        """,
        python,
    )

    assert outline(runs) == [("a", "fixture", "first", "second"), ("b", "fixture", "first")]


def test_child_processes_are_followed_however_they_are_started(project):
    project.write("child.py", "echo('child')('from a subprocess')")
    program = project.script(
        """
        import multiprocessing

        def work(method):
            echo("worker")(method)

        if __name__ == "__main__":
            echo("parent")("before")
            for method in ("fork", "spawn"):
                worker = multiprocessing.get_context(method).Process(target=work, args=(method,))
                worker.start()
                worker.join()
            subprocess.run(f"{sys.executable} child.py", shell=True, check=True)
            echo("last")("after")
        """,
    )

    assert project.record(program).returncode == 0
    runs = project.runs()
    children = [("fork", "worker"), ("spawn", "worker"), ("from a subprocess", "child")]
    assert outline(runs) == [("before", "parent", "last"), *children]
    assert {run.status for run in runs} == {"completed"}


def test_a_run_says_how_its_program_fell_short(project, python):
    done = project.record(
        project.warm_script(
            """
            try:
                agent("broken", ValueError("no such model"))("first")
            except Exception:
                input()
            try:
                agent("primary", ValueError("down"))("second")
            except Exception:
                echo("fallback")("second")
                input()
            echo("fine")("third")
            raise KeyError("afterwards")
            """,
            python,
        ),
        typed="\n\n",
    )

    failed, recovered, partial = (run.state().finished for run in project.runs())
    assert (failed.status, "no such model" in failed.reason) == ("failed", True)
    assert ("research-tui" in failed.reason, recovered.status) == (False, "completed")
    assert (partial.status, "KeyError: 'afterwards'" in partial.reason) == ("partial", True)
    assert done.returncode == 1
    assert "stored 3 runs (1 failed, 1 partial)" in done.stderr


def test_each_request_is_stored_as_it_was_given_although_a_hook_edits_the_history(project, python):
    source = """
    import json
    from strands.hooks import BeforeModelCallEvent

    def edit(event):
        messages, turn = event.agent.messages, len(event.agent.model.requests)
        if turn:
            messages[1]["content"][0]["toolUse"]["input"] = {"n": [1, 1, 1.0, True, True, 1][turn - 1]}
        if turn == 5:
            del messages[3:5]

    solo = lead(lambda: "A result.", *[calls("work")] * 6, "Done.")
    solo.hooks.add_callback(BeforeModelCallEvent, edit)
    solo("Go.")
    open("given", "w").write(json.dumps([request.messages for request in solo.model.requests]))
    """
    [run] = project.runs_of(source, python)

    state = run.state()
    stored = [state.request(call).messages for call in state.visits[0].calls]
    assert json.dumps(stored) == (project.folder / "given").read_text()
