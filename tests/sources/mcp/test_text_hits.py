"""Hits in every layout become the same sources, and a page stays whole."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from research.sources.mcp.results import McpCall, read_text

A, B = "https://kb.example.com/a", "https://kb.example.com/b"
# Each lays out one hit. Its `n` is the rank, and `at` the address or path.
LAYOUTS = [
    "{n}. {title} ({at})\n{text}\n",
    "{n}. {title} ({at})\n\n{text}\n\n",
    "{n}) **[{title}]({at})** (score: 0.9)\n   > {text}\n",
    "1. [{title}]({at}): {text}\n",
    "{n}. {title}\n   URL: {at}\n   Summary: {text}\n\n",
    "{n}. **{title}**\n   - **Source:** {at}\n   - {text}\n",
    "[{n}] {title} - {at}\n{text}\n\n",
    "- [{title}]({at}) — {text}\n",
    "* {title}\n  <{at}>\n  {text}\n",
    "## [{title}]({at})\n\n{text}\n\n",
    "### {title}\n\nSource: {at}\n\n{text}\n\n--------\n\n",
    "## Result {n}: {title}\n**URL**: {at}\n\n{text}\n\n",
    "Result {n}:\nTitle: {title}\nLink: {at}\nScore: 0.5\nSnippet: {text}\n\n",
    "Title: {title}\r\nDescription: {text}\r\nURL: {at}\r\n\r\n",
    "--- Result {n} ---\nTitle: {title}\nURL: {at}\n{text}\n",
    "- title: {title}\n  path: {at}\n  text: {text}\n",
    "URL: {at}\nTitle: {title}\nContent:\n{text}\n",
    "File: {at}\n{text}\n---\n",
    "{title}\n{at}\n{text}\n\n",
    "{title} ({at})\n{text}\n\n",
    "{at}:\n{text}\n\n---\n",
    "{n}. {at}  (score 9.0, 3/5 words)\n   > {text}\n\n",
    "{n}. **{at}**\n{text}\n\n",
    "{n}. `{at}`\n{text}\n",
    "- {at} - {text}\n",
    "## {at}\n{text}\n\n",
    "--- {at} ---\n{text}\n",
    "<result><title>{title}</title><url>{at}</url><snippet>{text}</snippet></result>",
    '<document source="{at}" title="{title}">\n{text}\n</document>\n',
    '{{"title": "{title}", "url": "{at}", "text": "{text}"}}\n',
    '{{"page_content": "{text}", "metadata": {{"source": "{at}", "title": "{title}"}}}}',
    '{{\n  "content": {{"text": "{text}"}},\n  "location": {{"uri": "{at}"}}\n}},\n',
]
LEAD_INS = ["", "Found 2 results:\n\n", "# Search results\n\nQuery: quotas\n\n"]


def read(text, tool="search", **arguments):
    return read_text(text if isinstance(text, str) else json.dumps(text), McpCall("kb", tool, arguments))


def places(found):
    return [passage.url or passage.title.removeprefix("kb: ") for passage in found.passages]


def laid_out(layout, hits):
    return "".join(layout.format(n=n, at=at, title=t, text=x) for n, (at, t, x) in enumerate(hits, 1))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_hit_is_a_source_with_its_own_place_and_text(layout):
    for one, other in [(A, B), ("docs/a.md", "b.md"), ("docs/on call.md", "Team notes/a b.md")]:
        for lead_in in LEAD_INS:
            hits = [(one, "Query results", "It is 300 a second."), (other, "More", "Batches hold ten.")]
            found = read(lead_in + laid_out(layout, hits))
            assert places(found) == [one, other]
            for passage, (at, title, text) in zip(found.passages, hits, strict=True):
                assert passage.text.endswith(text) and at not in passage.text
                assert "{title}" not in layout or title in passage.title + passage.text


WORDS = st.lists(st.sampled_from(["quota", "Tokyo", "7,001", "保持期間", "a/b", "(new)", "v1.2"]), min_size=1)
PLACES = st.sampled_from([A, f"{B}?q=1&r=2#top", f"{A}_(queue)", "notes/a.md", "/srv/メモ/b.txt"])


@given(st.sampled_from(LAYOUTS), st.lists(st.tuples(PLACES, WORDS, WORDS), min_size=1, max_size=5))
def test_no_text_is_credited_to_another_hit(layout, drawn):
    hits = [(at, "On " + " ".join(t), f"Hit{n} {' '.join(x)}.") for n, (at, t, x) in enumerate(drawn)]
    found = read(laid_out(layout, hits))
    assert places(found) == [at for at, _, _ in hits]
    for passage, (_, _, text) in zip(found.passages, hits, strict=True):
        assert text in passage.text and passage.text.count("Hit") == 1


PIECES = [
    "\n",
    "\n\n",
    " ",
    "1. ",
    "2. ",
    "- ",
    "## ",
    "Title:",
    "URL: ",
    "Text: ",
    "```",
    "---",
    "**",
    "a.md",
]
PIECES += [A, "http://[", "\ud800", *'[](){}:,"x', json.dumps({"url": A, "text": "y"})]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.sampled_from(["search", "get"]))
def test_any_text_gives_sound_passages_or_a_remark(text, tool):
    found = read(text, tool)
    assert found.passages or found.remark
    for passage in found.passages:
        assert passage.title.encode() and passage.text.strip().encode()
        assert passage.url is None or passage.url.startswith("http")


@pytest.mark.parametrize("tool", ["search", "get_page"])
@pytest.mark.parametrize(
    "page",
    [
        f"# Quotas\n\nIt is 300.\n\n## See also\n\n- [One]({A}): a guide\n- [Two]({B}): another",
        f"# Quotas\n\n1. [One]({A})\n2. [Two]({B})\n\nIt is 300.",
        f"It is 300, as {A} says.\n\nBatches hold ten; see {B}.",
        f'Send this.\n\n```json\n{{"url": "{A}", "text": "x"}}\n```',
        f"# Links\n\n- [One]({A}): a guide\n- [Two]({B}): another",
        f"- [Home]({A})\n- [Guides]({B})\n\n# Quotas\n\nIt is 300.",
        "1. [Limits](#limits): the figures\n2. [Prices](#prices): the cost\n\nIt is 300.",
        "docs/a.md\ndocs/b.md",
    ],
)
def test_a_page_that_holds_links_is_one_source(page, tool):
    assert [passage.text for passage in read(page, tool).passages] == [page]


def test_what_was_read_by_its_address_or_path_is_one_source_even_if_it_is_only_a_list():
    links = f"- [One]({A}): a guide\n- [Two]({B}): another"
    assert places(read(links, "fetch", url=A)) == [A]
    assert places(read(links, "read_file", path="docs/links.md")) == ["docs/links.md"]
    assert places(read({"fm": {}, "content": links}, "read_note", path="my links.md")) == ["my links.md"]


def test_a_passage_keeps_its_own_lists_headings_and_code():
    inner = f"Steps:\n1. Open it.\n2. Close it.\n\n## Notes\n\n```\n2. Example ({B})\n```"
    one, other = read(f"1. Quotas ({A})\n{inner}\n\n2. More ({B})\nTen.").passages
    assert (one.text, other.text) == (inner, "Ten.")
    links = f"1. [x]({A}x)\n2. [y]({A}y)\n3. [z]({A}z)"
    assert places(read(f"Our wiki\n\n1. Quotas ({A})\n{links}\n\n2. More ({B})\nTen.")) == [A, B]


@pytest.mark.parametrize(
    "given",
    [
        f"| Title | URL | Snippet |\n|---|---|---|\n| One | {A} | a \\| b |\n| Two | {B} | c |",
        f"Results:\n\n| Page | Text |\n|:-:|-|\n| [One]({A}) | a \\| b |\n| [Two]({B}) | c |",
        f'<hits><hit><link>{A}</link>a | b</hit><hit url="{B}"><![CDATA[c]]></hit></hits>',
        {"ids": [["1", "2"]], "documents": [["a | b", "c"]], "metadatas": [[{"url": A}, {"source": B}]]},
    ],
)
def test_tables_elements_and_parallel_lists_are_hits(given):
    assert [(each.url, each.text) for each in read(given).passages] == [(A, "a | b"), (B, "c")]


@pytest.mark.parametrize(
    ("text", "failed"),
    [
        ("Search failed: 401 Unauthorized", True),
        ("Request failed with status code 500", True),
        ("The upstream request timed out.", True),
        ("HTTP 503 Service Unavailable", True),
        ("The deploy failed on Friday because the disk was full.", False),
        ("500 requests a second are allowed.", False),
    ],
)
def test_an_error_in_plain_words_is_no_source(text, failed):
    assert (read(text).failed, bool(read(text).passages)) == (failed, not failed)


def test_one_odd_hit_costs_only_itself():
    found = read(f"1. Quotas ({A})\n300.\n2. Draft\n8000.\n3. More ({B})\nTen.")
    assert (places(found), found.passages[0].text) == ([A, "Draft", B], "300.")
    one, other = (json.dumps({"url": url, "text": "x"}) for url in (A, B))
    assert places(read(f'{one}\n{{"url": cut\n7\n{other}')) == [A, B]
    assert places(read(f"Found 2:\n```json\n[{one}, null, {other}]\n```")) == [A, B]


@pytest.mark.parametrize(
    ("tool", "result"),
    [
        ("get_notes", [{"path": "docs/a.md", "text": "x"}, {"path": "docs/on call.md", "text": "y"}]),
        (
            "get_notes",
            {"ok": [{"file": f"docs/{n}.md", "content": "x"} for n in ("a", "on call")], "err": []},
        ),
        ("search", [{"p": f"docs/{n}.md", "ex": "x", "uri": "app://7"} for n in ("a", "on call")]),
        ("search", [{"uri": f"file://docs/{n}.md", "text": "x"} for n in ("a", "on%20call")]),
        ("search", ["A (docs/a.md)\nTen.", "B (docs/on call.md)\nTwelve."]),
        ("search", "docs/a.md:4:Ten.\ndocs/on call.md:12:Twelve."),
        (
            "search",
            "### [notes] docs/a.md#L5 — A (Score: 4)\n\n## A\n\nTen.\n\n### docs/on call.md\n\nTwelve.",
        ),
    ],
)
def test_files_are_named_by_their_paths(tool, result):
    assert places(read(result, tool)) == ["docs/a.md", "docs/on call.md"]


def test_a_name_with_spaces_and_no_folder_is_whole_and_prose_is_no_name():
    assert places(read("1. On call.md (score 9)\nTen.\n2. My rota.md (score 3)\nTwo.")) == [
        "On call.md",
        "My rota.md",
    ]
    found = read(
        "A (docs/a.md)\nTen.\nLimits apply (see docs/c.md)\nThey are in docs/d.md\n\nB (docs/b.md)\nTwo."
    )
    assert places(found) == ["docs/a.md", "docs/b.md"]


def test_a_line_that_repeats_the_query_is_no_part_of_the_passage():
    found = read("1 note matched ['page', 'escalate']:\n\nA page escalates after 12 minutes.")
    assert [passage.text for passage in found.passages] == ["A page escalates after 12 minutes."]
    assert found.remark == "1 note matched ['page', 'escalate']:"
    assert read("Escalation:\n\nAfter 12 minutes.").passages[0].text.startswith("Escalation:")


@pytest.mark.parametrize("layout", ["1. Notes ({})\nTen.", "1. `{}`\nTen."])
@pytest.mark.parametrize("name", ["2026-01-01 - Standup.md", "v1.x notes.md", "[draft] a.md", "a  b.md"])
def test_a_path_between_brackets_is_whole(layout, name):
    assert places(read(layout.format(f"docs/{name}"))) == [f"docs/{name}".replace("  ", " ")]
