"""A reply is plain text with its warnings and links, and says nothing about the tool."""

from research.answers.reply import as_reply
from research.run import events as ev
from research.run.state import RunState
from research.text.labels import label
from research.text.words import is_japanese


def state_of(written, *events):
    sources = [ev.Evidence(n, f"Page {n}", f"https://aws.amazon.com/{n}", None, "") for n in (1, 2, 3)]
    end = ev.RunFinished("partial", "Stopped at limits.rounds.", f"> label\n\n{written}", written=written)
    return RunState.of([ev.RunStarted(1, "id", "Why?", "aws"), *sources, *events, end])


def test_a_reply_numbers_its_links_from_one_and_keeps_every_warning():
    down = ev.Finding("source_unavailable", "Run `research-tui doctor`.")
    state = state_of("It is 8 ⚠ (not in the source) [3], or so [1].", down, ev.Review(40, ("The price",)))

    assert as_reply(state, "partial").split("\n\n") == [
        f"{label('reply_partial')} {label('reply_marks')} {label('reply_unavailable')}",
        "It is 8 ⚠ (not in the source) [1], or so [2].",
        "Open gaps:\n- The price",
        "Sources\n[1] Page 3\n    https://aws.amazon.com/3\n[2] Page 1\n    https://aws.amazon.com/1\n",
    ]


def test_a_stored_run_whose_figure_is_not_marked_still_warns_of_it():
    state = state_of("It is 8 [3].", ev.Finding("unsupported_figure", "", evidence=("It is 8 [3].",)))

    assert "Not confirmed:\n- It is 8." in as_reply(state, "completed")


def test_a_quoted_japanese_name_does_not_make_a_text_japanese():
    assert [is_japanese(each) for each in ("It is 「有効にする」.", "What is x? これは何")] == [False, True]
