"""When frames are drawn. The tests move the event loop's clock themselves, so none of them takes any time."""

import asyncio
from itertools import count

import pytest

from tui.screens.frame_timer import FrameTimer


class Display:
    """Notes the millisecond of each frame."""

    def __init__(self):
        self.now = 0
        self.frames = []
        self.timer = FrameTimer(self.draw)

    def draw(self):
        self.timer.begin()
        self.frames.append(self.now)

    async def wait(self, milliseconds, meanwhile=lambda: None):
        for _ in range(milliseconds):
            meanwhile()
            self.now += 1
            await asyncio.sleep(0)  # In this pass the loop finds the timers that are due.
            await asyncio.sleep(0)


@pytest.fixture
async def display():
    display = Display()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(asyncio.get_running_loop(), "time", lambda: display.now / 1000)
        display.draw()
        yield display


async def test_a_stream_gets_ten_frames_a_second_and_an_idle_screen_gets_none(display):
    await display.wait(350, meanwhile=display.timer.request)
    await display.wait(500)

    assert display.frames == [0, 100, 200, 300, 400]


async def test_a_handoff_is_drawn_at_once_unless_it_is_one_of_a_flood(display):
    for _ in range(20):
        display.timer.request()
        display.timer.hurry()
        await display.wait(20)
    assert display.frames == [0, 20, 40, 60, 80, 100, 400]

    await display.wait(500)
    display.draw()
    display.timer.hurry()
    await display.wait(100)
    assert display.frames[-2:] == [900, 920]


async def test_a_frame_is_drawn_although_other_threads_keep_taking_the_processor(display):
    seconds = count(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(asyncio.get_running_loop(), "time", lambda: next(seconds))
        display.timer.request()
        await display.wait(1)

    assert len(display.frames) == 2
