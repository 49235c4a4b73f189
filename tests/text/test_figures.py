import pytest
from hypothesis import given
from hypothesis import strategies as st

from research.text.figures import figures_in


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("1,209,600", 1_209_600),
        ("1,024.5", 1024.5),
        ("1.209.600", 1_209_600),
        ("1.5 million", 1_500_000),
        ("1.5M", 1_500_000),
        ("30k", 30_000),
        ("40 cents", 0.4),
        ("１５０万", 1_500_000),
        ("4万3200", 43_200),
        ("1億2千万", 120_000_000),
    ],
)
def test_a_figure_is_read_whole(written, value):
    text = f"about {written} or so"
    (figure,) = figures_in(text)
    assert (text[figure.start : figure.end], figure.value) == (written, value)


def test_a_unit_is_no_scale():
    assert [figure.value for figure in figures_in("5MB, 5m, 5KB, 1,5 GB")] == [5, 5, 5, 1.5]


def test_a_point_may_part_thousands():
    assert [figure.values for figure in figures_in("3.000 and 0.125")] == [(3, 3000), (0.125,)]


def test_words_are_read_on_request():
    text = "Twenty-five of them, 二十四時間, 十, up to an hour, someone"
    assert not list(figures_in(text))
    assert [figure.value for figure in figures_in(text, spelled=True)] == [25, 24, 10, 1]


def test_digits_in_a_name_are_told_apart():
    assert [figure.in_name for figure in figures_in("S3 holds 5 TB、最大10")] == [True, False, False]


@given(st.text("019,. kMGB万千十二-"))
def test_any_text_can_be_read(text):
    assert all(figure.value >= 0 for figure in figures_in(text, spelled=True))
