"""Cutting Markdown into sections loses nothing, however it was streamed."""

import re

from hypothesis import given
from hypothesis import strategies as st
from textual.app import App

from tui.rendering.blocks import paragraphs
from tui.rendering.markdown_sections import SectionSplitter
from tui.rendering.theme import rich_theme

THEME = rich_theme(App())
BLOCKS = [
    "## w{}",
    "w{} with **bold** and `code` [1].",
    "- w{}\n- item\n  - inner",
    "1. w{}\n\n2. loose",
    "> w{}\n> quoted",
    "```python\nw{}\n\nprint(1)\n```",
    "| a | b |\n|---|---|\n| w{} | 2 |",
    "w{}\n---",
    "<div>w{}</div>",
    "    w{}",
]


def drawn(text, width=60, sections=None):
    return [
        line for section in sections or SectionSplitter().of(text) for line in section.lines(THEME, width)
    ]


def shown(text, width=60):
    return "\n".join(line.text for line in drawn(text, width))


def links(text):
    styled = [segment for line in drawn(text) for segment in line if segment.style]
    return {segment.text: segment.style.meta["link"] for segment in styled if "link" in segment.style.meta}


@given(st.lists(st.sampled_from(BLOCKS), min_size=1, max_size=8), st.integers(1, 30))
def test_streamed_text_ends_as_it_would_whole(blocks, chunk):
    text = "\n\n".join(block.format(number) for number, block in enumerate(blocks))
    streamed = SectionSplitter()
    for end in range(0, len(text), chunk):
        streamed.of(text[:end])
    assert streamed.of(text) == SectionSplitter().of(text)
    assert re.findall(r"w(\d)", shown(text)) == [str(number) for number in range(len(blocks))]


def test_long_blocks_are_cut_into_small_sections_and_lose_nothing():
    names = [f"n{number}x" for number in range(1500)]
    for text in (
        "| h |\n|---|\n" + "".join(f"| {name} |\n" for name in names),
        "```\n" + "\n".join(names) + "\n```",
        "".join(f"- {name}\n" for name in names),
        " ".join(names),
    ):
        assert max(len(section.plain) for section in SectionSplitter().of(text)) < 6000
        assert re.findall(r"n\d+x", shown(text)) == names


def test_a_long_word_in_a_narrow_table_is_folded_not_cut():
    assert shown(f"| a | b |\n|---|---|\n| {'q' * 80} | {'z' * 80} |", 30).count("q") == 80


def test_citations_and_links_carry_their_targets():
    text = "One [1], some [2, 3], not `[4]` or \\[5], [page][ref], https://a.example/x\n\n[ref]: https://b.example"
    assert links(text) == {
        "[1]": "source:1",
        "[2, 3]": "source:2",
        "page": "https://b.example",
        "https://a.example/x": "https://a.example/x",
    }


@given(st.text("ab \n", max_size=50), st.integers(1, 300), st.lists(st.integers(0, 9000), unique=True))
def test_a_passage_marks_exactly_its_spans(unit, repeats, cuts):
    text, cuts = unit * repeats, sorted(cuts)
    spans = list(zip(cuts[::2], cuts[1::2], strict=False))
    parts = [
        part for block in paragraphs(text, marked=[(*span, "lost") for span in spans]) for part in block.parts
    ]

    def joined(pieces):
        return "".join(pieces).replace("\n", "")

    assert joined(piece for piece, _ in parts) == joined(text)
    assert joined(piece for piece, role in parts if role == "lost") == joined(text[a:b] for a, b in spans)
