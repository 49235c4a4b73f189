"""A reviewer's score, and the answer of a writer that is not trusted."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from research.answers.attribution import attributed
from research.run.records import Source
from research.teams.rules.scores import read_score, score_in_prose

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


SOURCES = {
    1: Source(1, "Logs", None, None, ["Lambda sends a function's logs to CloudWatch."]),
    2: Source(2, "SQS", None, None, ["A queue keeps a message for up to 14 days. The default is 4 days."]),
}


@pytest.mark.parametrize(
    ("written", "cited", "strays"),
    [
        ("SQS keeps a message for up to 14 days.", "SQS keeps a message for up to 14 days [2].", 0),
        ("## Answer\n\nThe default is 4 days [2].", None, 0),
        ("A queue keeps a message for up to 4 days", "A queue keeps a message for up to 4 days [2]", 1),
        ("A queue cannot keep a message for 14 days.", "A queue cannot keep a message for 14 days [2].", 1),
        ("Based on the documentation, the default is 4 days [2].", None, 0),
        (
            "Messages sit in queues until defaults expire.",
            "Messages sit in queues until defaults expire [2].",
            1,
        ),
        ("Bananas ripen in warm rooms.", None, 1),
    ],
)
def test_a_sentence_is_cited_by_rule_and_counted_if_it_departs_from_its_source(written, cited, strays):
    assert attributed(written, SOURCES, "How long can SQS keep a message?") == (cited or written, strays)
