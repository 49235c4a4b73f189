from hypothesis import given
from hypothesis import strategies as st

from research.sources.chunking import PASSAGE_CHARACTERS, DuplicateFilter, chunks
from research.sources.reference.service_models import paragraphs

PARAGRAPH = st.lists(st.sampled_from(["word", "End.", "Next", "終わり。", "x" * 900]), max_size=200).map(
    " ".join
)


@given(st.lists(PARAGRAPH, max_size=5))
def test_packing_loses_nothing_and_keeps_passages_short(given_paragraphs):
    passages = list(chunks(given_paragraphs))
    assert "".join(passages).replace(" ", "") == "".join(given_paragraphs).replace(" ", "")
    assert all(0 < len(passage) <= 2 * PASSAGE_CHARACTERS for passage in passages)


def test_markup_becomes_plain_paragraphs_without_pointers_to_lost_links():
    markup = (
        "<p>Use <code>a &lt;b&gt;</code> . For more information, see <a href='x'>Limits</a> in the Guide.</p>"
        "<ul><li><p>Up to 5&nbsp;GB</p></li></ul>"
    )
    assert list(paragraphs(markup)) == ["Use a <b>.", "Up to 5 GB"]


def test_a_repeat_is_noticed_unless_it_has_a_new_figure():
    seen = DuplicateFilter()
    passage = "The time in seconds for which a new message in this queue stays hidden is {} by default"
    assert seen.add(passage.format(30))
    assert not seen.add(passage.format("still 30"))
    assert seen.add(passage.format(60))
