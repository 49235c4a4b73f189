import pytest

from benchmarks.swarms import measure


@pytest.mark.parametrize(
    ("rounds", "variant", "calls"),
    [(1, {}, 4), (1, {"wary": True}, 5), (2, {"wary": True}, 10), (2, {"team": None}, 16)],
)
def test_our_swarm_takes_fewer_calls_than_a_plain_one_and_neither_loses_a_fact(rounds, variant, calls):
    made = measure(rounds, slowness=0.05, **variant)

    assert made.calls == calls
    assert made.retrieved == made.reviewed == made.written_from == {1: 20, 2: 26}[rounds]
