import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from research.answers.extractive.results import as_text

PARSER = MarkdownIt("gfm-like")
PIECES = [
    *"\\`*_<>[]()!#-+=~|&:.1a あ",
    *[
        "**",
        "~~~",
        "```",
        "[2]",
        "[1, 2]",
        "<b>",
        "&amp;",
        "1.",
        "](x)",
        "https://a.example/b",
        "a@b.com",
        "www.a.com",
    ],
]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join).filter(str.strip))
@example("[x]: y")
@example("<a href=x>")
@example("< /b> a\\ b \\")
def test_any_passage_shows_as_itself_with_no_link_or_citation(text):
    tokens = PARSER.parse(f"> “{as_text(text)}” [7]")
    assert [token.type for token in tokens[:3]] == ["blockquote_open", "paragraph_open", "inline"]
    parts = tokens[2].children
    assert {part.type for part in parts} <= {"text", "code_inline"}
    assert "".join(part.content for part in parts) == f"“{' '.join(text.split())}” [7]"
    prose = " ".join(part.content for part in parts if part.type == "text")
    assert "[1" not in prose and "[2" not in prose and "://" not in prose


@pytest.mark.parametrize(
    "text",
    ["use attribute_not_exists", "256 (.25 vCPU) - 512", "image/tag & more", "345,600 (4 days)", "a < b"],
)
def test_what_markdown_would_not_act_on_is_left_alone(text):
    assert as_text(text) == text
