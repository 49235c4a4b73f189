"""Markdown is drawn as models mean it, and cutting it into sections loses nothing."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from textual.app import App

from tui.rendering.blocks import Link, paragraphs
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


def drawn(text, width=60):
    return [line for section in SectionSplitter(sources=5).of(text) for line in section.lines(THEME, width)]


def shown(text, width=60):
    return "\n".join(line.text for line in drawn(text, width))


def links(text):
    styled = [segment for line in drawn(text) for segment in line if segment.style]
    return {segment.text: Link.of(segment.style) for segment in styled if "link" in segment.style.meta}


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


def test_a_link_in_the_text_cannot_imitate_a_citation():
    assert links("[it](citation:0) [1]") == {"it": Link("address", "citation:0"), "[1]": Link("citation", 0)}


def test_citations_and_links_carry_their_targets():
    text = (
        "One [1], some [2, 3], not `[4]`, \\[5] or [9], [page][ref], 詳細はhttps://a.example/xを参照 "
        "![A chart](https://c.example)\n\n[ref]: https://b.example\n[1]: https://d.example"
    )
    assert links(text.replace("参照 ", "参照\n")) == {
        "[1]": Link("citation", 0),
        "[2]": Link("citation", 1),
        "[3]": Link("citation", 2),
        "page": Link("address", "https://b.example"),
        "https://a.example/x": Link("address", "https://a.example/x"),
        "[image: A chart]": Link("address", "https://c.example"),
    }


@pytest.mark.parametrize(
    ("text", "bold", "italic"),
    [
        ("**「保持期間」**は14日です", "「保持期間」", ""),
        ("最大は**14日（約2週間）**、既定は**「4日」**です", "14日（約2週間）「4日」", ""),
        ("これは*「注意」*です", "", "「注意」"),
        ("**Note:**text and **50%**of it", "Note:50%", ""),
        ("**S**imple **Q**ueue", "SQ", ""),
        ("***both*** and **a *b* c**", "botha b c", "bothb"),
        ("**Allow s3:Get* only** or **s3:List***", "Allow s3:Get* onlys3:List*", ""),
        ('*As of today.* (*so*) *"said"* _it_ __two words__', "two words", 'As of today.so"said"it'),
        ("<b>bold</b> <i>slanted</i> **https://a.example/x**", "boldhttps://a.example/x", "slanted"),
    ],
)
def test_emphasis_is_what_was_meant(text, bold, italic):
    parts = [part for line in drawn(text, 200) for part in line if part.style]
    assert "".join(part.text for part in parts if part.style.bold) == bold
    assert "".join(part.text for part in parts if part.style.italic) == italic


@pytest.mark.parametrize(
    "text",
    [
        "17*23 and 4*5, 2**10 and 3**4, a * b * c, (a+b)*(c+d)*e",
        "s3:Get* and s3:List*, s3:*, ec2:Describe*.",
        '"Action": "*", "Resource": "*" and (*) or (*)',
        "*.example.com and logs/*, src/**/*.js and lib/**/*.ts",
        "cron(*/5 * * * ? *) and f(*args, **kwargs) or g(*args, **kwargs)",
        "__init__ and __main__.py, MY_ENV_VAR, _id and s3:Get*",
        "Use <bucket-name>, <code>, <details> or <arn:aws:iam::1:role/x> <me@example.com>",
        "<Code>AccessDenied</Code> <script>x</script> handlers[name](event)",
        "Dear Ann,\nIt works.\nRegards,\nTaro",
        "[Name]: Taro",
    ],
)
def test_text_stays_as_it_was_written(text):
    assert "\n".join(line.text.rstrip() for line in drawn(text, 200)[1:]) == text


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("| h |\n|-|\n| one<br>two<br/>3<BR />4 |", ["h", "one", "two", "3", "4"]),
        ("| h |\n|-|\n| <ul><li>one</li><li>two</li></ul> |", ["h", "• one", "• two"]),
        ("Limits:\n| a | b |\n|-|-|\n| 1 | 2 |\nSo it is", ["Limits:", "a b", "1 2", "So it is"]),
        ("- Limits:\n| a | b |\n|-|-|\n| 1 | 2 |", ["• Limits:", "a b", "1 2"]),
        ("- [ ] to do\n- [x] done", ["☐ to do", "☑ done"]),
        ("<details>\n<summary>More</summary>\n\nHidden\n\n</details>", ["More", "Hidden"]),
        ("> [!NOTE]\n> Mind it<sup>[1]</sup>", ["▌ Note:", "▌ Mind it[1]"]),
    ],
)
def test_what_else_models_write(text, rows):
    assert [" ".join(line.text.split()) for line in drawn(text) if line.text.strip(" ─")] == rows


def test_a_line_after_a_table_is_no_row_and_japanese_fills_its_lines():
    assert len(SectionSplitter().of("| a | b |\n|-|-|\n| 1 | 2 |\nSo it is")) == 2
    lines = [line.text.rstrip() for line in drawn("SQS のメッセージは、最大で十四日間保持されます。", 22)]
    assert lines[1:] == ["SQS のメッセージは、最", "大で十四日間保持されま", "す。"]


SIGNS = [
    "*",
    "**",
    "***",
    "_",
    "~~",
    "`",
    "<b>",
    "</b>",
    "<li>",
    "</li>",
    "<br>",
    "[1]",
    "[",
    "]",
    "(",
    ")",
    "![",
    "|",
    "-",
    ">",
    "#",
    "a",
    "日本",
    "https://a.b",
    "&#27;",
    "⚠",
    "\\",
]


@given(st.lists(st.sampled_from([*SIGNS, " ", "\n", "\n|-|\n"])).map("".join))
def test_any_mixture_draws_as_text(text):
    assert all(line.text.isprintable() for line in drawn(text))
    assert all(each.number == 1 for section in SectionSplitter(1).of(text) for each in section.citations)


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        ("Queues help. It is **14** days [1][2]. More.", ["It is 14 days"] * 2),
        ("- Keeps 14 days [1]\n- Hides 30 s [2]", ["Keeps 14 days", "Hides 30 s"]),
        ("|a|b|c|\n|-|-|-|\n| Kept | 4 days [1] | 14 days [2] |", ["Kept 4 days", "Kept 14 days"]),
        ("|a|b|c|\n|-|-|-|\n| Kept | 4 days | [1] |", ["Kept 4 days"]),
        ("> It is kept. It is 4 days. [1]", ["It is kept. It is 4 days."]),
        ("> It is 4 days.\n>\n> [1]", ["It is 4 days."]),
        ("- [1] A title <https://a.example>", [""]),
    ],
)
def test_each_citation_has_its_own_claim(text, claims):
    assert [each.claim.strip() for each in SectionSplitter(2).of(text)[0].citations] == claims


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
