"""Python runs this at start-up, since `watch` and `record` put its folder first on PYTHONPATH.

It runs in every Python that the command starts, of whatever version, so it does little and imports less.
The probe itself is loaded only once the program imports Strands, under a name that no program uses.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_HERE = os.path.dirname(__file__)
_FOLDER = os.environ.get("RESEARCH_TUI_CHANNEL", "")
_PACKAGE = "_research_tui_probe"


def note(name: str, text: str = "") -> None:
    """Leaves a sign of how far things got, with which the listener explains why it saw no agent."""
    try:
        # Once the listener has gone, another user could make a folder of the same name.
        if os.lstat(_FOLDER).st_uid == os.geteuid():
            with open(os.path.join(_FOLDER, name), "w", encoding="utf-8", errors="replace") as file:
                file.write(text)
    except OSError:
        pass


def _attempt(patch: Callable[[Any], None], module: Any) -> None:
    try:
        patch(module)
    except Exception as error:
        note("error", f"{type(error).__name__}: {error}")


class _ImportWatcher:
    """Finds nothing itself. It lets a patch follow the import of a module."""

    def __init__(self) -> None:
        self._patches: dict[str, Callable[[Any], None]] = {}

    def after_import(self, name: str, patch: Callable[[Any], None]) -> None:
        if name in sys.modules:
            _attempt(patch, sys.modules[name])
        else:
            self._patches[name] = patch

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self._patches:
            return None
        others = (
            each for each in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(each, "find_spec")
        )
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if execute := spec and getattr(spec.loader, "exec_module", None):

            def exec_module(module: Any) -> None:
                execute(module)
                if patch := self._patches.pop(module.__name__, None):
                    _attempt(patch, module)

            spec.loader.exec_module = exec_module
        return spec


def _attach(strands: Any) -> None:
    from importlib import import_module

    package = sys.modules[_PACKAGE] = type(sys)(_PACKAGE)
    package.__path__ = [os.path.dirname(_HERE)]
    import_module(f"{_PACKAGE}.attach").attach(_FOLDER, _WATCHER.after_import, note)


def _note_env_files(dotenv: Any) -> None:
    """The listener reads them too, so that their secrets are known before the program can print one."""
    original = dotenv.DotEnv.parse

    def parse(self: Any) -> Any:
        if isinstance(path := self.dotenv_path, (str, os.PathLike)):
            note(f"env-{os.getpid()}-{hash(path)}", os.path.abspath(path))
        return original(self)

    dotenv.DotEnv.parse = parse


def _execv_with_us_first(path: Any, arguments: Any, execv: Any = os.execv) -> Any:
    """A launcher such as opentelemetry-instrument puts its own sitecustomize in front, which hides ours."""
    folders = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    if _HERE in folders[1:]:
        os.environ["PYTHONPATH"] = os.pathsep.join([_HERE, *folders])
    return execv(path, arguments)


def _run_their_sitecustomize() -> None:
    sys.path[:] = [folder for folder in sys.path if folder != _HERE]
    ours = sys.modules.pop("sitecustomize")
    try:
        import sitecustomize  # type: ignore[import-not-found]  # noqa: F401
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


if __name__ == "sitecustomize":
    note("python")
    _WATCHER = _ImportWatcher()
    _WATCHER.after_import("strands", _attach)
    _WATCHER.after_import("dotenv.main", _note_env_files)
    sys.meta_path.insert(0, _WATCHER)
    os.execv = _execv_with_us_first
    _run_their_sitecustomize()
