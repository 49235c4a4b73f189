"""A program that prints how functions look to introspection. Its argument is a file that lists them.

If that file is missing, the program lists there every function that the probe has replaced.
"""

import asyncio
import copy
import inspect
import json
import pickle
import pkgutil
import re
import sys
from pathlib import Path
from unittest import mock

from opentelemetry.instrumentation.threading import ThreadingInstrumentor

from tests.support.scripted_model import agent


def is_replaced(value):
    value = value.__func__ if type(value) is staticmethod else value
    module = value.__globals__.get("__name__") if type(value) is type(is_replaced) else type(value).__module__
    return str(module).startswith("_research_tui_probe.") and callable(value)


def replaced():
    owners = {name: it for name, it in sys.modules.items() if not name.startswith("_research_tui_probe")}
    classes = (each for it in list(owners.values()) for each in getattr(it, "__dict__", {}).values())
    owners |= {f"{it.__module__}:{it.__qualname__}": it for it in classes if issubclass(type(it), type)}
    owners |= {"sys:stdin": sys.stdin, "sys:stdin.buffer": sys.stdin.buffer}
    members = ((path, *item) for path, it in owners.items() for item in getattr(it, "__dict__", {}).items())
    return sorted([path, name] for path, name, value in members if is_replaced(value))


QUESTIONS = {
    "kinds": lambda it: [name for name in dir(inspect) if name[:2] == "is" and getattr(inspect, name)(it)],
    "asyncio": asyncio.iscoroutinefunction,
    "signature": inspect.signature,
    "names": lambda it: (it.__module__, it.__name__, it.__qualname__, it.__doc__),
    "annotations": lambda it: it.__annotations__,
    "source": inspect.getsourcelines,
    "autospec": lambda it: (inspect.iscoroutinefunction(spec := mock.create_autospec(it)), type(spec)),
    "pickle": lambda it: pickle.loads(pickle.dumps(it)) is it,
    "copy": lambda it: copy.deepcopy(it) is it,
    "as a method": lambda it: [ask(type("Holder", (), {"it": it})().it) for ask in AS_A_METHOD],
}
AS_A_METHOD = (inspect.ismethod, inspect.isasyncgenfunction, inspect.iscoroutinefunction)


def answer(question, function):
    try:
        return re.sub(r"0x\w+", "", repr(question(function)))
    except Exception as error:
        return type(error).__name__


if __name__ == "__main__":
    for module in (
        "strands.multiagent",
        "dotenv",
        "anyio.to_thread",
        "prompt_toolkit",
        "starlette.websockets",
    ):
        answer(pkgutil.resolve_name, module)
    agent("solo", "Done.", callback_handler=None)("Go.")
    ThreadingInstrumentor().uninstrument()  # Strands has put its wrappers over ours.
    if not (listed := Path(sys.argv[1])).exists():
        listed.write_text(json.dumps(replaced()))
    looks = {}
    for path, name in json.loads(listed.read_text()):
        function = getattr(pkgutil.resolve_name(path), name)
        looks[f"{path}.{name}"] = {key: answer(question, function) for key, question in QUESTIONS.items()}
    print(json.dumps(looks))
