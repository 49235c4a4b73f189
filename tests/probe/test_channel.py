"""The channel between a watched process and its listener."""

import os
from contextlib import closing, contextmanager
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from research.engine.watching.launch import Launch
from research.probe import channel
from research.probe.channel import DROPPED, Channel, receive_facts, send_command

FACTS = st.lists(st.fixed_dictionaries({"fact": st.just("text"), "text": st.text(max_size=80)}), max_size=40)


@contextmanager
def connected():
    with (
        closing(Launch(["sh"])) as launch,
        closing(Channel(launch.folder)) as writer,
        launch.server.accept()[0] as connection,
    ):
        yield writer, connection


@settings(max_examples=150)
@given(FACTS, st.integers(1, 500), st.integers(1, 200), st.randoms(use_true_random=False))
def test_facts_arrive_whole_and_in_order_however_they_are_cut_and_read(facts, file_bytes, read_bytes, random):
    with (
        patch.multiple(channel, FILE_BYTES=file_bytes, _READ_BYTES=read_bytes),
        connected() as (writer, ours),
    ):
        reader, received = receive_facts(ours), []
        for sent, fact in enumerate(facts, 1):
            assert writer.send(fact)
            received += [next(reader) for _ in range(random.randint(0, sent - len(received)))]
        writer.close()

        assert [*received, *reader] == facts


@given(st.binary(max_size=200))
def test_a_damaged_line_counts_as_dropped_and_costs_no_other(junk):
    with connected() as (writer, ours):
        writer.send({"fact": "first"})
        os.write(writer._file, b"?" + junk.replace(b"\n", b"") + b"\n")
        writer.send({"fact": "last"})
        os.write(writer._file, b'{"fact": "torn')
        writer.close()

        assert list(receive_facts(ours)) == [{"fact": "first"}, DROPPED, {"fact": "last"}]


def test_a_reader_that_lags_is_told_once_of_what_was_dropped_and_then_hears_again():
    with patch.multiple(channel, FILE_BYTES=100, BEHIND_BYTES=1000), connected() as (writer, ours):
        sent = [number for number in range(5000) if writer.send({"fact": number})]
        reader = receive_facts(ours)

        assert sent == list(range(len(sent))) != list(range(5000))
        assert [next(reader) for _ in range(len(sent) + 1)] == [*({"fact": n} for n in sent), DROPPED]
        assert writer.send({"fact": "again"})
        writer.close()
        assert list(reader) == [{"fact": "again"}]


def test_commands_come_back_and_the_writer_falls_silent_once_the_reader_has_gone():
    with connected() as (writer, ours):
        send_command(ours, {"id": 1, "edit": "改\n行"})
        assert (writer.commands(), writer.commands()) == ([{"id": 1, "edit": "改\n行"}], [])
        ours.close()

        assert (writer.send({"fact": "text"}), writer.open) == (False, False)
