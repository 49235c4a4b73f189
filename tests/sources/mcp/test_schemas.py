"""Every schema becomes one that models take, and that still says what the tool wants."""

import re

import ollama
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from strands.tools.tools import normalize_schema

from research.sources.mcp.schemas import accepted_schema, with_accepted_names
from research.sources.phrase_search import phrase_arguments
from research.text.display import as_json
from tests.support.knowledge import NUMBER, TEXT

BY_QUERY = {"properties": {"query": TEXT}, "required": ["query"]}
BY_ID = {"properties": {"id": NUMBER}, "required": ["id"]}


def mode(name, option):
    return {"allOf": [option, {"properties": {"mode": {"const": name}}, "required": ["mode"]}]}


@pytest.mark.parametrize(
    ("written", "arguments"),
    [
        ({"anyOf": [BY_ID, BY_QUERY]}, {"query": "x"}),
        ({"oneOf": [mode("get", BY_ID), mode("search", BY_QUERY)]}, {"query": "x", "mode": "search"}),
        ({"allOf": [BY_QUERY, {"properties": {"limit": NUMBER}}]}, {"query": "x", "limit": 4}),
        ({"$ref": "#/definitions/In", "definitions": {"In": BY_QUERY}}, {"query": "x"}),
        (
            {
                "properties": {"params": {"$ref": "#/$defs/In"}},
                "required": ["params"],
                "$defs": {"In": BY_QUERY},
            },
            {"params": {"query": "x"}},
        ),
        (
            {"properties": {"search_mode": TEXT, "query": {"type": "STRING"}}, "required": None},
            {"query": "x"},
        ),
        (
            {"properties": {"words": {"required": True}, "k": NUMBER | {"maximum": "9"}}},
            {"words": "x", "k": 4},
        ),
        (
            {"properties": {"q": "str", "in": TEXT | {"default": "all"}}, "required": ["q", "in"]},
            {"q": "x", "in": "all"},
        ),
    ],
)
def test_a_phrase_can_be_put_to_it(written, arguments):
    assert phrase_arguments("search", accepted_schema(written)[0], "x") == arguments


def test_a_choice_at_the_top_is_put_into_words():
    schema, note = accepted_schema({"oneOf": [mode("get", BY_ID), mode("search", BY_QUERY)]})
    assert schema["required"] == ["mode"]
    assert schema["properties"] == {"id": NUMBER, "query": TEXT, "mode": TEXT | {"enum": ["get", "search"]}}
    assert note == 'Give exactly one of these: id with mode="get"; query with mode="search".'


def test_old_drafts_and_recursion_keep_their_meaning():
    fields = {
        "size": NUMBER | {"minimum": 0, "exclusiveMinimum": True},
        "pair": {"type": "array", "items": [TEXT, NUMBER]},
        "and": {"type": "array", "items": {"$ref": "#"}},
    }
    accepts = Draft202012Validator(accepted_schema({"properties": fields})[0]).is_valid
    assert accepts({"size": 1, "pair": ["a", 1], "and": [{"and": [{"and": [{"size": 1}]}]}]})
    assert not any(map(accepts, [{"size": 0}, {"pair": [1]}, {"and": [{"and": [{"and": [{"size": 0}]}]}]}]))


def test_an_optional_choice_survives_strands_and_ollama():
    field = {"anyOf": [{"$ref": "#/$defs/Sort"}, {"type": "null"}], "default": None, "description": "Order"}
    schema, _ = accepted_schema({"properties": {"sort": field}, "$defs": {"Sort": {"enum": [1, 2]}}})
    sent = ollama.Tool.Function.Parameters(**normalize_schema(schema)).model_dump(exclude_none=True)
    assert sent["properties"] == {"sort": {"type": "number", "enum": [1, 2], "description": "Order"}}


def test_references_that_multiply_stay_small():
    shapes = {
        f"{n}": {"properties": {key: {"$ref": f"#/$defs/{n + 1}"} for key in "abcdef"}} for n in range(40)
    }
    assert len(as_json(accepted_schema({"$ref": "#/$defs/0", "$defs": shapes}))) < 200_000


KEYS = "type properties required items anyOf oneOf allOf not if then enum const $ref $defs pattern minLength"
LEAVES = ["array", "object", "any", "#", "#/$defs/$top", "#/anyOf/0", "\\p{L}", "", -1, 1.5, True, None]
ANYTHING = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from([*KEYS.split(), "$top", "top", "語"]), inner, max_size=5)
    ),
)


@given(ANYTHING, ANYTHING)
def test_anything_becomes_a_schema_that_models_take(top, field):
    for written in (top, {"properties": {"$top": field, "top": top}}):
        schema, _ = with_accepted_names(accepted_schema(written)[0])
        Draft202012Validator.check_schema(schema)
        ollama.Tool.Function.Parameters(**normalize_schema(schema))
        assert schema["type"] == "object" and not schema.keys() & {"anyOf", "oneOf", "allOf", "not", "enum"}
        assert all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name) for name in schema["properties"])
        phrase_arguments("search", schema, "x")
    phrase_arguments("search", top if isinstance(top, dict) else {"properties": {"q": field}}, "x")
