"""The channel between a watched process and its listener."""

import errno
import os
from contextlib import closing, contextmanager
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from research.observe.watching.launch import Launch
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
        os.write(writer._file.number, b"?" + junk.replace(b"\n", b"") + b"\n")
        writer.send({"fact": "last"})
        os.write(writer._file.number, b'{"fact": "torn')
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


@pytest.mark.parametrize("number", [errno.EMSGSIZE, errno.ENOBUFS], ids=errno.errorcode.get)
def test_what_macos_says_of_a_full_socket_is_tried_again(number):
    with patch.object(channel, "FILE_BYTES", 10), connected() as (writer, ours):
        reader = receive_facts(ours)
        assert writer.send({"fact": 0}) and next(reader) == {"fact": 0}
        with patch.object(channel._Socket, "sendmsg", side_effect=OSError(number, "Full")):
            assert writer.send({"fact": 1}) and writer.send({"fact": 2})
        writer.commands()

        ours.settimeout(30)
        assert [next(reader), next(reader)] == [{"fact": 1}, {"fact": 2}]
        assert writer.send({"fact": 3}) and next(reader) == {"fact": 3}


@pytest.mark.parametrize("recovers", [True, False])
def test_facts_wait_while_the_disk_is_full_and_the_reader_knows_if_they_never_came(recovers):
    write, room = os.write, [5]

    def write_what_fits(file, data):
        if not room:
            raise OSError(errno.ENOSPC, "Full")
        return write(file, data[: room.pop()])

    with connected() as (writer, ours):
        writer.send({"fact": 1})
        with patch.object(os, "write", write_what_fits):
            writer.send({"fact": 2})
            writer.send({"fact": 3})
            assert not writer.is_up_to_date
            if not recovers:
                writer.close()
        writer.close()

        rest = [{"fact": 2}, {"fact": 3}] if recovers else [DROPPED]
        assert list(receive_facts(ours)) == [{"fact": 1}, *rest]
