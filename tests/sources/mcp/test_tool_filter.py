import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp.types import Tool

from research.sources.mcp.tool_filter import distinct_names, is_read_only
from tests.support.knowledge import TOOLS


def tool(name, *parameters, **hints):
    schema = {"type": "object", "properties": {parameter: {} for parameter in parameters}}
    return Tool.model_validate({"name": name, "inputSchema": schema, "annotations": hints or None})


@pytest.mark.parametrize(
    "name",
    [
        *(each["name"] for each in TOOLS),
        *("search", "recommend", "read_sections", "fetch", "QueryKnowledgeBases", "resolve-library-id"),
        *("microsoft_docs_search", "websearch", "brave_web_search", "get-library-docs", "readArticle"),
    ],
)
def test_an_unannotated_tool_that_reads_is_offered(name):
    assert is_read_only(tool(name, "query"))


@pytest.mark.parametrize(
    "name",
    [
        "aws___call_aws",
        "delete_x",
        "search_and_replace",
        "getOrCreate",
        "run_query",
        "get_secret_value",
        "zap",
        *("mysql_query", "resolve_incident", "get_api_key", "query", "execute_sql", "read_query"),
        *("listCommits", "describe_table", "read_file", "get_page_token", "get_login_url", "send_page"),
        *("delete_saved_search", "search_secrets", "search_and_archive", "elasticsearch", "deep_research"),
    ],
)
def test_an_unannotated_tool_that_may_act_is_withheld(name):
    assert not is_read_only(tool(name))
    assert not is_read_only(tool(name, "query"))


def test_the_word_search_counts_only_in_a_tool_that_takes_something_to_search_for():
    assert not is_read_only(tool("optimize_search_index", "index"))
    assert is_read_only(tool("search_repositories", "search", "page"))
    assert is_read_only(tool("search_docs", "what"))


def test_a_reading_name_does_not_excuse_taking_a_program():
    assert not is_read_only(tool("search", "sql"))
    assert not is_read_only(tool("get_docs", "cli_command"))
    assert not is_read_only(tool("fetch", "url", "method", "body"))


def test_an_annotation_outranks_the_name():
    assert is_read_only(tool("weather", readOnlyHint=True))
    assert not is_read_only(tool("search", readOnlyHint=False))
    assert not is_read_only(tool("search", destructiveHint=True))
    assert is_read_only(tool("search", title="Search"))


def test_the_first_server_keeps_a_name_that_clashes():
    tools = [("a", "search"), ("my wiki", "search"), ("a", "search_feeds"), ("a", "docs.read")]
    assert distinct_names(tools) == ["search", "my_wiki_search", "a_search_feeds", "docs_read"]


@given(st.lists(st.tuples(*[st.sampled_from(["a-b", "a_b", "検索", "", "x" * 70])] * 2)))
def test_names_are_always_distinct_and_acceptable(tools):
    names = distinct_names(tools)
    assert len({name.replace("-", "_") for name in names}) == len(tools)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names)
