"""The dashboard is built by composition, so its classes stay close to Textual's."""

import importlib
import inspect
import pkgutil

import tui


def our_classes_built_on_textual():
    for found in pkgutil.walk_packages(tui.__path__, "tui."):
        for _, kind in inspect.getmembers(importlib.import_module(found.name), inspect.isclass):
            if kind.__module__ == found.name and ancestors_from(kind, "textual"):
                yield kind
                yield from (inner for inner in vars(kind).values() if inspect.isclass(inner))


def ancestors_from(kind, package):
    return [each.__name__ for each in kind.__mro__ if each.__module__.partition(".")[0] == package]


def test_no_class_is_more_than_two_deep_below_textuals():
    chains = [ancestors_from(kind, "tui") for kind in our_classes_built_on_textual()]

    assert ["Answer", "Document"] in chains
    assert [chain for chain in chains if len(chain) > 2] == []
