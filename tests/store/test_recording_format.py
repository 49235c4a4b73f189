"""A recording's file of each released format keeps opening."""

import shutil

from research.store.recordings import Stored, recordings
from tests.support.scripted import ROOT


def test_format_1_opens_whole(tmp_path):
    name = "rec-20260114-093011-000-ab12"
    shutil.copy(ROOT / "tests" / "fixtures" / "recording-format-1.jsonl", tmp_path / f"{name}.jsonl")

    [recording] = recordings(tmp_path)

    assert (recording.label, recording.lists_its_runs) == (f"{name} (pytest tests)", True)
    assert [*recording.stored()] == [Stored("20260114-093012-481-7f3a", 5120)]
    assert recording.problems == ["The program exited with code 1."]
