"""A script's edges are those that its data took, and each of its questions stands with its own answer."""

import pytest

from research.analysis.findings.checks import checked
from research.store.history import find_runs
from research.store.recordings import recordings
from tests.support.counted_programs import HELPERS, calls_paid_for
from tests.support.programs import outline, run_warm
from tests.support.scripted import route

SAYS = """
    import json
    from concurrent.futures import ThreadPoolExecutor

    def says(name, *replies, **options):
        return agent(name, *replies, callback_handler=None, **options)

    def answerer(name="solver"):
        return says(name, *[lambda request: f"It is item {request.text.split()[-1]}7 of the {name}."] * 99)

    FLIGHTS = "Two direct flights leave Haneda each morning, and the cheaper one costs 640 euros."
    HOTELS = "The Canal House has rooms from 120 euros a night, with breakfast."
    VISAS = "Holders of a Japanese passport need no visa for stays under ninety days."
    """


def edges(run):
    return [(each.event.source, each.event.target, each.event.found_in) for each in run.state().handoffs]


def hints(run):
    return [(each.kind, each.agent, each.level) for each in checked(run)[1]]


def answers(runs):
    return {run.started.question: run.state().finished.written for run in runs}


def test_only_the_outputs_that_were_merged_have_an_edge_and_the_one_left_out_has_a_hint(project, python):
    source = """
    question = "Plan a week in Amsterdam."
    flights = says("flights", FLIGHTS)(question)
    hotels = says("hotels", HOTELS)(question)
    visas = says("visas", VISAS)(question)
    says("merger", "Stay at the Canal House.")(f"{question}\\nHotels: {hotels}\\nVisas: {visas}")
    """

    [run] = project.runs_of(SAYS + source, python)

    assert route(run) == [("hotels", "merger"), ("visas", "merger")]
    assert [each.event.message[:9] for each in run.state().handoffs] == ["The Canal", "Holders o"]
    assert hints(run) == [("unused_output", "flights", "hint")]
    assert answers([run]) == {"Plan a week in Amsterdam.": "Stay at the Canal House."}
    assert run_warm("check", "recording").returncode == 0


def test_calls_that_merely_follow_each_other_have_no_edge_and_no_finding(project):
    source = """
    says("flights", FLIGHTS)("Which flights go to Amsterdam?")
    clerk = says("clerk", HOTELS, VISAS)
    clerk("Where can I sleep?")
    clerk("And the papers?")
    """

    [run] = project.runs_of(SAYS + source)

    assert (route(run), hints(run), run.state().shape.edges) == ([], [], ())


def test_a_draft_that_the_script_forgot_to_pass_on_is_found_without_an_edge(project):
    source = """
    draft = says("writer", " ".join([FLIGHTS, HOTELS, VISAS]))("Write about Amsterdam.")
    says("editor", "Which draft?")("Polish the draft.")
    """

    [run] = project.runs_of(SAYS + source)

    assert (route(run), hints(run)) == ([], [("unused_output", "writer", "hint")])
    assert run_warm("check", "last", "--receives", "editor=Canal House").returncode == 3


def test_an_output_is_found_in_a_prompt_in_messages_and_as_a_field(project, python):
    source = """
    from pydantic import BaseModel

    class Trip(BaseModel):
        city: str
        nights: int

    early = says("early", "Fine.", system_prompt="Choose from:\\nRotterdam\\nUtrecht")
    trip = says("planner", calls("Trip", city="Rotterdam", nights=3))("Plan.", structured_output_model=Trip)
    early("Go.")
    hotels = says("hotels", HOTELS)(f"Find a hotel in {trip.structured_output.city} for me.")
    visas = says("visas", VISAS, system_prompt=f"You know this: {json.dumps(str(hotels))}")
    visas("Papers?")
    says("closer", "Done.", messages=visas.messages)("Sum up.")
    """

    [run] = project.runs_of(SAYS + source, python)

    assert edges(run) == [
        ("planner", "hotels", "task"),
        ("hotels", "visas", "system_prompt"),
        ("visas", "closer", "messages"),
    ]


