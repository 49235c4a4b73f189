"""A seeded random walk through the dashboard. Any error that the application contains fails it, or a hang.

The seed fixes each choice, but not how the steps fall among a run's events, so a fault may take a few tries.
"""

import asyncio
import random
from collections import Counter, deque
from itertools import pairwise

from research.run.event_source import StoredRun
from research.run.events import Paused
from tests.support.screen import PATIENCE_SECONDS
from tests.support.walk.moves import Moves
from tests.support.walk.scenes import SCENES, Scenes

STEPS_PER_SCENE = 250


class Walk:
    """Walk only with a home and a current folder that can be thrown away."""

    def __init__(self, seed):
        self.seed = seed
        self.steps = 0
        self.reached = Counter()
        self._last = deque(maxlen=30)

    async def go(self, steps, scenes=SCENES, steps_per_scene=STEPS_PER_SCENE):
        """Each scene in turn gets a new application."""
        with Scenes() as stand_ins:
            while self.steps < steps:
                scene = scenes[self.steps // steps_per_scene % len(scenes)]
                chance = random.Random(f"{self.seed} {self.steps}")
                try:
                    async with asyncio.timeout(5 * PATIENCE_SECONDS), stand_ins.open(scene) as user:
                        await self._wander(user, chance, min(steps_per_scene, steps - self.steps))
                except Exception as error:
                    where = f"Seed {self.seed}, step {self.steps}, in {scene}. The last steps:"
                    error.add_note("\n  ".join([where, *self._last]))
                    raise

    async def _wander(self, user, chance, steps):
        app, moves, seen = user.app, Moves(user, chance), {}
        leave, app.exit = app.exit, lambda: self.reached.update(["quits"])
        app.screen_change_signal.subscribe(app, self._count_screen, immediate=True)
        for _ in range(steps):
            self.steps += 1
            self._last.append(moves.make_one())
            if chance.random() < 0.5:  # The other steps run into the next, as a burst.
                await user.caught_up()
                await asyncio.sleep(chance.choice((0, 0, 0.002, 0.01, 0.03)))
            assert not app._exception
            seen |= dict.fromkeys(user.dashboard.player.playbacks)
            self.reached["steps in a live run"] += user.dashboard.player.latest.live
            self.reached["steps in a replay"] += user.dashboard.player.replaying
        await user.caught_up()
        for playback in seen:
            self.reached.update(_reached_in(playback.source))
        self.reached["quick answers sent on"] += sum(
            one.state.shape.is_quick > other.state.shape.is_quick and one.question == other.question
            for one, other in pairwise(seen)
        )
        await _still_obeys(user)
        leave()

    def _count_screen(self, screen):
        if screen.is_modal:
            self.reached[type(screen).__name__] += 1


def _reached_in(source):
    if isinstance(source, StoredRun):
        yield "replays"
    elif source.events:
        started = source.events[0]
        yield "watched runs" if started.origin == "watched" else "runs started"
        yield f"runs {source.status or 'still going'}"
        if started.parent:
            yield "forks"
        yield from ("pauses" for event in source.events if isinstance(event, Paused))


async def _still_obeys(user):
    """Wherever the walk has led, Esc closes the dialogs and stops the run."""
    async with asyncio.timeout(PATIENCE_SECONDS):
        while user.app.in_dialog or user.dashboard.player.latest.source.supports("cancel"):
            user.burst("f8" if user.app.controller.program and user.app.screen.query("#again") else "escape")
            await user.caught_up()
            await asyncio.sleep(0.01)
