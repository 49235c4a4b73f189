import pytest
from hypothesis import given
from hypothesis import strategies as st

from research.text.sentences import sentence_spans, sentences


@pytest.mark.parametrize(
    "expected",
    [
        ["It is 5.", "Use e.g. S3 vs. EBS.", "Is it free?", "Yes!"],
        ["It holds approx. 5 GB.", "Version 3.12 is at https://example.com/a.B?c=1 now."],
        ["Read Records[1].Body first.", "Then delete it."],
        ["**Keep it short.**", "Then send it."],
        ["1. Make a queue.", "2. Send to it."],
        ["It lasts 14 days.[1][2]", "The default is 4 [1].", "That is all."],
        ['He said "Stop. Wait."', "Then he left."],
        ["最大は14日です。", "変えられますか？", "Use S3.", "「はい。できます。」と答えました。"],
        ["Ask Jo\u3000B. Smith or Al\u00a0C. Jones.", "They know."],
        ["A lone \ud800 is text.", "So is 😀.", "The end."],
    ],
)
def test_text_is_split_where_a_reader_would_split_it(expected):
    assert sentences(" ".join(expected)) == expected


def test_japanese_needs_no_spaces():
    assert sentences("最大は14日です。既定は4日です！本当?はい。") == [
        "最大は14日です。",
        "既定は4日です！",
        "本当?",
        "はい。",
    ]


def test_a_japanese_sentence_may_begin_with_a_digit_or_a_small_letter():
    expected = ["遅いです。", "1回は何分？", "lambdaも！", "3.5秒。"]
    assert sentences("".join(expected)) == sentences(" ".join(expected)) == expected


def test_an_apostrophe_is_no_quotation_mark():
    expected = ["We don't.", "It is Bob's.", "They said 'Go.", "Now.'", "We went."]
    assert sentences(" ".join(expected), in_quotes=True) == expected


def test_a_line_ends_a_sentence_unless_the_text_is_wrapped():
    text = "Limits\r\nA message is kept\nfor four days. \n\n- Or less"
    assert sentences(text) == ["Limits", "A message is kept", "for four days.", "- Or less"]
    assert sentences(text, wrapped=True) == ["Limits", "A message is kept\nfor four days.", "- Or less"]


def test_quotations_are_split_on_request():
    text = '{"note": "It broke. We mended it."} (It works. Try it.) Done.'
    expected = ['{"note": "It broke.', 'We mended it."}', "(It works.", "Try it.)", "Done."]
    assert sentences(text, in_quotes=True) == expected


@pytest.mark.parametrize("sentence", ["これは文です。", "This is one of many. ", "Long " * 900 + "one. "])
def test_a_very_long_line_is_split_like_a_short_one(sentence):
    count = 30_000 // len(sentence)
    assert sentences(sentence * count) == [sentence.strip()] * count


@given(st.text("aB1 .!?。」「\"'()*[]\n\r\t\u3000é😀"), st.booleans(), st.booleans())
def test_the_spans_are_in_order_and_leave_out_only_white_space(text, wrapped, in_quotes):
    spans = sentence_spans(text, wrapped=wrapped, in_quotes=in_quotes)
    edges = [edge for span in spans for edge in span]
    assert edges == sorted(edges)
    assert "".join("".join(text[start:end] for start, end in spans).split()) == "".join(text.split())