def test_the_members_of_a_team_are_the_senders_of_what_is_taken_from_its_result(project):
    source = """
    from strands.multiagent import GraphBuilder
    builder = GraphBuilder()
    builder.add_node(says("flights", FLIGHTS), "flights"), builder.add_node(says("hotels", HOTELS), "hotels")
    result = builder.build()("Plan.")
    says("writer", "Done.")(f"Write: {result.results['flights'].result}")
    """

    assert route(project.runs_of(SAYS + source)[0]) == [("flights", "writer")]


WAYS = {
    "gather": """
    async def ask_all():
        return await asyncio.gather(*(answerer().invoke_async(each) for each in questions))
    results = asyncio.run(ask_all())
    """,
    "pool": """
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda each: answerer()(each), questions))
    """,
    "loop": """
    solver = answerer()
    results = [solver(each) for each in questions]
    """,
    "library": """
    sys.path.append("site-packages")
    import frames
    results = frames.apply(lambda each: answerer()(each), questions)
    """,
}
QUESTIONS = [f"Which is number {number}" for number in range(6)]
ANSWERS = {question: f"It is item {question[-1]}7 of the solver." for question in QUESTIONS}


@pytest.fixture(params=WAYS)
def batch(request, project):
    project.write("site-packages/frames.py", "def apply(function, rows): return [*map(function, rows)]", "")
    return f"questions = {QUESTIONS}{WAYS[request.param]}"


def test_each_question_of_a_batch_stands_with_its_own_answer(project, batch):
    source = f"""says("greeter", "Hello.")("Before.")
    {batch}says("greeter", "Goodbye.")("After.")"""

    runs = project.runs_of(SAYS + source)

    assert answers(runs) == {"Before.": "Hello.", **ANSWERS, "After.": "Goodbye."}
    assert [(run.status, route(run)) for run in runs] == [("completed", [])] * 8
    assert len([*next(recordings()).stored()]) == 8


def test_a_fan_out_that_is_merged_is_one_run_that_holds_the_answer_left_out(project, batch):
    source = f"""{batch}says("merger", "All done.")(json.dumps([str(each) for each in results[1:]]))"""

    done = project.record(project.warm_script(SAYS + source), flags=["--check"])

    [run] = project.runs()
    assert [target for _, target in route(run)] == ["merger"] * 5
    assert (run.state().finished.written, run.state().usage.tokens) == ("All done.", 7 * 110)
    assert [(each.kind, *each.evidence) for each in checked(run)[1]] == [
        ("unused_output", ANSWERS[QUESTIONS[0]])
    ]
    assert ("stored 1 run " in done.stderr, done.returncode) == (True, 0)


def test_a_batch_that_goes_stage_by_stage_keeps_each_question_with_its_own_stages(project, batch):
    source = f"""{batch}for each in results:
        echo("editor")(f"Edit: {{each}}")"""

    runs = project.runs_of(SAYS + source)

    assert sorted(outline(runs)) == [(question, "solver", "editor") for question in QUESTIONS]
    for run in runs:
        assert ANSWERS[run.started.question][-20:] in run.state().finished.written


def test_questions_whose_steps_overlap_keep_their_own_steps_and_their_own_failures(project, python):
    source = """
    async def handle(question):
        verdict = await says("checker", "yes").invoke_async(question)
        await asyncio.sleep(0)
        await says("logger", "Noted.").invoke_async(f"Note {question}")
        await says("writer", question.upper()).invoke_async(f"Verdict: {verdict}")
        assert question != "b"

    async def main():
        await asyncio.gather(*map(handle, "abc"), return_exceptions=True)

    asyncio.run(main())
    """

    runs = project.runs_of(SAYS + source, python)

    assert answers(runs) == {"a": "A", "b": "B", "c": "C"}
    assert [run.status for run in runs] == ["completed", "partial", "completed"]
    assert [route(run) for run in runs] == [[("checker", "writer")]] * 3


def test_agents_started_side_by_side_fan_out_and_join(project, python):
    source = """
    async def main():
        plan = await asyncio.to_thread(says("planner", FLIGHTS), "Plan.")
        sides = says("left", HOTELS), says("right", VISAS)
        found = await asyncio.gather(*(each.invoke_async(f"Search. {plan}") for each in sides))
        await asyncio.to_thread(echo("joiner"), " ".join(map(str, found)))

    asyncio.run(main())
    """

    [run] = project.runs_of(SAYS + source, python)

    sides = ("left", "right")
    assert set(route(run)) == {edge for side in sides for edge in (("planner", side), (side, "joiner"))}


