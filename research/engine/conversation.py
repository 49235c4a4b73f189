"""What a run takes over from the one before it: earlier turns and their sources."""

from dataclasses import dataclass

from research.checks.citations import check_citations, renumbered
from research.run import events as ev
from research.run.state import RunState

TURNS_KEPT = 10
SOURCES_KEPT = 40


@dataclass(frozen=True)
class Carried:
    follows: str | None = None
    history: tuple[ev.Turn, ...] = ()
    sources: tuple[ev.Evidence, ...] = ()


def carried_from(previous: RunState | None, with_sources: bool = True) -> Carried:
    """Each run holds all that the next needs, so the last one stands for the whole conversation.

    A source that is left behind gives up its number, so the earlier answers are rewritten to match.
    """
    if previous is None or previous.started is None:
        return Carried()
    turns = list(previous.started.history)
    if previous.finished and previous.finished.written:
        turns.append(ev.Turn(previous.started.question, previous.finished.written))
    turns = turns[-TURNS_KEPT:]

    kept = list(previous.sources)
    room = SOURCES_KEPT if with_sources else 0
    if len(kept) > room:
        cited = [
            number
            for turn in reversed(turns)
            for number in check_citations(turn.answer, previous.sources).cited
        ]
        kept = sorted(list(dict.fromkeys([*cited, *reversed(kept)]))[:room])
        numbers = {old: new for new, old in enumerate(kept, 1)}
        turns = [
            ev.Turn(turn.question, renumbered(turn.answer, numbers).strip() or turn.answer) for turn in turns
        ]
    sources = (previous.sources[old] for old in kept)
    return Carried(
        previous.started.run_id,
        tuple(turns),
        tuple(ev.Evidence(new, s.title, s.url, s.published, s.text) for new, s in enumerate(sources, 1)),
    )
