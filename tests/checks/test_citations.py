"""Citations and links must lead to retrieved sources, and cited figures must occur there."""

import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from research.checks.citations import check_citations, cited_numbers, renumbered
from research.run.code_spans import without_code
from research.run.records import Source

URL = "https://docs.aws.amazon.com/sqs/quotas_(fifo).html"
INVENTED = "https://invented.example/page"
SOURCES = {
    1: Source(1, "Quotas", URL, None, ["Up to 7001 queues, 3,000 messages, 1.50 GB and １２ hours."]),
    2: Source(2, "Launch", "https://aws.amazon.com/jp/新機能/", "2026-12-18", ["Now 90,000 a second."]),
    3: Source(3, "A tool's result", None, None, ["isAvailableIn"]),
}
MARKS = re.compile(r" ⚠ \(unverified link\)| ⚠ unverified(?: \d+(?:, \d+)*)?(?=[\]】］])")
RENDERER = MarkdownIt("gfm-like", {"html": False})


def kinds(answer):
    return [finding.kind for finding in check_citations(answer, SOURCES).findings]


@pytest.mark.parametrize(
    ("answer", "cited"),
    [
        ("Yes [1][3].", (1, 3)),
        ("Yes [1, 2].", (1, 2)),
        ("Yes [1–3].", (1, 2, 3)),
        ("はい【1】［２］。", (1, 2)),
        ("Yes[^2].", (2,)),
        (f"See [the page]({URL}).", (1,)),
        (f'See [the page](<{URL}#limits> "Title").', (1,)),
        (f"See <{URL}>, or {URL}.", (1,)),
        (f"詳細は{URL}を参照。", (1,)),
        ("See http://DOCS.aws.amazon.com/sqs/quotas_%28fifo%29.html", (1,)),
        ("See [this](https://aws.amazon.com/jp/%E6%96%B0%E6%A9%9F%E8%83%BD).", (2,)),
        ("Go to [the top](#top), and trust sqs.amazonaws.com in Node.js/Deno.", ()),
        (f"Run `curl {INVENTED} a[9]`.", ()),
        (f"Run ``a ` {INVENTED}\n[9]``.", ()),
        (f"```\n{INVENTED} [9]\n```\r\n\r\n    {INVENTED}", ()),
        (f"- Step\n\n  ~~~\n  {INVENTED}\n  ~~~", ()),
        (r"An escaped \[9].", ()),
    ],
)
def test_what_resolves_or_is_code_is_left_alone(answer, cited):
    checked = check_citations(answer, SOURCES)

    assert (checked.text, checked.cited, checked.findings) == (answer.replace("\r", ""), cited, ())


@pytest.mark.parametrize(
    ("answer", "marked"),
    [
        ("Yes [9].", "Yes [9 ⚠ unverified]."),
        ("Yes [0].", "Yes [0 ⚠ unverified]."),
        ("Yes [1, 9].", "Yes [1, 9 ⚠ unverified 9]."),
        (f"See {INVENTED}.", f"See {INVENTED} ⚠ (unverified link)."),
        (f"See [1]({INVENTED}).", f"See [1]({INVENTED}) ⚠ (unverified link)."),
        (f"See {URL}x", f"See {URL}x ⚠ (unverified link)"),
        ("See docs.aws.amazon.com/made/up.", "See docs.aws.amazon.com/made/up ⚠ (unverified link)."),
        ("See https://例え.jp/x now", "See https://例え.jp/x ⚠ (unverified link) now"),
        ("[a](javascript:alert(1))", "[a](javascript:alert(1)) ⚠ (unverified link)"),
        (f"`a\nb` {INVENTED} `c`", f"`a\nb` {INVENTED} ⚠ (unverified link) `c`"),
        ("| ` | [9] | ` |\n|-|-|-|", "| ` | [9 ⚠ unverified] | ` |\n|-|-|-|"),
    ],
)
def test_what_does_not_resolve_is_marked_in_place(answer, marked):
    assert (check_citations(answer, SOURCES).text, kinds(answer)) == (marked, ["unverified_citation"])


def test_the_mark_on_a_links_definition_shows_when_it_is_rendered():
    shown = RENDERER.render(check_citations(f"See [the docs].\n\n[the docs]: {INVENTED}", SOURCES).text)

    assert "</a> ⚠ (unverified link)" in shown
    assert ">the docs</a>" not in shown


def test_a_citation_repeated_is_marked_each_time_and_reported_once():
    checked = check_citations("A [9]. B [9].", SOURCES)

    assert (checked.text.count("⚠"), checked.unverified, len(checked.findings)) == (2, 1, 1)


