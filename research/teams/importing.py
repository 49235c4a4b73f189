"""Imports a user's Python team. This is the only place where a team's own code is loaded."""

import importlib
import importlib.util
import modulefinder
import os
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from research.config.errors import UsageError

_OUR_PACKAGES = ("research", "tui", "styles")
_OUR_FOLDER = Path(__file__).resolve().parents[2]
_LIBRARIES = (
    *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")),
    _OUR_FOLDER / "research",
)


def import_team(name: str) -> Any:
    """The object that FILE.py:ATTR or MODULE:ATTR names."""
    place, _, attribute = name.rpartition(":")
    file = Path(place) if place.endswith(".py") else None
    folder = file.parent if file else Path.cwd()
    _refuse_clashes(_imported_by(place, file, folder), place, folder)
    _loaded_before_any_team()
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        module = _run_file(file) if file else importlib.import_module(place)
    except (Exception, SystemExit) as error:
        if isinstance(error, ImportError):
            _refuse_clashes([(error.name or "").partition(".")[0]], place, folder)
        raise UsageError(f"{place} failed to import. {describe(error, folder)}") from error
    if not hasattr(module, attribute):
        ours = [key for key, value in vars(module).items() if _looks_like_a_team(value, module)]
        raise UsageError(f"{place} has no {attribute!r}. Valid choices: {', '.join(ours) or 'none'}.")
    return getattr(module, attribute)


@contextmanager
def reloading(name: str) -> Iterator[None]:
    """In this block the team's own modules are read again. If it raises, the old ones come back."""
    folders = Path.cwd(), Path(name.rpartition(":")[0]).parent.absolute()
    own = {key: module for key, module in [*sys.modules.items()] if _is_own(key, module, folders)}
    for key, module in own.items():
        del sys.modules[key]
        # Python would trust it after an edit that kept the file's size within the same second.
        with suppress(OSError, TypeError):
            os.unlink(vars(module).get("__cached__"))  # type: ignore[arg-type]
    importlib.invalidate_caches()
    try:
        yield
    except BaseException:
        sys.modules.update(own)
        raise


def _is_own(name: str, module: ModuleType, folders: Iterable[Path]) -> bool:
    if name.partition(".")[0] in _loaded_before_any_team():
        return False
    known = getattr(module, "__dict__", {})
    place = Path(known.get("__file__") or next(iter(known.get("__path__", ())), "/"))
    is_library = any(map(place.is_relative_to, _LIBRARIES)) or place.suffix not in (".py", "")
    return any(map(place.is_relative_to, folders)) and place != place.parent and not is_library


@cache
def _loaded_before_any_team() -> frozenset[str]:
    return frozenset([*sys.modules, *_OUR_PACKAGES])


def describe(error: BaseException, folder: Path | None = None) -> str:
    """The error, with the last line of the user's own code that it passed through."""
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}, line {error.lineno}: SyntaxError: {error.msg}. Correct it and try again."
    in_files = (f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith("<"))
    frames = [frame for frame in in_files if not any(map(Path(frame.filename).is_relative_to, _LIBRARIES))]
    where = f"{frames[-1].filename}, line {frames[-1].lineno}: " if frames else ""
    step = "Correct it and try again."
    if isinstance(error, ModuleNotFoundError):
        step = f"Install it beside research-tui, or put it in {folder or 'your project'}."
    elif isinstance(error, ImportError) and "relative import" in str(error):
        step = "Name it from your project's folder, as in --team package.module:team."
    return f"{where}{type(error).__name__}: {str(error).rstrip('.')}. {step}"


def _run_file(file: Path) -> ModuleType:
    # Under a name of its own, so that a file called research.py or json.py replaces nothing.
    spec = importlib.util.spec_from_file_location(f"_team_{file.stem}", file)
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # Not by its loader, whose cached bytecode could hide an edit.
    exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    return module


def _looks_like_a_team(value: Any, module: ModuleType) -> bool:
    is_instance = hasattr(value, "stream_async") and not isinstance(value, type)
    return is_instance or (callable(value) and getattr(value, "__module__", None) == module.__name__)


def _clashing(folder: Path) -> list[str]:
    ours = () if folder.resolve() == _OUR_FOLDER else _OUR_PACKAGES
    return [name for name in ours if (folder / f"{name}.py").is_file() or any((folder / name).glob("*.py"))]


def _imported_by(place: str, file: Path | None, folder: Path) -> list[str]:
    """The modules in the folder that the team's code imports, inside its functions too. Nothing is run."""
    if not _clashing(folder):
        return []
    finder = modulefinder.ModuleFinder(path=[str(folder)])
    # It cannot follow a package that has no __init__.py. What it misses, the import itself reports.
    with suppress(SyntaxError, ValueError, ImportError, AttributeError):
        finder.run_script(str(file)) if file else finder.import_hook(place)
    return list(finder.modules)


def _refuse_clashes(imported: list[str], place: str, folder: Path) -> None:
    """Their `import research` would get our package, and fail in some puzzling way later."""
    for name in _clashing(folder):
        if name in imported:
            raise UsageError(
                f"Your module {name!r} in {folder} has the same name as a package of research-tui, "
                f"so {place} cannot import it. Rename your module."
            )
