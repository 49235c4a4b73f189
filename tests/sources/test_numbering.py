"""Numbering what was found, and choosing what fits."""

from hypothesis import given
from hypothesis import strategies as st

from research.run.records import Source
from research.run.state import RunState
from research.sources.numbering import enter, within_budget
from research.sources.passages import Passage

FILLER = "Buckets hold objects in a Region. " * 22


def entered(*passages):
    state = RunState()
    return [enter(passage, "agent", state.sources, state.apply) for passage in passages], state.sources


def source(number, *passages, found_by="agent"):
    return Source(number, "Page", None, None, list(passages), found_by)


def test_a_whole_page_takes_the_place_of_the_hit_that_was_cut_from_it():
    numbers, sources = entered(Passage("A", "a", "middle"), Passage("A, read", "a", "start middle end"))

    assert (numbers, sources[1].passages) == ([1, 1], ["start middle end"])


def test_results_with_no_address_are_told_apart_by_their_credit():
    numbers, _ = entered(*(Passage(title, None, "text") for title in ("regions", "skills", "regions")))

    assert numbers == [1, 2, 1]


@given(st.lists(st.builds(Passage, st.just("T"), st.sampled_from("abcd"), st.text("xy ", min_size=1))))
def test_pages_are_numbered_as_they_arrive_and_no_text_is_lost(passages):
    numbers, sources = entered(*passages)

    pages = list(dict.fromkeys(passage.url for passage in passages))
    assert numbers == [pages.index(passage.url) + 1 for passage in passages]
    assert all(
        passage.text in sources[number].text for number, passage in zip(numbers, passages, strict=True)
    )


def test_the_relevant_part_of_a_long_page_is_kept_and_the_rest_is_named():
    page = source(2, FILLER, FILLER, "可視性タイムアウトは30秒です。", FILLER)
    fitting, left_out = within_budget([source(1, FILLER), page], "可視性タイムアウト", 1000)

    assert "30秒" in fitting[-1].text
    assert left_out == (
        "Left out to fit 1,000 characters, least relevant first: all of source 1; part of source 2."
    )


def test_among_equals_an_earlier_questions_source_gives_way():
    fitting, _ = within_budget([source(1, FILLER, found_by=None), source(2, FILLER)], "queue", 1000)

    assert [each.id for each in fitting] == [2]


@given(
    st.lists(st.lists(st.sampled_from(["queue ", "語", "\n\n", "x" * 900, FILLER]), min_size=1, max_size=9)),
    st.integers(1000, 5000),
)
def test_a_selection_fits_and_says_so_exactly_when_something_is_missing(texts, budget):
    sources = [source(number, "".join(parts)) for number, parts in enumerate(texts, 1)]
    fitting, left_out = within_budget(sources, "queue", budget)

    def words(some):
        return "".join("".join(each.text for each in some).split())

    assert sum(len(each.text) for each in fitting) <= budget
    assert all(part in sources[each.id - 1].text for each in fitting for part in each.passages)
    assert words(fitting) == words(sources) or left_out


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(1, 10)), min_size=1))
def test_a_page_is_read_in_part_until_each_of_its_characters_has_been_read(readings):
    page = "0123456789"
    spans = [(start, start + size if start + size < len(page) else None) for start, size in readings]
    _, sources = entered(*(Passage("T", "a", page[slice(*span)], read=(span,)) for span in spans))

    unread = set(page) - set("".join(page[slice(*span)] for span in spans))
    assert sources[1].unread_from == (int(min(unread)) if unread else None)
    assert set(sources[1].text) - {"\n"} == set(page) - unread
    assert all(passage in page for passage in sources[1].passages)
