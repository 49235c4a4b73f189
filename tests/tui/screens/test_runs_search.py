"""Searching the stored runs on the screen."""

from research.run import events as ev
from tests.support.recorded import begin
from tests.support.screen import SMALL, dashboard
from tests.support.scripted import agent, opened

ANSWERS = {
    "Oldest": "メッセージの保持期間は最大**14日**です。",
    "Middle": f"{'Some words. ' * 50}既定の保持期間は4日です [/bold]。",
    "Newest": "Fifteen minutes.",
}


async def test_answers_are_searched_with_keys_that_come_at_once():
    for number, (question, written) in enumerate(ANSWERS.items()):
        finished = ev.RunFinished("partial", "", f"**Partial answer.** Gaps.\n\n{written}", written=written)
        begin(str(number), question, record=True)[0].emit(finished)
    with opened(agent("a")) as session:
        async with dashboard(session, SMALL) as user:
            user.burst("ctrl+r", *"保持時", "backspace", *"間", "left", *"期")
            await user.sees("2 of 3 runs")
            await user.sees("既定の保持期間は4日です [/bold]。", "#run-list")
            assert "↳ メッセージの保持期間は最大14日です。" in user.text("#run-list")
            assert user.dashboard.question_box.text == ""

            user.burst("end", "ctrl+u", *"gaps")
            await user.sees("0 of 3 runs")

            user.burst("ctrl+u", *"日です", "down", "enter")
            await user.until(lambda: user.playback.question)
            assert user.playback.question == "Oldest"
