import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp.types import CallToolResult

from research.config import limits
from research.probe.plain import NESTING
from research.sources.closeness import Closeness, closeness_in
from research.sources.mcp.results import McpCall, read_result
from research.sources.passages import Passage
from research.text import secrets

URL = "https://docs.aws.amazon.com/sqs/quotas.html"
FRONT = "https://docs.aws.amazon.com/sqs/welcome.html"
HIT = {"rank_order": 1, "title": "Quotas", "context": "300 a second.", "url": URL}
QUOTAS = Passage("Quotas", URL, "300 a second.")
PAGE = {"status": "SUCCESS", "url": URL, "content": "# Quotas\n\n300", "redirected_url": None}
READ = Passage("Quotas", URL, "# Quotas\n\n300", read=((0, None),))


def read(*values, tool="search", arguments=None, **fields):
    texts = [value if isinstance(value, str) else json.dumps(value) for value in values]
    result = CallToolResult.model_validate({"content": [{"type": "text", "text": t} for t in texts]} | fields)
    return read_result(result, McpCall("docs", tool, arguments or {}))


def read_page(value):
    return read(value, tool="read_documentation", arguments={"url": URL})


def knowledge(result):
    return {"content": {"result": result}}


@pytest.mark.parametrize(
    "value",
    [
        knowledge([HIT]),
        knowledge(json.dumps([HIT])),
        {"search_results": [HIT], "facets": None, "query_id": "7"},
        [{"title": "Quotas", "link": URL, "snippet": "300 a second."}],
        {"query": "q", "results": [{"Title": "Quotas", "URL": URL, "content": "300 a second.", "score": 1}]},
        {"web": {"pages": [{"name": "Quotas", "url": URL, "text": "300 a second."}]}},
        HIT,
    ],
)
def test_hits_become_passages(value):
    found = read(value)
    assert (found.passages, found.remark, found.failed) == ((QUOTAS,), "", False)


def test_a_list_may_come_as_one_block_an_item_or_as_structured_content():
    assert len(read(HIT, HIT | {"url": FRONT}, tool="recommend").passages) == 2
    assert read("Found one page.", structuredContent={"result": [HIT]}).passages == (QUOTAS,)
    assert read(HIT, structuredContent={"result": [HIT]}).passages == (QUOTAS,)


def test_a_hit_keeps_its_date_and_one_with_no_context_gives_its_title():
    found = read([HIT | {"context": None, "sections": ["a"], "published_date": "2026-12-01T09:00:00Z"}])
    assert found.passages == (Passage("Quotas", URL, "Quotas", "2026-12-01"),)


@pytest.mark.parametrize("url", [None, "", "javascript:alert(1)", "file:///etc/hosts", "/relative", 7])
def test_a_hit_with_no_web_address_is_told_to_the_model_but_is_no_source(url):
    skill = {"rank_order": 1, "title": "Skill", "skill_name": "messaging", "url": url}
    found = read(knowledge([skill, HIT]))
    assert found.passages == (QUOTAS,)
    assert "messaging" in found.remark
    assert read(knowledge([skill])).passages == ()


@pytest.mark.parametrize(
    "value",
    [
        knowledge([PAGE]),
        knowledge("# Quotas\n\n300"),
        "# Quotas\n\n300",
        f"AWS Documentation from {URL}:\n\n# Quotas\n\n300",
        f"Content type text/plain is given raw:\nContents of {URL}:\n# Quotas\n\n300",
    ],
)
def test_a_page_is_credited_to_its_address(value):
    assert read_page(value).passages == (READ,)


@pytest.mark.parametrize(
    "value",
    [
        knowledge([PAGE | {"truncated": True, "end_index": 5000}]),
        "# Quotas\n\n300\n\n<e>Content truncated. Call the tool with start_index=5000 to get more.</e>",
        "# Quotas\n\n300\n\n<error>Content truncated. Fetch with a start_index of 5000.</error>",
        "# Quotas\n\n300\n\n[The page goes on. Call again with start_index=5000.]",
    ],
)
def test_where_a_page_was_cut_is_a_fact_and_how_to_read_on_is_a_remark(value):
    found = read_page(value)
    assert found.passages == (replace(READ, read=((0, 5000),)),)
    assert "start_index" in found.remark and "5000" in found.remark


