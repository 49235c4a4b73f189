"""A short random walk. `python -m benchmarks.walk` is the long one."""

import pytest

from tests.support.walk import Walk
from tests.support.walk.scenes import SCENES


@pytest.mark.parametrize("scene", SCENES)
async def test_random_input_meets_no_error(scene):
    await Walk(seed=scene).go(32, [scene])