def test_a_short_answer_joins_no_later_question_but_a_critics_few_words_go_on_with_the_work(project):
    source = """
    solver = says("solver", "4", "Paris", "8")
    for question in ("What is 2 + 2?", "Name a capital.", "Double x = 4. Or choose:\\n- Paris"):
        solver(question)
    input()
    writer, critic, task = says("writer", FLIGHTS, HOTELS), says("critic", "Too long.", "Good."), "Write."
    for _ in range(2):
        task = f"Mend this: {critic(str(writer(task)))}"
    """

    runs = project.runs_of(SAYS + source, typed="\n")

    assert [len(route(run)) for run in runs] == [0, 0, 0, 3]


def test_each_document_of_a_loop_has_a_run_with_its_own_fan_out(project):
    source = """
    for document in "12":
        says("sorter", "prose")(f"Sort {document}")
        notes = [str(answerer()(f"Read {document}{page}")) for page in "123"]
        says("merger", f"Merged {document}.")("".join(notes))
    """

    runs = project.runs_of(SAYS + source)

    assert answers(runs) == {"Sort 1": "Merged 1.", "Sort 2": "Merged 2."}
    assert [(len(route(run)), hints(run)) for run in runs] == [(3, [])] * 2


def test_the_turns_of_a_scripted_chat_are_runs_although_each_is_given_the_history(project):
    source = """
    history = []
    for question, reply in (("One?", FLIGHTS), ("Two?", HOTELS), ("Three?", VISAS)):
        clerk = says("clerk", reply, messages=history)
        clerk(question)
        history = clerk.messages
    """

    assert [(run.started.question, route(run)) for run in project.runs_of(SAYS + source)] == [
        (question, []) for question in ("One?", "Two?", "Three?")
    ]


def test_a_merged_fan_out_is_reused_as_one_run(project):
    source = """
    @tool
    def look() -> str:
        '''Look.'''
        return open("paid", "a").write("tool\\n") and "Seen."

    def reader(page):
        return paid("reader", then(calls("look")), tools=[look], system_prompt=page)(f"Read page {page}")

    paid("merger", system_prompt=sys.argv[1])("Join: " + "".join(str(reader(page)) for page in "123"))
    """
    program = project.warm_script(HELPERS + source)
    project.record([*program, "Be plain."])
    calls_paid_for()

    project.record([*program, "Be brief."], flags=["--reuse", "recording", "--reuse-tools"])

    first, again = project.runs()
    assert (calls_paid_for(), again.started.reuses) == (["merger"], first.started.run_id)
    assert (route(again), len(find_runs("recording"))) == (route(first), 1)


WORKFLOW = """
    os.environ["STRANDS_WORKFLOW_DIR"] = "workflows"
    import strands_tools.workflow as module
    module.random.uniform = lambda low, high: 0

    TASKS = [
        dict(task_id="flights", description="Find flights."),
        dict(task_id="hotels", description="Find hotels."),
        dict(task_id="plan", description="Write the plan.", dependencies=["hotels"]),
    ]
    start = dict(action="start", workflow_id="trip")

    def reply(request):
        if "Use the workflow." in request.text:
            return calls("workflow", **start) if len(request.messages) == 1 else "Planned."
        return VISAS if "the plan" in request.text else HOTELS if "hotels" in request.text else FLIGHTS

    boss = says("boss", *[reply] * 9, tools=[module.workflow], record_direct_tool_call=False)
    module.workflow(action="create", workflow_id="trip", tasks=TASKS, agent=boss)
    """


@pytest.mark.parametrize("way", ['boss("Use the workflow.")', "boss.tool.workflow(**start)"])
def test_the_tasks_of_a_workflow_go_by_their_ids_with_an_edge_where_one_depends_on_another(project, way):
    [run] = project.runs_of(SAYS + WORKFLOW + way)

    assert {"flights", "hotels", "plan"} < set(run.state().latest)
    assert [each for each in edges(run) if each[2]] == [("hotels", "plan", "task")]
    assert ("hotels", "boss") not in route(run)
