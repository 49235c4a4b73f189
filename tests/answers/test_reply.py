"""A reply is plain text with its warnings and links, and says nothing about the tool."""

from research.answers.reply import as_reply
from research.run import events as ev
from research.run.state import RunState
from research.text.labels import label
from research.text.plain_text import plain_text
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


def test_a_table_keeps_its_first_heading_and_any_mark_in_it():
    assert plain_text("| Size ⚠ [1] | Cost |\n|-|-|\n| 8 | 2 |") == "- Size ⚠ [1]: 8\n    Cost: 2"


def test_markdown_becomes_text_that_a_mail_shows_well():
    markdown = (
        "## Title\n\n**「期間」**は*可能* `a*b`, s3:Get\\* and 17*23*2, [page](https://a.io/b)\n\n"
        "3. one\n   - two\n\n```\nx  y\n```\n\n| | SQS |\n|-|-|\n| Size | 1<br>2 |\n\n> said"
    )

    assert plain_text(markdown).split("\n\n") == [
        "Title",
        "「期間」は可能 a*b, s3:Get* and 17*23*2, page (https://a.io/b)",
        "3. one\n   - two",
        "    x  y",
        "- Size\n    SQS: 1; 2",
        "> said",
    ]


def test_a_quoted_japanese_name_does_not_make_a_text_japanese():
    assert [is_japanese(each) for each in ("It is 「有効にする」.", "What is x? これは何")] == [False, True]
