"""One real index of the API reference for a whole test run."""

import os
import subprocess
import sys
from pathlib import Path

from research.sources.reference.index_cache import index_file

BUILD = (
    "import asyncio; from research.sources.reference.index_cache import ensure_index;"
    "asyncio.run(ensure_index(lambda progress: None))"
)


def link_index(home: Path, tmp_path_factory) -> None:
    """Puts the index in this test's home. The first caller builds it; other workers wait on its lock."""
    base = tmp_path_factory.getbasetemp()
    shared = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "reference-home"
    built = shared / "cache" / index_file().name
    if not built.exists():
        environment = os.environ | {"RESEARCH_TUI_HOME": str(shared)}
        subprocess.run([sys.executable, "-c", BUILD], env=environment, check=True)
    link = home / "cache" / built.name
    link.parent.mkdir(parents=True, exist_ok=True)
    if not link.exists():
        link.hardlink_to(built)
