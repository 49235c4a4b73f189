"""Text stays text, and any value becomes data that JSON can hold."""

import enum

import msgspec
from hypothesis import given

from research.probe.plain import NESTING, TOO_DEEP, plain_data
from research.run.pieces import Packer, unpack
from research.text.display import one_line, printable
from research.text.words import terms
from tests.support.prose import acts_on_a_terminal, hostile_text
from tests.support.recorded import json_values


@given(hostile_text)
def test_nothing_printable_acts_on_a_terminal(text):
    assert acts_on_a_terminal(printable(text) + one_line(text)) == []
    assert len(one_line(text, 20)) <= 20 and "\n" not in one_line(text)


def test_controls_show_as_pictures_and_the_rest_is_untouched():
    assert printable("\x1b[2J\x00[/bold]\r\n\t日本語") == "␛[2J␀[/bold]\n\t日本語"


def test_any_value_can_be_recorded():
    class Name(str): ...

    class Ratio(float): ...

    value = {1: (Name("a"), Ratio(0.5), enum.IntEnum("Size", "BIG").BIG, b"png", float("inf"), {7}, "\ud800")}

    assert (
        msgspec.json.encode(plain_data(value)).decode()
        == '{"1":["a",0.5,1,"[3 bytes, CRC 83180390]","inf","{7}","\ufffd"]}'
    )


def test_nesting_is_cut_at_the_limit():
    value = []
    for _ in range(100_000):
        value = [value]

    value = plain_data(value)
    for _ in range(NESTING):
        [value] = value
    assert value == TOO_DEEP


@given(json_values, json_values)
def test_packed_values_come_back_whole_and_are_stored_once(first, second):
    packer, pieces = Packer(), []
    packed = [packer.pack(value, pieces) for value in (first, second, first)]

    assert [unpack(each, pieces) for each in packed] == plain_data([first, second, first])
    assert len(set(pieces)) == len(pieces)


def test_pieces_that_are_missing_unpack_to_nothing():
    assert [unpack(packed, ["[1", "]"]) for packed in ((0, 1), (0,), (0, 2), (0, -1), ())] == [
        [1],
        *[None] * 4,
    ]


def test_terms_are_words_or_pairs_of_characters():
    assert terms("ＳＱＳ FIFO_queue の上限") == ["sqs", "fifo", "queue", "の上", "上限"]