def test_each_part_that_one_call_reads_has_its_own_place_and_keeps_the_space_at_its_cut():
    requests = [{"url": URL, "max_length": 4}, {"url": URL, "start_index": 4}]
    parts = [PAGE | {"content": "300 ", "truncated": True, "end_index": 4}, PAGE | {"content": "a second.\n"}]
    found = read(knowledge(parts), tool="read_documentation", arguments={"requests": requests})
    assert [(each.text, each.read) for each in found.passages] == [
        ("300 ", ((0, 4),)),
        ("a second.", ((4, None),)),
    ]


@pytest.mark.parametrize(
    "value", ["Ten bytes.\n\n[Output truncated]", {"content": "Ten bytes.", "has_more": True}]
)
def test_a_file_may_be_cut_too_and_its_server_need_not_say_where(value):
    [passage] = read(value, tool="read_file", arguments={"path": "docs/a.md"}).passages
    assert (passage.text, passage.read) == ("Ten bytes.", ((0, 10),))


def test_a_few_words_around_the_address_that_was_asked_for_are_no_page():
    found = read_page(f"Die Seite {URL} konnte nicht geladen werden.")
    assert (found.passages, found.failed) == ((), True)


@pytest.mark.parametrize(
    "value",
    [
        knowledge([PAGE | {"redirected_url": FRONT}]),
        f"<e>Requested {URL}; served {FRONT}.</e>\n\nAWS Documentation from {FRONT}:\n\n# Welcome",
    ],
)
def test_a_front_page_sent_for_a_missing_page_is_no_source(value):
    found = read_page(value)
    assert found.passages == ()
    assert URL in found.remark and FRONT in found.remark


def test_a_page_that_moved_is_credited_to_its_new_address():
    moved = "https://docs.aws.amazon.com/sqs/latest/quotas.html"
    assert read_page(knowledge([PAGE | {"redirected_url": moved}])).passages[0].url == moved


def test_one_missing_page_does_not_spoil_the_others():
    missing = {"status": "ERROR", "url": FRONT, "content": "Gone.", "error_code": "not_found"}
    found = read_page(knowledge([PAGE, missing]))
    assert (found.passages, found.failed) == ((READ,), False)
    assert f"{FRONT}: Gone." in found.remark


@pytest.mark.parametrize(
    "value",
    [
        {"errorMessage": "boom"},
        knowledge({"errorMessage": "boom"}),
        knowledge([{"status": "ERROR", "url": URL, "content": "boom", "truncated": False}]),
        {"error": {"code": 500, "message": "boom"}},
        [{"error": "boom"}],
        {"success": False, "message": "boom"},
        {"statusCode": 500, "body": "boom"},
        {"search_results": [{"rank_order": 1, "url": "", "title": "Error searching AWS docs: boom"}]},
        "Error: boom",
        "boom の取得に失敗しました。",
        "Failed to fetch boom - status code 404",
    ],
)
def test_an_error_dressed_as_success_is_a_failure(value):
    found = read_page(value)
    assert (found.passages, found.failed) == ((), True)
    assert "boom" in found.remark


@pytest.mark.parametrize(
    ("query", "value", "is_source"),
    [
        (
            "How long is parental leave?",
            "Fehler bei der Suche nach How long is parental leave?: Timeout",
            False,
        ),
        ("parental leave", "Aucun résultat pour «parental leave».", False),
        ("parental leave", {"message": "Servicio no disponible"}, False),
        ("育児休業の期間", "サーバーに接続できません。", False),
        ("parental leave", "Staff get 16 weeks of parental leave.", True),
        ("How long is parental leave?", "How long is parental leave? The leave is 16 weeks.", True),
        ("育児休業の期間", "育児休業は最長2年です。", True),
    ],
)
def test_a_message_about_a_search_is_no_source_in_any_language(query, value, is_source):
    found = read(value, arguments={"query": query})
    assert (bool(found.passages), bool(found.remark)) == (is_source, not is_source)


def test_a_declared_error_is_a_failure_whatever_it_holds():
    found = read([HIT], isError=True)
    assert (found.passages, found.failed) == ((), True)


@pytest.mark.parametrize(
    "value",
    [
        *("", " \n", "null", '""', [], {}, knowledge([]), knowledge(""), knowledge(None)),
        {"search_results": [], "query_id": "7", "took_ms": 3},
        knowledge({"products": {}, "next_token": None}),
        knowledge([PAGE | {"content": "", "truncated": False}]),
        "No results found for 'x'.",
        "No matching sections found in the notes.",
        f"AWS Documentation from {URL}:\n\n<e>No more content available.</e>",
    ],
)
def test_an_empty_result_is_no_source_and_no_failure(value):
    found = read_page(value)
    assert (found.passages, found.failed) == ((), False)
    assert found.remark


