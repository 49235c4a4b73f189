import pytest

from research.models.extractive.searching import search_calls, search_phrases, standalone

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


def test_after_a_review_the_missing_terms_are_searched_for_and_the_query_is_reworded():
    assert search_phrases("Can I wipe a Dynamo row?", ["row"]) == ["Dynamo row", "Dynamo delete item"]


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