@pytest.mark.parametrize(
    "answer",
    [
        "Up to 7,001 queues and 3000 messages [1].",
        "It holds 1.5 GB for 12 hours. [1]",
        "Bis zu 7.001 Warteschlangen und 1,5 GB [1].",
        "最大７，００１件です[1]。",
        "Since 2026-12-18 it takes 90,000, up from 3,000 [1][2].",
        "S3, IPv6 and t3.micro are names [1].",
        "4. A list's own number [1]",
        "An uncited 555. A cited 7001 [1].",
        "Pass `--max 555` [1].",
    ],
)
def test_a_figure_that_is_in_its_source_passes_however_it_is_written(answer):
    assert kinds(answer) == []


@pytest.mark.parametrize(
    ("answer", "figure"),
    [
        ("Up to 700 queues [1].", "700"),
        ("It holds 15 GB. [1] Next.", "15"),
        ("It lasts 12,000 hours [1].", "12,000"),
        ("It takes 90,000 [1]. So it does [2].", "90,000"),
        ("| Limit | 256KB | [1] |", "256"),
        ("最大500件です[1]。", "500"),
    ],
)
def test_a_figure_that_its_source_lacks_is_a_warning_and_changes_no_text(answer, figure):
    checked = check_citations(answer, SOURCES)

    assert [finding.detail for finding in checked.findings] == [f"The figure {figure} is not in source 1."]
    assert (checked.text, checked.unverified) == (answer, 0)


@given(
    st.integers(0, 10**12),
    st.integers(0, 10**12),
    st.sampled_from(["{}", "{:,}"]),
    st.sampled_from(["{}", "{:,}"]),
)
@example(7001, 7001, "{:,}", "{}")
def test_a_whole_number_is_supported_only_by_itself(claimed, held, claim_form, source_form):
    sources = {1: Source(1, "T", None, None, [f"It is {source_form.format(held)}."])}

    assert bool(check_citations(f"It is {claim_form.format(claimed)} [1].", sources).findings) == (
        claimed != held
    )


FRAGMENTS = [
    *["`", "``", "```", "~~~", "\n", "\n\n", " ", "    ", "> ", "- ", "# ", "*", "|", "\n|-|-|\n", "\\"],
    *["[", "]", "(", ")", "<", ">", "word", "語", ". ", "[1]", " [9]", f" {INVENTED} ", f"[a]({INVENTED})"],
]
markdown = st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join)


@given(markdown | st.text())
@settings(max_examples=300)
def test_checking_only_adds_marks_and_blanking_code_moves_nothing(answer):
    answer = re.sub(r"\r\n?", "\n", answer)
    checked = check_citations(answer, SOURCES)

    assert MARKS.sub("", checked.text) == answer
    assert (checked.text != answer) == bool(checked.unverified)
    assert all(after in (before, " ") for before, after in zip(answer, without_code(answer), strict=True))


@given(markdown)
@settings(max_examples=1000)
def test_whatever_a_renderer_shows_as_an_invented_link_or_citation_is_reported(answer):
    shown = re.sub(r"(?s)<code.*?</code>", "", RENDERER.render(answer))
    details = " ".join(finding.detail for finding in check_citations(answer, SOURCES).findings)

    assert f'href="{INVENTED}' not in shown or INVENTED in details
    assert " [9]" not in shown or "[9]" in details


@pytest.mark.parametrize(
    "unit",
    [
        "[",
        "](",
        "[1](",
        "\\`",
        "`a``",
        "\\",
        "> ",
        "- ",
        "[9]",
        "9 [1]. ",
        "1,",
        "[1-99,",
        "<a:",
        "http://.",
        "a.",
        "|a\n|-\n",
    ],
)
def test_a_hostile_answer_of_200_kb_is_checked_to_its_end(unit):
    """A quadratic step would take minutes on any of these."""
    checked = check_citations(f"{unit * (200_000 // len(unit))}\n\nLast {INVENTED}", SOURCES)

    assert checked.text.endswith(f"Last {INVENTED} ⚠ (unverified link)")
    assert len(checked.findings) <= 100


def test_a_range_is_spelled_out_unless_it_is_absurd():
    assert (cited_numbers("1, 3-5"), cited_numbers("1-999999")) == ([1, 3, 4, 5], [1, 999999])


def test_renumbering_leaves_code_alone():
    assert renumbered("A [5, 7]. B [6]. `x[5]`", {5: 1, 7: 2}) == "A [1][2]. B . `x[5]`"
