"""Python runs this at start-up, since `watch` and `record` put its folder first on PYTHONPATH.

It runs in every Python that the command starts, so its syntax is that of all of them, back to 2.7. In those
that Strands supports it loads the probe, under a name that no program uses.
"""

import os
import sys

_HERE = os.path.dirname(__file__)
_PACKAGE = "_research_tui_probe"

if __name__ == "sitecustomize":
    try:  # This is the note that folder.py calls RAN_PYTHON.
        _folder = os.environ.get("RESEARCH_TUI_CHANNEL", "")
        if os.lstat(_folder).st_uid == os.geteuid():
            with open(os.path.join(_folder, "python"), "ab") as _note:  # noqa: SIM117
                with open("/proc/self/auxv", "rb") as _start:
                    _note.write(_start.read())
    except (OSError, IOError):  # noqa: UP024
        pass

    if sys.version_info >= (3, 10):  # noqa: UP036
        _package = sys.modules[_PACKAGE] = type(sys)(_PACKAGE)
        _package.__path__ = [os.path.dirname(_HERE)]
        __import__(_PACKAGE + ".booting").booting.start()

    # The program may have a sitecustomize of its own, which this one was hiding.
    sys.path[:] = [folder for folder in sys.path if folder != _HERE]
    _ours = sys.modules.pop("sitecustomize")
    try:
        import sitecustomize  # type: ignore[import-not-found]  # noqa: F401
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", _ours)
