"""A figure must be in the source that it rests on, and one that is right raises no alarm."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from research.answers.citations import check_citations
from research.run.records import Source

URL = "https://docs.aws.amazon.com/sqs/quotas.html"
QUOTAS = "The quota is 7001 a second. Up to 3,000 messages of 1.50 GB are kept for １２ hours, or four days."
SOURCES = {
    1: Source(1, "Quotas", URL, None, [QUOTAS]),
    2: Source(2, "Launch", None, "2026-12-18", ["Since March 5, 2025 it takes 90,000, or 2 million in all."]),
    3: Source(3, "API", None, None, ["DelaySeconds: 0 to 900. Size in bytes: at most 262144. python3.14"]),
}
MARK = " ⚠ (not in the source)"


def checked(answer):
    return check_citations(answer, SOURCES, "We have 45,000 items and wait 2 weeks.", "2027-01-09")


@pytest.mark.parametrize(
    "answer",
    [
        "Up to 7,001 a second and 3000 messages [1].",
        "It holds 1.5 GB for 12 hours. [1]",
        "Bis zu 7.001 Warteschlangen und 1,5 GB [1].",
        "最大７，００１件、3千通です[1]。",
        "Since 2026-12-18 it takes 90K, up from 3,000 [1][2].",
        "2025年3月5日から9万件、合計200万件です[2]。",
        "S3, IPv6, t3.micro, us-east-1, SHA-256, Route 53 and 10.0.0.0/16 are names [1].",
        "4. A list's own number [1]\n\n## Step 14\n\n**15.** Next",
        "That is 3,000 × 1.5 GB = 4.39 TB [1]. Use Python 3.12 on port 443. 十二時間で十分です[1]。",
        "Pass `--max 555` [1].",
        "It is kept 43,200 seconds (720 minutes), or 4 days, a 96-hour span [1].",
        "The delay is 0–15 minutes, and the size 256 KB (about 0.26 MB) [3].",
        "9万件と7,001件です[1、2]。",
        "| 5 | It has 11 nines, in 4 steps | 7001 [1] |",
        "最大15分、256KBです[3]。",
        "That is 420,060 per minute, and 1,536 MB [1].",
        "Your 45,000 items are over it, and so are your 14 days [1].",
        "Your items need 15 batches of 3,000 [1].",
        "That is 3,000 × 4 = 12,000 [1].",
        "It takes Python 3.14 [3]. There are 2 ways. For example, set it to 55.",
        "As of 2027-01-09, in 2027, it is 7001 [1].",
        "It takes 90,000. See the launch [1].",
    ],
)
def test_a_right_figure_is_left_alone_however_it_is_written(answer):
    assert (checked(answer).text, checked(answer).findings) == (answer, ())


@pytest.mark.parametrize(
    "answer",
    [
        "The quota is 8000^ a second [1].",
        "It holds **15 GB**^. [1] Next.",
        "It lasts 12 days^ [1].",
        "It lasts 43,000 seconds^, or thirty days^ [1].",
        "The delay is up to 20 minutes^ [3].",
        "It takes 90,000^ [1]. So it does [2].",
        "It is `1800`^ at most [3].",
        "It is 99.9%^ sure, with a 30-day^ trial [1].",
        "It costs $0.45^ a month [1].",
        "It takes 7001^ requests per minute [1]. 毎分7001^件です[1]。",
        "It holds 12^ queues, and is 7001%^ faster [1].",
        "It lasts up to an hour^ [1]. 最大で二十四時間^です[1]。",
        "| Item | Max (days) |\n|-|-|\n| Kept | 4 [1] |\n| Hidden | 12^ [1] |",
        "最大500^件です[1]。",
        "**It is 8000^.** The page says so [1].",
        f"The [quota]({URL}) [1] is 90,000^.",
        "| Limit | Value |\n|-|-|\n| Size. At most | 256KB^ [1] |",
        "The limits [1]:\n\n| Limit | Value |\n|-|-|\n| Rate | 7001 |\n| Count | 90,000^ |",
        "| Limit | Value |\n|-|-|\n| Count | 90,000^ |\n\nSource: [1]",
        "The limits [1]:\n\n- Count: 9^\n- Rate: 7001",
        f"It is 90,000^ {URL} [1]. 最大500^件{URL} [1]",
        "The token 84736251-abcdef^ [1].",
    ],
)
def test_a_figure_that_its_source_lacks_is_marked_where_it_stands(answer):
    result = checked(answer.replace("^", ""))

    assert (result.text, result.unsupported) == (answer.replace("^", MARK), answer.count("^"))


def test_a_figure_cited_only_by_a_link_is_held_against_that_page():
    result = checked(f"It is 90,000 ([quotas]({URL})).")

    assert result.text == f"It is 90,000{MARK} ([quotas]({URL}) [1])."
    assert [finding.detail for finding in result.findings] == ["The figure 90,000 is not in source 1."]


@given(
    st.integers(0, 10**11),
    st.integers(0, 10**11),
    st.sampled_from(["{}", "{:,}"]),
    st.sampled_from(["{}", "{:,}"]),
)
@example(7001, 7001, "{:,}", "{}")
def test_a_whole_number_is_supported_only_by_itself(claimed, held, claim_form, source_form):
    sources = {1: Source(1, "T", None, None, [f"It is {source_form.format(held)}."])}

    assert check_citations(f"It is {claim_form.format(claimed)} [1].", sources).unsupported == (
        claimed != held
    )


@given(
    st.integers(1, 10**4),
    st.sampled_from([("minutes", 60), ("hours", 3600), ("days", 86_400)]),
    st.integers(0, 1),
)
def test_a_conversion_passes_only_when_it_is_right(count, unit, error):
    sources = {1: Source(1, "T", None, None, [f"It lasts {count} {unit[0]}."])}

    assert check_citations(f"It lasts {count * unit[1] + error:,} seconds [1].", sources).unsupported == error
