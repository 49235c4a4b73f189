from dataclasses import replace

from benchmarks.swarms import measure, misses


def test_two_rounds_take_fewer_calls_than_a_plain_swarm_and_lose_no_fact():
    ours, plain = measure(2, plain=False), measure(2, plain=True)
    assert (ours.calls, plain.calls) == (11, 16)
    assert ours.retrieved == ours.reviewed == ours.written_from == plain.written_from == 26
    assert misses(2, ours, plain) == []
    assert len(misses(2, replace(plain, reviewed=25, written_from=25), plain)) == 5
