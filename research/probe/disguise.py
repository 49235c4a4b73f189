"""Puts one function in the place of another, in such a way that a program which looks sees no difference.

`functools.wraps` copies a name and a docstring. But libraries also ask whether a function is a coroutine, an
async generator or built in, and read its code, its defaults and its globals. Every Python that the command
starts loads this file, so it imports nothing.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_own = object.__getattribute__
_MethodType: Any = type((lambda: None).__get__(0))


class Disguised:
    """A call goes to the replacement, and anything else to the original, even `__class__`."""

    __slots__ = ("__weakref__", "original", "purpose", "replacement")

    def __init__(self, original: Any, replacement: Any, purpose: object) -> None:
        for name, value in (("original", original), ("replacement", replacement), ("purpose", purpose)):
            object.__setattr__(self, name, value)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return _own(self, "replacement")(*args, **kwargs)

    def __getattribute__(self, name: str) -> Any:
        is_own = name in ("__call__", "__get__", "__deepcopy__", "__reduce_ex__")
        return _own(self, name) if is_own else getattr(_own(self, "original"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(_own(self, "original"), name, value)

    def __delattr__(self, name: str) -> None:
        delattr(_own(self, "original"), name)

    def __repr__(self) -> str:
        return repr(_own(self, "original"))

    def __deepcopy__(self, memo: object) -> Disguised:
        return self

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _own(self, "original").__reduce_ex__(protocol)


class _DisguisedFunction(Disguised):
    """Unlike a built-in function, it becomes a method when it is read from an instance."""

    __slots__ = ()

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else _MethodType(self, instance)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _own(self, "original").__qualname__  # `pickle` then stores it by name, as it does a function.


def disguised(original: Any, replacement: Any, purpose: object = None) -> Any:
    binds = hasattr(type(original), "__get__") and not isinstance(original, _MethodType)
    return (_DisguisedFunction if binds else Disguised)(original, replacement, purpose)


def has_purpose(function: Any, purpose: object) -> bool:
    """Whether it is disguised for this purpose, under however many other wrappers."""
    for _ in range(100):  # `__wrapped__` can lead in a circle.
        if issubclass(type(function), Disguised):
            if _own(function, "purpose") == purpose:
                return True
            function = _own(function, "original")
        elif (function := getattr(function, "__wrapped__", None)) is None:
            break
    return False
