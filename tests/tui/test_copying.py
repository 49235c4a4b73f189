"""Text that is selected with the mouse is copied as it was written, however it is wrapped."""

import pytest
from textual.app import App
from textual.geometry import Offset
from textual.selection import SELECT_ALL, Selection

from research.run import events as ev
from research.run.records import Source
from research.run.state import Run
from tests.support.screen import SMALL, dashboard
from tests.support.scripted import agent, opened
from tui.rendering.blocks import Barred, labelled, paragraphs, styled
from tui.rendering.markdown_sections import SectionSplitter
from tui.widgets.document import Document
from tui.widgets.passage_pane import _passage

COMMAND = f"aws sqs send-message --queue-url https://example.com/{'q' * 90}  --message-body 'a  b' --done"
SCRIPT = f"aws configure \\\n\t--profile x\n\n  {COMMAND}"
JAPANESE = f"aws {'メッセージの保持期間は最大14日です。' * 6}--done"
LONG = f"aws {'x' * 2500} {'word ' * 1400}--done"
PASSAGE = "aws has queues. The most is 14 days. Then a message is done"


def markdown(text):
    return SectionSplitter().of(text)


def indented(text, margin):
    return "\n".join(margin + line for line in text.split("\n"))


CASES = {
    "code": (markdown(f"Run:\n\n```sh\n{SCRIPT}\n```\n\nThen wait."), SCRIPT),
    "code in a list": (markdown(f"1. Run:\n{indented(f'```{chr(10)}{SCRIPT}{chr(10)}```', '   ')}"), SCRIPT),
    "quoted code": (markdown(indented(f"```\n{COMMAND}\n```", "> ")), COMMAND),
    "inline code": (markdown(f"- Run `{COMMAND}` **now**."), COMMAND),
    "a quotation": (markdown(f"> {JAPANESE}"), JAPANESE),
    "quoted items": (markdown("- > aws one\n- > done"), "aws one\n • done"),
    "a last cell": (markdown(f"| a | b |\n|-|-|\n| Send | `{COMMAND}` |"), COMMAND),
    "two paragraphs": (markdown(f"aws first\n\n{JAPANESE}"), f"aws first\n\n{JAPANESE}"),
    "long code": (markdown(f"```\n{LONG}\n```"), LONG),
    "long prose": (markdown(LONG), LONG),
    "plain text": ([*paragraphs(f"Run {SCRIPT} now", indent=2)], SCRIPT),
    "long plain text": ([*paragraphs(LONG)], LONG),
    "beside a label": ([labelled(("✗ ", "bad"), COMMAND)], COMMAND),
    "beside a bar": ([Barred(styled(COMMAND))], COMMAND),
    "a passage": (_passage("Up to 14 days.", None, Source(1, "Title", None, None, [PASSAGE]))[1], PASSAGE),
}


def place_of(document, text):
    layout = document._layout
    layout.lay_out(layout.place_at(0), 10_000)
    lines = [line.text for index in range(len(layout.blocks)) for line in layout.lines(index)]
    return next(Offset(line.index(text), y) for y, line in enumerate(lines) if text in line)


@pytest.fixture
async def document():
    app, document = App(), Document("text")
    async with app.run_test(size=(47, 10)) as pilot:
        await app.mount(document)
        await pilot.pause()
        yield document


async def test_no_kind_of_text_gains_a_line_break_or_a_margin(document):
    for name, (blocks, written) in CASES.items():
        document.start(blocks)
        selection = Selection(place_of(document, "aws"), place_of(document, "done") + Offset(4, 0))
        assert document.get_selection(selection)[0] == written, name


async def test_cells_that_wrap_side_by_side_are_copied_as_a_row(document):
    document.start(markdown(f"| a | b |\n|-|-|\n| {'one ' * 20}end | {'two ' * 20}|\n| x | y |"))
    copied, _ = document.get_selection(Selection(place_of(document, "one"), place_of(document, "end")))
    assert " ".join(copied.split()) == f"{'one ' * 20}end {'two ' * 19}two" and "\n" not in copied


async def test_all_of_a_text_and_a_selection_that_outlived_its_text(document):
    document.start([*paragraphs(LONG)])
    assert document.get_selection(SELECT_ALL)[0] == document.plain == LONG
    for blocks in ([styled("Short")], []):
        document.start(blocks)
        assert document.get_selection(Selection(Offset(3, 1), Offset(9, 40)))[0] == ""


async def test_a_command_in_an_answer_is_dragged_over_and_copied():
    answer = f"Run:\n\n```sh\n{COMMAND}\n```"
    events = [ev.RunStarted(1, "id", "How?", "aws"), ev.RunFinished("completed", "", answer, written=answer)]
    with opened(agent("a")) as session:
        async with dashboard(session, SMALL, Run(events, "completed")) as user:
            await user.sees("--done", "#answer")
            user.drag(user.find("aws sqs"), Offset(*user.find("--done")) + Offset(8, 0))
            user.burst("ctrl+c")
            await user.until(lambda: user.app.clipboard)
            assert user.app.clipboard == COMMAND
