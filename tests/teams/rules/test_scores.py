"""A reviewer's score is read however it is written."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from research.teams.rules.review import read_score, score_in_prose

READ = {
    85: [
        85,
        85.0,
        85.9,
        "85",
        " 85 % ",
        "85/100",
        "85 / 100",
        "85 points out of 100",
        "8.5/10",
        "8,5/10",
        0.85,
    ],
    80: ["4/5", "4 of 5", "８０点", "評価は80点です", [80], {"Score": "80"}, {"coverage": 50, "total": 80}],
    69: [69.5, "coverage 40/55, authority 20/20, total: 69"],
    1: [1, "1", "1%"],
    0: [0, "0/100", "0.5%"],
    None: [None, True, "high", "", -5, 101, 950, "11/10", "3/0", float("nan"), [1, 2], {"gaps": 3}, "S3"],
}


@pytest.mark.parametrize("score", READ)
def test_a_score_is_read_in_each_form(score):
    assert [read_score(each) for each in READ[score]] == [score] * len(READ[score])


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ("I would give a score of 85.", 85),
        ("**Score**: 7/10", 70),
        ("Coverage score: 50\nAuthority score: 20\nOverall score: 92", 92),
        ("Coverage score: 50\nAuthority score: 20", None),
        ("The quota is 85 a second, and source 1 says so.", None),
        ("A queue holds a total of 10 messages.", None),
        ("I cannot score them without 3 more pages.", None),
    ],
)
def test_prose_counts_only_where_it_names_one_score(text, score):
    assert score_in_prose(text) == score


@given(st.lists(st.sampled_from([*"0159./,% -:点", "score", "total", " of "])).map("".join) | st.floats())
def test_whatever_is_given_a_score_is_from_0_to_100_or_none(value):
    assert all(
        score is None or 0 <= score <= 100 for score in (read_score(value), score_in_prose(str(value)))
    )
