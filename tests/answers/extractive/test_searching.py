import pytest

from research.answers.extractive.questions import questions_of, standalone
from research.answers.extractive.roles import search_calls, search_phrase

FIRST = "What is the throughput of an SQS queue?"
TEXT = {"type": "string"}


@pytest.mark.parametrize(
    ("earlier", "question", "query"),
    [
        ([], "and for FIFO?", "and for FIFO?"),
        ([FIRST], "and for FIFO?", f"{FIRST} and for FIFO?"),
        ([FIRST], "FIFO?", f"{FIRST} FIFO?"),
        ([FIRST], "FIFOの場合は？", f"{FIRST} FIFOの場合は？"),
        ([FIRST, "and for FIFO?"], "and with batching?", f"{FIRST} and with batching?"),
        ([FIRST], "What about Kinesis?", "What is the throughput of an queue? What about Kinesis?"),
        ([FIRST], "How do I encrypt it?", "SQS: How do I encrypt it?"),
        ([FIRST, "How do I encrypt it?"], "Can I purge the queue?", "SQS: Can I purge the queue?"),
        ([FIRST], "How big is /tmp in Lambda?", "How big is /tmp in Lambda?"),
        ([FIRST], "What is the capital of France?", "What is the capital of France?"),
    ],
)
def test_a_follow_up_takes_what_it_leaves_unsaid_from_earlier_questions(earlier, question, query):
    assert standalone(question, earlier) == query


def test_a_question_in_a_mail_takes_its_service_from_what_came_before():
    mail = (
        "Hi Sam,\n\nWe are moving our jobs to SQS.\n\n1. How long can it keep a message?\n"
        "2. How big can /tmp be in Lambda?\n3. And how much memory can it have?\n\nThanks,\nKim"
    )
    first, second, third = (question.text for question in questions_of(mail))
    assert "SQS" in first and second == "How big can /tmp be in Lambda?"
    assert "Lambda" in third and "SQS" not in third and "tmp" not in third


def test_after_a_review_the_question_is_put_in_the_words_of_the_documentation():
    assert search_phrase("Can I wipe a Dynamo row?", again=True) == "Dynamo delete item"


def test_a_long_story_is_searched_for_by_its_start_and_its_end():
    phrase = search_phrase(f"We use SQS. {'It is a long story. ' * 200} Can I purge it?", again=False)
    assert phrase.startswith("We use SQS.") and phrase.endswith("Can I purge it?") and len(phrase) <= 1000


def test_the_knowledge_server_is_asked_for_announcements_when_news_is_wanted():
    spec = tool("aws___search_documentation", ["search_phrase"], search_phrase=TEXT, topics={"type": "array"})
    (_, news), (_, other) = search_calls([spec], ["What's new in SQS?", "SQS quotas"])
    assert news["topics"] == ["current_awareness"] and "topics" not in other


def tool(name, required=(), **properties):
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return {"name": name, "description": "", "inputSchema": {"json": schema}}


@pytest.mark.parametrize(
    ("spec", "arguments"),
    [
        (tool("wiki_search", ["needle"], needle=TEXT), {"needle": "x"}),
        (tool("search", lang=TEXT, q={"anyOf": [TEXT, {"type": "null"}]}), {"q": "x"}),
        (
            tool("find_pages", ["query", "k"], query=TEXT, k={"type": "integer", "maximum": 3}),
            {"query": "x", "k": 3},
        ),
        (tool("search", ["query"], query={"type": ["string", "null"]}, extra=True), {"query": "x"}),
        (tool("search", ["queries"], queries={"type": "array", "items": TEXT}), {"queries": ["x"]}),
        (
            tool("search", ["query", "mode"], query=TEXT, mode={"type": "string", "enum": ["all", "code"]}),
            {"query": "x", "mode": "all"},
        ),
    ],
)
def test_a_search_tool_is_called_by_its_own_schema(spec, arguments):
    assert search_calls([tool("read", ["url"], url=TEXT), spec], ["x"]) == [(spec["name"], arguments)]


def test_a_tool_that_needs_more_than_a_phrase_or_does_not_search_is_left_alone():
    tools = [tool("search", ["query", "index"], query=TEXT, index=TEXT), tool("post", ["text"], text=TEXT)]
    assert search_calls(tools, ["x"]) == []


@pytest.mark.parametrize("form", ["{}", "Hi Sam,\n\n{}\n\nThanks,\nKim"])
def test_private_data_is_masked_before_a_rewording_can_cut_it_into_words(form):
    asked = "Why does SQS refuse wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY from +44 20 7946 0958?"
    (question,) = questions_of(form.format(asked))
    phrase = search_phrase(question.text, again=True)
    assert "SQS" in phrase and "K7MDENG" not in phrase and "7946" not in phrase


def test_a_question_that_names_its_service_and_subject_needs_no_context():
    asked = "What is the maximum visibility timeout in SQS?"
    (question,) = questions_of(f"Hi Sam,\n\nWe are migrating next week.\n{asked}\n\nThanks,\nJane")
    assert question.text == asked


@pytest.mark.parametrize("question", ["And what is the default?", "What is its maximum value?"])
def test_a_follow_up_with_no_subject_keeps_the_last_one(question):
    assert standalone(question, [FIRST]) == f"{FIRST} {question}"


def test_a_question_of_price_is_not_reworded():
    assert search_phrase("How much does SQS cost?", again=True) == "How much does SQS cost?"
