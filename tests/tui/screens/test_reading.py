"""Reading an answer: it gets the room, and each citation opens its proof."""

import threading

from research.run import events as ev
from research.run.event_source import StoredRun
from research.run.state import Run
from tests.support.aws_team import QUESTION, AwsTeam
from tests.support.bedrock import Reply
from tests.support.screen import SMALL, WIDE, dashboard

MAIL = (
    "Hello team,\n\n" + "We are moving our order system and have several things to ask. " * 40 + "\nBye, Ann"
)
FILLER = "".join(
    f"Remark {number} {'says rather little at length, ' * 4}and ends.\n\n" for number in range(900)
)
PAGE = f"{FILLER}The default is 4 days. The maximum is 1,209,600 seconds (14 days). That is all.\n\n{FILLER}"
ANSWER = f"""It keeps a message for up to 14 days [3]. The default is 4 days [3], and it is free [2, 3].

{FILLER}Lastly, it hides one for 30 seconds [2].

## Sources

- [2] Visibility
- [3] Retention"""
STORED = [
    ev.RunStarted(1, "id", "How long?", "aws", origin="team_file"),
    ev.Evidence(1, "Never cited", None, None, "Nothing."),
    ev.Evidence(2, "Visibility", "https://example.com/hidden", None, "A message is hidden for 30 seconds."),
    ev.Evidence(3, "Retention", "https://docs.example.com/kept", None, PAGE),
    ev.RunFinished("completed", "", ANSWER, written=ANSWER.partition("\n\n## ")[0]),
]


def selected(user):
    lines = user.dashboard.results.answer.render_lines(user.dashboard.results.answer.size.region)
    return [line.text.strip() for line in lines if any(part.style.reverse for part in line if part.style)]


async def test_the_answer_to_a_long_mail_takes_the_room_and_the_panes_stay_near(harness):
    hold = threading.Event()
    held = Reply("It is fast [1].", hold=hold)
    script = AwsTeam(scores=(40,), answer=lambda request: held if QUESTION in request.text else None)
    async with dashboard(harness.open(script), SMALL) as user:
        await user.ask(MAIL)
        await user.ends("partial")
        await user.sees("Each partition", "#answer")
        assert "Review ✗ 40" in user.text("#route-bar") and "Agents" not in user.text()
        await user.until(lambda: all(key in user.text("Footer") for key in ("f9 Copy as reply", "f1 Help")))

        await user.click("► Plan", "#route-bar")
        await user.sees("Handoff 1", "#inspector")
        await user.press("escape")
        await user.panes()
        await user.sees("✗ Review 40", "#graph")
        await user.sees("✗ 40/100", "#log")
        assert "review 40, under 70" in user.text("#results")
        await user.press("f2")
        await user.click("… more", "#answer")
        await user.until(lambda: "Each partition" not in user.text())

        await user.ask(QUESTION)
        await user.click("Orchestrator", "#log")
        hold.set()
        await user.until(lambda: user.playback.over)
        await user.press("escape")
        await user.sees("f2 Read", "Footer")

        await user.paste("A line\n" * 20)
        await user.press("ctrl+y", "f9")
        await user.until(lambda: [each.region.height > 0 for each in user.dashboard.query("Toast")] == [1, 1])
        box = user.dashboard.question_box.region
        assert box.height > 5 and not any(each.region.overlaps(box) for each in user.dashboard.query("Toast"))


async def test_each_citation_opens_its_own_sentence_and_the_answer_keeps_its_place(harness, opened_links):
    async with dashboard(harness.open(), WIDE) as user:
        user.app.controller.show_stored([StoredRun(Run(STORED, "completed"))])
        await user.sees("14 days [1]. The default is 4 days [1], and it is free [2][1].", "#answer")
        await user.press("x", "tab")
        await user.sees("▌ The maximum is 1,209,600 seconds (14 days).", "#cited")
        assert "[1] Retention · docs.example.com" in user.text("#cited")
        assert user.dashboard.passage.region.y == user.dashboard.results.region.y
        await user.press("tab")
        await user.sees("▌ The default is 4 days.", "#cited")
        await user.press("tab", "enter")
        await user.sees("No sentence here matches", "#cited")
        await user.until(lambda: opened_links == ["https://example.com/hidden"])
        await user.press("shift+tab", "escape", "y")
        await user.until(lambda: not user.dashboard.passage.display and not selected(user))
        assert user.dashboard.question_box.text == "xy"

        user.dashboard.results.answer.action_scroll_end()
        await user.sees("Lastly", "#answer")
        assert user.text("#answer").index("[1] Retention") < user.text("#answer").index("[2] Visibility")
        place, row = [line[:100] for line in user.lines("#answer")], user.find("Lastly")[1]
        await user.press("pageup", "pagedown")
        await user.click("[2].", "#answer")
        await user.sees("▌ A message is hidden", "#cited")
        await user.until(lambda: user.dashboard.results.size.width < 80 and user.find("Lastly")[1] == row)
        for size in (SMALL, WIDE):
            await user.pilot.resize_terminal(*size)
            await user.until(lambda: selected(user) == ["Lastly, it hides one for 30 seconds [2]."])
            assert (user.dashboard.passage.region.x == 0) == (size == SMALL)
        await user.press("escape")
        await user.until(lambda: [line[:100] for line in user.lines("#answer")] == place)

        await user.press("ctrl+y")
        assert "14 days [1]." in user.app.clipboard and user.app.clipboard.startswith("# How long?")
        await user.press("f9")
        assert (
            user.app.clipboard.startswith("It keeps")
            and "https://docs.example.com/kept" in user.app.clipboard
        )
        await user.press("f4")
        await user.sees("[3] Never cited", "#source-list")
        assert "[1] Retention" in user.lines("#source-list")[0]


async def test_a_source_that_was_read_only_in_part_says_so_wherever_it_is_shown(harness):
    cut = ev.EvidenceExtended(3, "The page begins", read=((0, 15),))
    events = [*STORED[:-1], cut, ev.EvidenceShortened((3,)), STORED[-1]]
    caveat = "Only part of this page was read. The writer was not shown"
    async with dashboard(harness.open(), WIDE) as user:
        user.app.controller.show_stored([StoredRun(Run(events, "completed"))])
        await user.sees("14 days [1].", "#answer")
        await user.press("x", "tab")
        await user.sees(caveat, "#cited")
        await user.press("escape", "f4")
        await user.sees(caveat, "#passage")
