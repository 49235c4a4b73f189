"""Learns the secrets in a program's .env files, which it may read without changing its environment."""

import glob
import os
from collections.abc import Iterable
from contextlib import suppress

from dotenv import dotenv_values

from research.config import limits
from research.text import secrets


def usual_env_files(command: Iterable[str]) -> list[str]:
    """Those in the current folder and beside the script, for a program that reads them by its own means."""
    folders = {"", *(os.path.dirname(word) for word in command if os.path.isfile(word))}
    return [file for folder in folders for file in glob.glob(os.path.join(glob.escape(folder), ".env*"))]


def remember_env_files(files: Iterable[str]) -> None:
    for file in filter(os.path.isfile, files):
        with suppress(OSError, ValueError):
            if os.path.getsize(file) <= limits.SETTINGS_FILE_BYTES:
                values = dotenv_values(file, encoding="utf-8-sig")
                secrets.remember_named({name: value for name, value in values.items() if value})