@pytest.mark.parametrize(
    "value",
    [
        "Error handling in Lambda depends on the invocation type.",
        "No more than 10 messages fit in a batch.",
        "Unable to connect to an instance\n\nCheck its security group.",
        {"deployment": "d-1", "status": "FAILED"},
        {"available": False},
        [{"name": "us-east-1", "description": "N. Virginia"}],
        {"service": "SQS", "quota": 300, "see": [{"title": "Quotas", "url": URL}]},
    ],
)
def test_any_other_result_counts_and_is_credited_to_the_tool(value):
    text = value if isinstance(value, str) else json.dumps(value)
    assert read(value, tool="get_facts").passages == (
        Passage("docs: get_facts()", None, text, tool="docs: get_facts"),
    )


def test_other_shapes_are_told_apart_by_their_arguments_and_page_on():
    value = knowledge({"products": {"東京": "isAvailableIn"}, "next_token": "t" * 900})
    found = read(value, tool="get_availability", arguments={"regions": ["ap-northeast-1"]})
    title = 'docs: get_availability(regions=["ap-northeast-1"])'
    assert found.passages == (
        Passage(title, None, '{"products": {"東京": "isAvailableIn"}}', tool="docs: get_availability"),
    )
    assert f'next_token="{"t" * 900}"' in found.remark


def test_long_arguments_that_differ_only_at_the_end_give_different_titles():
    calls = [McpCall("docs", "get", {"filters": "x" * 900 + end}) for end in "ab"]
    assert calls[0].title != calls[1].title


def test_resources_are_read_and_images_are_mentioned():
    content = [
        {"type": "resource_link", "uri": URL, "name": "Quotas", "description": "300 a second."},
        {"type": "resource", "resource": {"uri": FRONT, "text": "# Welcome"}},
        {"type": "image", "data": "AA==", "mimeType": "image/png"},
    ]
    found = read(content=content)
    assert found.passages == (QUOTAS, Passage("Welcome", FRONT, "# Welcome"))
    assert "Images" in found.remark


def test_results_past_the_limits_are_refused():
    assert read("x" * limits.TOOL_RESULT_CHARACTERS).passages
    found = read("x" * (limits.TOOL_RESULT_CHARACTERS + 1))
    assert (found.passages, found.failed) == ((), True)
    assert "2,000,000 characters" in found.remark

    def nested(depth):
        return "[" * depth + "1" + "]" * depth

    assert read(nested(NESTING)).passages
    deep = nested(NESTING + 1)
    for found in (read(deep), read(nested(100_000)), read(structuredContent={"a": json.loads(deep)})):
        assert (found.passages, found.failed) == ((), True)
        assert "64 levels" in found.remark


def test_a_flood_of_hits_is_cut_and_says_so():
    found = read([HIT | {"url": f"{URL}?{number}"} for number in range(1500)])
    assert len(found.passages) == 100
    assert "first 100 of 1,500" in found.remark


def test_a_secret_that_a_server_repeats_is_left_for_the_model():
    secrets.remember("hunter2hunter2")
    for value in ("Error: bad key hunter2hunter2", [HIT | {"context": "hunter2hunter2"}]):
        assert "hunter2hunter2" in repr(read(value))


KEYS = ["url", "title", "content", "result", "status", "error", "next_token", "redirected_url", "date", "x"]
JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text() | st.sampled_from([URL, "http://[", "\ud800", "[1"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
)


@given(JSON, st.sampled_from(["search", "get"]))
def test_any_result_gives_sound_passages_or_a_remark(value, tool):
    found = read(json.dumps(value), tool=tool)
    assert found.passages or found.remark
    for passage in found.passages:
        assert passage.title.encode() and passage.text.strip().encode()
        assert passage.url in (None, URL)


@pytest.mark.parametrize("language", ["", "jp/"])
def test_an_announcement_is_dated_by_its_address(language):
    url = f"https://aws.amazon.com/{language}about-aws/whats-new/2026/11/sqs-fair-queues/"
    assert read([HIT | {"url": url}]).passages[0].published == "2026-11"


@pytest.mark.parametrize(
    ("given", "closeness"), [(0.7, Closeness.CLOSE), (0.1, Closeness.LOOSE), (7.5, None), ("high", None)]
)
def test_a_search_may_rate_its_own_match(given, closeness):
    assert closeness_in(read({"search_results": [HIT], "confidence": given}).remark) is closeness
