"""Pairs values with names that do not stand directly before them: a sibling field, or a column's heading.

It reads no format strictly, since what it is given may be cut short, escaped as a string of JSON, or part of
a longer text. Whether a value is a secret is left to `secret_shapes`.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from string import ascii_letters
from typing import Any, NamedTuple

from research.text.word_lists import any_of, word_lists

QUOTE = r"""\\{0,7}["'`]"""
_SIBLING_REACH = 400
_LONGEST_HEADINGS = 1000
_LONGEST_VALUE = 8192
_MOST_LABELS = 3
_MOST_WORDS_IN_HEADING = 5
_AROUND_NAME = " \t\r\\\"'`*[]"

_LABEL_ENDS = tuple(word_lists(__file__)["label_ends"])
_FIELD_OR_BOUND = re.compile(
    rf"""
    (?P<option>(?<=--))? (?P<end>{any_of([*_LABEL_ENDS, "value"])}) (?P<quote>{QUOTE})?
    (?(option)[ =]|\ ?[:=]) [ \t]{{0,40}}
    | [{{}}] | (?:\n|\\n) \ {{0,40}} (?:-\ |(?=\r?\n|\\+n))    # An item of YAML, or a blank line.
    """,
    re.X | re.I | re.A,
)
_VALUE = re.compile(
    rf"""
    (?P<quote>{QUOTE})
    (?P<quoted>(?: (?P=quote){{2}} | (?!(?P=quote)) (?:(?:\\\\)++(?:\\.)?|\\?[^…]) ){{0,{_LONGEST_VALUE}}}+)
    (?:(?P=quote)|(?=…))
    | (?: \$\{{\w*\}} | [^\s,"'`\\{{}}…] ){{0,{_LONGEST_VALUE}}}
    """,
    re.X,
)

NamesSecret = Callable[[str], bool]


class Named(NamedTuple):
    name: str
    start: int
    end: int
    is_cookie: bool = False


@dataclass
class Group:
    """A record, a table or a statement. Text that comes before `end` may still add to it."""

    start: int
    end: int
    values: list[Named] = field(default_factory=list)
    head_end: int = 0
    last_row_start: int = 0
    """The text between these two is not needed to read the rows that are yet to come."""


@dataclass
class _Record:
    start: int = 0
    end: int = 0
    is_code: bool = False
    """Its names are quoted, or are a command's options, so it is not prose."""
    fields: dict[str, tuple[int, int]] = field(default_factory=dict)


def is_value_field(name: str) -> bool:
    return name[-5:].lower() == "value"


def labels(fields: Mapping[str, Any]) -> dict[str, str]:
    """The fields of a record that may say what its value is, as `ParameterKey` does for `ParameterValue`."""
    return {
        name: str(item)[-60:]
        for name, item in fields.items()
        if name.lower().endswith(_LABEL_ENDS) and isinstance(item, str | bool)
    }


def is_cookie(labelled: Mapping[str, str]) -> bool:
    """Browsers and their drivers give each cookie the field `httpOnly`, and nothing else has it."""
    return any(name.lower() == "httponly" for name in labelled)


def records(text: str, values: Iterable[int], names_secret: NamesSecret) -> Iterator[Group]:
    """Those of JSON, a repr, YAML, `Key=a,Value=b` or `--name a --value b`, around each word "value"."""
    stretches: list[list[int]] = []
    for at in values:
        sign = _FIELD_OR_BOUND.match(text, at)
        if sign and not text.startswith("{", sign.end()):
            if not stretches or at - _SIBLING_REACH > stretches[-1][1]:
                stretches.append([max(0, at - _SIBLING_REACH), 0])
            if at + _SIBLING_REACH > stretches[-1][1]:
                stretches[-1][1] = _value_at(text, sign.end())[2] + _SIBLING_REACH
    for start, end in stretches:
        for record in _records(text, start, end):
            if spans := [span for name, span in record.fields.items() if is_value_field(name)]:
                labelled = _labels_in(text, record)
                if is_cookie(labelled):
                    name = labelled.get("name") or labelled.get("Name") or "unnamed"
                    named = [Named(name, *span, is_cookie=True) for span in spans]
                else:
                    # Pairing every label with every value would not take linear time.
                    names = list(filter(names_secret, labelled.values()))[:_MOST_LABELS]
                    named = [Named(name, *span) for name in names for span in spans]
                if named:
                    yield Group(record.start, record.end, named)


def start_of_open_record(text: str, cut: int, names_secret: NamesSecret) -> int:
    """It is `cut` unless that would part a value from a sibling that names it, or from one that may come."""
    starts = [cut]
    for record in _records(text, max(0, cut - _LONGEST_VALUE), cut):
        if record.start < cut <= record.end:
            # Prose has "name:" and "value:" too, and must not wait for a sibling.
            is_in_field = any(end >= cut for _, end in record.fields.values())
            if record.is_code or is_in_field or any(map(names_secret, _labels_in(text, record).values())):
                starts.append(record.start)
    return min(starts)


def _labels_in(text: str, record: _Record) -> dict[str, str]:
    return labels({name: text[start:end] for name, (start, end) in record.fields.items()})


def _records(text: str, at: int, end: int) -> Iterator[_Record]:
    nested = [_Record()]
    while token := _FIELD_OR_BOUND.search(text, at, end):
        at = token.end()
        if token[0] == "{":
            nested.append(_Record())
            continue
        name = _name_before(text, token.end("end")) if token["end"] else ""
        record = nested[-1]
        # A list may have nothing between its records, and then a name that comes again begins the next.
        if not name or name in record.fields or (record.fields and token.start() > record.end):
            if record.fields:
                record.end = min(record.end, token.start())
                yield record
            nested[-1] = record = _Record()
            if token[0] == "}" and len(nested) > 1:
                nested.pop()
        if name:
            start, stop, after = _value_at(text, at)
            if not record.fields:
                record.start = token.end("end") - len(name)
            record.fields[name] = start, stop
            record.end = after + _SIBLING_REACH
            record.is_code |= bool(token["quote"]) or token["option"] is not None
            if not text.startswith(("{", "[{"), start):  # A string that holds JSON has records of its own.
                at = after
    yield from (record for record in nested if record.fields)


def _name_before(text: str, end: int) -> str:
    before = text[max(0, end - 30) : end]
    return before[len(before.rstrip(ascii_letters)) :]


def _value_at(text: str, at: int) -> tuple[int, int, int]:
    """Its start and its end inside any quotes, and where the text goes on after it."""
    value = _VALUE.match(text, at)
    assert value
    start, end = value.span("quoted" if value["quote"] else 0)
    return start, end, value.end()


def inserts(text: str, values: Iterable[int], names_secret: NamesSecret) -> Iterator[Group]:
    """SQL's `(name, password) VALUES (…), (…)`, at the places where the word "value" stands."""
    done = 0
    for at in values:
        if at < done or text[at + 5 : at + 6] not in ("s", "S"):
            continue
        before = text[max(done, at - _LONGEST_HEADINGS) : at].rstrip(" \t\r\n\\n")
        if not before.endswith(")") or "(" not in before:
            continue
        opening = before.rindex("(")
        headings = [_heading(each) for each in before[opening + 1 : -1].split(",")]
        if columns := _telling_columns(headings, names_secret):
            statement = Group(max(done, at - _LONGEST_HEADINGS) + opening, at)
            _read_tuples(text, at + len("values"), columns, statement)
            done = statement.end
            yield statement


def _read_tuples(text: str, at: int, columns: dict[int, str], statement: Group) -> None:
    """A column's value is its first literal, which may be a function's argument, as in `md5('…')`."""
    depth = column = 0
    is_read = False
    while at < len(text):
        character = text[at]
        if depth and (character in "\\\"'" or (character.isdigit() and text[at - 1] in "(, ")):
            start, end, after = _value_at(text, at)
            if character.isdigit():
                digits = text[at : at + 20]
                end = after = at + max(1, len(digits) - len(digits.lstrip("0123456789")))
            if after > at:
                if column in columns and not is_read:
                    statement.values.append(Named(columns[column], start, end))
                is_read = True
                at = after
                continue
        if character == "(":
            if not depth:
                column, is_read = 0, False
                statement.head_end = statement.head_end or at
                statement.last_row_start = at
            depth += 1
        elif character == ")" and depth:
            depth -= 1
        elif character == "," and depth == 1:
            column, is_read = column + 1, False
        elif not depth and character not in ", \t\r\n\\" and text[at - 1] != "\\":
            break
        at += 1
    statement.end = at


def tables(text: str, heading_ends: Iterable[int], names_secret: NamesSecret) -> Iterator[Group]:
    """Markdown, CSV and what a database's shell prints, given the places where a telling heading may end."""
    done = 0
    for at in heading_ends:
        after = text[at : at + 40].lstrip(" \"'`*")
        if at < done or not after.startswith(tuple("|\t,;\n\r\\")):
            continue
        line_end, line_break = _end_of_line(text, at)
        done = line_end
        if line_break and (table := _table(text, at, line_end, line_break, names_secret)):
            done = table.end
            yield table


def start_of_open_headings(text: str, cut: int) -> int:
    """It is `cut` unless that is in a line or a statement that may yet prove to hold headings."""
    offset = max(0, cut - _LONGEST_HEADINGS)
    before = text[offset:cut]
    starts = [cut]
    # A list of columns in SQL may have a line for each, and is followed by the word VALUES.
    statement = before.lower().rfind("insert ")
    if statement != -1:
        head, _, rest = before[statement:].partition("(")
        if len(head.split()) <= 5 and not rest.partition(")")[2].strip(" \t\r\n\\n"):
            starts.append(offset + statement)
    line = max(before.rfind("\n"), before.rfind("\\n")) + 1
    if line or not offset:
        words = before[line:].split(" ")
        at = offset + line
        for word in words:
            if "|" in word or "\t" in word or "\\t" in word or _joins_names(word):
                starts.append(at)
                break
            at += len(word) + 1
    return min(starts)


def lead_for_next_rows(text: str, groups: Iterable[Group]) -> str:
    """What the text that follows has to be read after: the head and the last row of a group that is open.

    With none, it is a last line that may prove to be headings with spaces after their commas. A stream cannot
    hold such a line back, since most are prose.
    """
    for group in groups:
        if group.head_end and group.end >= len(text):
            lead = text[group.start : group.head_end] + text[max(group.head_end, group.last_row_start) :]
            return lead if len(lead) <= 2 * _LONGEST_VALUE else ""
    line = text[-_LONGEST_HEADINGS:].rpartition("\n")[2]
    return line if "," in line or ";" in line else ""


def _joins_names(word: str) -> bool:
    """As the commas of CSV do. In prose, a space or a digit follows a comma."""
    return any(part.lstrip('\\"')[:1].isalpha() for part in word.replace(";", ",").split(",")[1:])


def _end_of_line(text: str, at: int) -> tuple[int, str]:
    """Also its line break, which is escaped once for each string that the table is in."""
    line, line_break, _ = text[at : at + _LONGEST_HEADINGS].partition("\n")
    before, escaped, _ = line.partition("\\n")
    if escaped:
        line = before.rstrip("\\")
        line_break = before[len(line) :] + escaped
    return at + len(line), line_break


def _table(text: str, at: int, line_end: int, line_break: str, names_secret: NamesSecret) -> Group | None:
    line = text[max(0, at - _LONGEST_HEADINGS) : line_end].rpartition(line_break)[2].rpartition("\n")[2]
    carriage_return = line_break.replace("\n", "\r").replace("n", "r")
    tab = line_break.replace("\n", "\t").replace("n", "t")
    separator = next((each for each in ("|", tab, ",", ";") if each in line), None)
    if not separator:
        return None
    if separator != "|":
        # The table may follow a label, or the name of the field that holds it.
        for sign in (": ", '":'):
            line = line.rpartition(sign)[2]
    headings = [_heading(each) for each in line.removesuffix(carriage_return).split(separator)]
    columns = _telling_columns(headings, names_secret)
    if not columns or len(headings) < 2 or not (separator == "|" or _are_names(headings, line)):
        return None
    table = Group(line_end - len(line), line_end)
    while table.end < len(text):
        table.last_row_start = table.end
        start = table.end + len(line_break)
        cells, table.end = _row(text, start, separator, line_break)
        row = text[start : table.end].removesuffix(carriage_return)
        is_rule = "-" in row and not row.strip("|+-: ")
        is_whole = table.end < len(text)
        # Without a rule under it, a line of Markdown is a row that describes a password, and no heading.
        if not table.head_end:
            table.head_end = table.end
            if separator == "|" and not is_rule:
                return None if is_whole else table
            if is_whole and separator != "|" and len(cells) < len(headings):
                return None
        if len(cells) < 2 and not is_rule:
            break
        for column, (first, last) in enumerate(() if is_rule else cells):
            if column in columns:
                value = text[first:last].removesuffix(carriage_return)
                table.values.append(Named(columns[column], *_trimmed(value, first)))
    return table


def _are_names(headings: list[str], line: str) -> bool:
    """A line of prose or of code has commas too. Only the first heading may be empty, as pandas writes it."""
    first, *others = headings
    if not all(others) or (not first and ", " in line):
        return False
    is_code = any(each.count("(") != each.count(")") for each in headings) or "=" in "".join(others)
    return not is_code and all(each.count("_") < _MOST_WORDS_IN_HEADING for each in others)


def _row(text: str, at: int, separator: str, line_break: str) -> tuple[list[tuple[int, int]], int]:
    """Its cells, and where it ends. A cell in double quotes may hold separators and line breaks."""
    cells = []
    end = -1
    while True:
        after = at
        if separator != "|" and text[at : at + 8].lstrip("\\").startswith('"'):
            after = _value_at(text, at)[2]
        if after > end:
            end = text.find(line_break, after)
            end = len(text) if end == -1 else end
        stop = text.find(separator, after, end)
        while separator == "|" and stop > 0 and text[stop - 1] == "\\":
            stop = text.find(separator, stop + 1, end)
        cells.append((at, end if stop == -1 else stop))
        if stop == -1:
            return cells, end
        at = stop + len(separator)


def _trimmed(cell: str, at: int) -> tuple[int, int]:
    """Where its value is, without padding, quotes, or the end of a string that holds the table."""
    value = cell.lstrip(" ")
    at += len(cell) - len(value)
    start, end, _ = _value_at(value, 0)
    if start:
        return at + start, at + end
    value = value.rstrip(" ")
    closed = value.rstrip("}])")
    if closed.endswith(('"', "'")):
        value = closed.rstrip("\\\"'")
    return at, at + len(value)


def _heading(cell: str) -> str:
    return "_".join(cell.replace("\\n", " ").strip(_AROUND_NAME + "\n").split())


def _telling_columns(headings: list[str], names_secret: NamesSecret) -> dict[int, str]:
    return {column: heading for column, heading in enumerate(headings) if names_secret(heading)}
