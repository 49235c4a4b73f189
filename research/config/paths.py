"""Where config, runs, cache and log live."""

import os
from pathlib import Path

from platformdirs import PlatformDirs

_PLATFORM = PlatformDirs("research-tui", appauthor=False)


def _folder(default: Path) -> Path:
    home = os.environ.get("RESEARCH_TUI_HOME")
    return Path(home).expanduser().absolute() if home else default


def config_file() -> Path:
    return _folder(_PLATFORM.user_config_path) / "config.toml"


def teams_folder() -> Path:
    return _folder(_PLATFORM.user_config_path) / "teams"


def theme_file() -> Path:
    return _folder(_PLATFORM.user_state_path) / "theme"


def runs_folder() -> Path:
    return _folder(_PLATFORM.user_data_path) / "runs"


def cache_folder() -> Path:
    return _folder(_PLATFORM.user_cache_path) / "cache"


def log_file() -> Path:
    return _folder(_PLATFORM.user_log_path) / "research-tui.log"
