"""A one-line input that holds nothing that a terminal would act on."""

from textual.widgets import Input

from research.text.display import printable


class SearchBox(Input, inherit_bindings=False):
    BINDINGS = Input.BINDINGS  # Without those for scrolling, which would hide the screen's own.

    def validate_value(self, value: str) -> str:
        # Here and not when it has changed: by then more may have been typed, which would be written over.
        return printable(value)
