"""Imports a user's Python team. This is the only place where a team's own code is loaded."""

import importlib
import importlib.util
import sys
import sysconfig
import traceback
from collections.abc import Mapping
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

_LIBRARIES = (Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1])
_RELATIVE_IMPORT = "relative import"
"""Only these words of Python's tell a relative import outside a package from any other ImportError."""


class TeamError(Exception):
    """The team cannot be loaded. The message is for the user, and gives the next step."""


def import_team(name: str) -> Any:
    """The object that FILE.py:ATTR or MODULE:ATTR names."""
    place, _, attribute = name.rpartition(":")
    file = Path(place) if place.endswith(".py") else None
    sys.path.insert(0, str(file.parent if file else Path.cwd()))
    try:
        module = _run_file(file) if file else importlib.import_module(place)
    except (Exception, SystemExit) as error:
        raise TeamError(f"{place} failed to import. {explain(error)}") from error
    if not hasattr(module, attribute):
        ours = [key for key, value in vars(module).items() if _looks_like_a_team(value, module)]
        raise TeamError(f"{place} has no {attribute!r}. Valid choices: {', '.join(ours) or 'none'}.")
    return getattr(module, attribute)


def explain(error: BaseException) -> str:
    """The error, with the last line of the user's own code that it passed through."""
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}, line {error.lineno}: SyntaxError: {error.msg}. Correct it and try again."
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if _is_own(frame.filename)]
    where = f"{frames[-1].filename}, line {frames[-1].lineno}: " if frames else ""
    step = "Correct it and try again."
    if isinstance(error, ModuleNotFoundError):
        step = f"Install it in {sys.prefix}, or activate an environment that has both it and Strands."
    elif isinstance(error, ImportError) and _RELATIVE_IMPORT in str(error):
        step = "Name it from your project's folder, as in --team package.module:team."
    return f"{where}{type(error).__name__}: {str(error).rstrip('.')}. {step}"


def own_modules() -> dict[str, ModuleType]:
    """The loaded modules of the user's project, by their paths."""
    modules = {}
    for module in list(sys.modules.values()):
        # Any object can stand in `sys.modules`, and a lazy module would load if it were asked directly.
        with suppress(Exception):
            file = object.__getattribute__(module, "__dict__")["__file__"]
            if file.endswith(".py") and _is_own(file):
                modules[file] = module
    return modules


def own_code() -> dict[str, str]:
    """The text of each of `own_modules`."""
    code = {}
    for file in own_modules():
        with suppress(OSError, ValueError, SyntaxError):
            code[file] = importlib.util.decode_source(Path(file).read_bytes())
    return code


def use_code(code: Mapping[str, str]) -> None:
    """From now on these modules are imported from the given text, whatever their files hold."""
    from_file = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> Any:
        if loader.path in code:
            return loader.source_to_code(code[loader.path], loader.path)
        return from_file(loader, name)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]


def _is_own(file: str) -> bool:
    is_installed = "site-packages" in file or "dist-packages" in file
    return not (is_installed or file.startswith("<") or any(map(Path(file).is_relative_to, _LIBRARIES)))


def _run_file(file: Path) -> ModuleType:
    """Under its own name, so that a neighbour which imports it does not run it a second time."""
    is_free = file.stem.isidentifier() and file.stem not in sys.modules
    spec = importlib.util.spec_from_file_location(file.stem if is_free else "_team", file)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _looks_like_a_team(value: Any, module: ModuleType) -> bool:
    is_instance = hasattr(value, "stream_async") and not isinstance(value, type)
    return is_instance or (callable(value) and getattr(value, "__module__", None) == module.__name__)
