"""The notes that a watched program leaves in its private folder."""

import os
import sys
from contextlib import closing
from pathlib import Path

from research.observe.watching.launch import Launch
from research.probe.folder import ENV_FILE_SUFFIX


def test_an_env_file_is_known_at_once_although_an_unchanged_folder_is_not_listed(monkeypatch):
    with closing(Launch([sys.executable])) as launch:
        note = Path(launch.folder, f"1{ENV_FILE_SUFFIX}")
        for number in range(200):  # Many of these fall within one tick of the file system's clock.
            assert launch.take_env_files() == []
            note.touch()
            assert launch.take_env_files() == []
            note.write_text(f"/{number}.env")
            assert launch.take_env_files() == [f"/{number}.env"]

        launch.take_env_files()
        with monkeypatch.context() as patch:
            patch.delattr(os, "listdir")
            assert launch.take_env_files() == []
