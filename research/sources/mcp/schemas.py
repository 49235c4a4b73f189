"""Rewrites a tool's input schema so that every model takes it. One that is refused fails the whole request.

Claude wants valid JSON Schema 2020-12, plain argument names, and no anyOf, oneOf or allOf at the top. OpenAI
also refuses enum and not there, and an array with no `items`. Ollama's client keeps only an argument's type,
items, enum and description, and Strands calls an argument with no type a string.
"""

import re
import warnings
from typing import Any
from urllib.parse import unquote

from research.text.display import as_json, one_line

Schema = dict[str, Any]

_TYPES = {name: name for name in ("string", "integer", "number", "boolean", "array", "object", "null")}
_TYPES |= {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}
_TYPES |= {"list": "array", "dict": "object"}
_TYPE_OF = {str: "string", int: "number", float: "number", bool: "boolean", list: "array", dict: "object"}
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
_PLAIN: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("title", "description", "format", "pattern", "x-mcp-header"), (str,)),
    **dict.fromkeys((*_BOUNDS, "multipleOf"), (int, float)),
    **dict.fromkeys(_COUNTS, (int,)),
    **dict.fromkeys(("enum", "examples"), (list,)),
    **dict.fromkeys(("uniqueItems", "deprecated", "additionalProperties"), (bool,)),
    "default": tuple(_TYPE_OF),
}
_CONDITIONS = ("not", "if", "then", "else")
_INNER = ("items", "contains", "additionalProperties", "propertyNames", *_CONDITIONS)
_CHOICES = ("anyOf", "oneOf")
_DEEPEST = 20
# Inlining stops after this many characters, since references to references can multiply without bound.
_INLINED_CHARACTERS = 50_000
_LONGEST_NAME = 64


def accepted_schema(given: object) -> tuple[Schema, str]:
    """The rewritten schema, and sentences for the tool's description that say what the rewriting lost."""
    rewriter = _Rewriter(given)
    top, notes = _flattened(rewriter.rewrite(given))
    schema = {"type": "object", "properties": top["properties"], "required": top["required"]}
    schema |= {key: top[key] for key in ("title", "description", "additionalProperties") if key in top}
    if definitions := rewriter.definitions():
        schema["$defs"] = definitions
    return schema, one_line(" ".join(notes), 2000)


def with_accepted_names(schema: Schema) -> tuple[Schema, dict[str, str]]:
    """The schema with arguments such as `$top` and `filter[id]` renamed, and the server's name for each."""
    properties: Schema = schema.get("properties", {})
    new: dict[str, str] = {}
    taken = set(properties)
    for name in properties:
        if not re.fullmatch(rf"[\w.-]{{1,{_LONGEST_NAME}}}", name, re.A):
            plain = re.sub(r"[^\w.-]+", "_", name, flags=re.A).strip("_")[: _LONGEST_NAME - 8] or "argument"
            new[name] = f"{plain}_{len(new)}" if plain in taken else plain
            taken.add(new[name])
    if not new:
        return schema, {}
    renamed = {
        new.get(name, name): _described(field, f"The server calls it {name}.") if name in new else field
        for name, field in properties.items()
    }
    required = [new.get(name, name) for name in schema.get("required", ())]
    return schema | {"properties": renamed, "required": required}, {ours: name for name, ours in new.items()}


class _Rewriter:
    """Keeps the keywords that are well formed, and puts what a reference names in its place."""

    def __init__(self, root: object) -> None:
        self._root = root
        self._room = _INLINED_CHARACTERS
        self._kept: dict[str, str] = {}

    def definitions(self) -> Schema:
        """The `$defs` for the references that were not inlined. Writing one out may add more."""
        self._room = 0
        done: Schema = {}
        while waiting := list(self._kept.items())[len(done) :]:
            done |= {name: self.rewrite(self._target(reference)) for reference, name in waiting}
        return done

    def rewrite(self, given: object, within: tuple[str, ...] = ()) -> Schema:
        """`within` has an entry for each level above: its reference, if it was one."""
        if not isinstance(given, dict) or len(within) > _DEEPEST:
            return {"type": _TYPES[given]} if isinstance(given, str) and given in _TYPES else {}
        schema = _plain_keywords(given)
        below = (*within, "")
        schema |= {key: self.rewrite(given[key], below) for key in _INNER if isinstance(given.get(key), dict)}
        for key in (*_CHOICES, "prefixItems"):
            if options := _listed(given.get(key)):
                schema[key] = [self.rewrite(option, below) for option in options]
        if isinstance(given.get("items"), list) and given["items"]:
            schema["prefixItems"] = [self.rewrite(item, below) for item in given["items"]]
        required = dict.fromkeys(name for name in _listed(given.get("required")) if isinstance(name, str))
        for key in ("properties", "patternProperties"):
            if isinstance(fields := given.get(key), dict):
                required |= {n: None for n, f in fields.items() if _is_flagged_required(f)}
                schema[key] = {n: self.rewrite(f, below) for n, f in fields.items() if f is not False}
        for name in schema.get("properties", {}).keys() - required.keys():
            schema["properties"][name] = _without_null(schema["properties"][name])
        if required:
            schema["required"] = list(required)
        parts = [self.rewrite(part, below) for part in _listed(given.get("allOf"))]
        if isinstance(reference := given.get("$ref"), str):
            parts.append(self._referred(reference, within))
        return _typed(_all_of([*parts, schema]))

    def _referred(self, reference: str, within: tuple[str, ...]) -> Schema:
        if (target := self._target(reference)) is None:
            return {}
        if reference in within or self._room <= 0:
            return {"$ref": f"#/$defs/{self._kept.setdefault(reference, f'shape{len(self._kept)}')}"}
        self._room -= len(as_json(target))
        return self.rewrite(target, (*within, reference))

    def _target(self, reference: str) -> object:
        start, *steps = unquote(reference).split("/")
        found: Any = self._root if start == "#" else None
        for step in steps:
            try:
                key = step.replace("~1", "/").replace("~0", "~")
                found = found[int(key) if isinstance(found, list) else key]
            except (LookupError, TypeError, ValueError):
                return None
        return found


def _plain_keywords(given: Schema) -> Schema:
    schema = {key: value for key, value in given.items() if type(value) in _PLAIN.get(key, ())}
    for key in (*_COUNTS, "multipleOf"):
        if schema.get(key, 1) < 0 or (key == "multipleOf" and schema.get(key) == 0):
            del schema[key]
    for bound in ("minimum", "maximum"):
        if given.get(exclusive := f"exclusive{bound.title()}") is True and bound in schema:
            schema[exclusive] = schema.pop(bound)
    if "const" in given:
        schema["enum"] = [given["const"]]
    schema |= _of_types([_TYPES.get(str(name).lower()) for name in _listed(given.get("type"))])
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(schema.get("pattern", ""))
    except (re.error, OverflowError, RecursionError):
        pattern = schema.pop("pattern")
        return _described(schema, f"It must match {pattern}")
    return schema


def _typed(schema: Schema) -> Schema:
    if "type" not in schema:
        options = [option for key in _CHOICES for option in schema.get(key, ())]
        if "properties" in schema or "items" in schema:
            schema["type"] = "object" if "properties" in schema else "array"
        elif options and all("type" in option for option in options):
            schema |= _of_types([name for option in options for name in _listed(option["type"])])
        elif "enum" in schema:
            schema |= _of_types([_TYPE_OF.get(type(value), "null") for value in schema["enum"]])
    return {"items": {}} | schema if "array" in _listed(schema.get("type")) else schema


def _without_null(field: Schema) -> Schema:
    """Turns "X or null" into X. Ollama drops what is inside `anyOf`, and a model can omit the argument."""
    options = [option for option in field.get("anyOf", ()) if option.get("type") != "null"]
    if len(options) != 1:
        return field
    own = {key: value for key, value in field.items() if key not in ("anyOf", "type", "items")}
    return _typed(options[0] | own)


def _all_of(parts: list[Schema]) -> Schema:
    whole: Schema = {}
    properties: Schema = {}
    for part in parts:
        whole |= part
        for name, field in part.get("properties", {}).items():
            properties[name] = properties.get(name, {}) | field
    required = list(dict.fromkeys(name for part in parts for name in part.get("required", ())))
    return whole | {
        key: value for key, value in [("properties", properties), ("required", required)] if value
    }


def _flattened(schema: Schema) -> tuple[Schema, list[str]]:
    """Offers the arguments of every alternative, and requires those that all of them do."""
    notes = []
    required = list(schema.get("required", ()))
    branches = [schema[key] for key in ("then", "else") if key in schema]
    for key in _CHOICES:
        if options := [_flattened(option)[0] for option in schema.get(key, ())]:
            branches += options
            shared = set.intersection(*(set(option["required"]) for option in options))
            required += [name for name in options[0]["required"] if name in shared]
            if len(options) > 1:
                count = "exactly" if key == "oneOf" else "at least"
                notes.append(f"Give {count} one of these: {'; '.join(map(_in_words, options))}.")
    if conditions := {key: schema[key] for key in _CONDITIONS if key in schema}:
        notes.append(f"The arguments must also meet this schema: {as_json(conditions)}")
    forms: dict[str, dict[str, Schema]] = {}
    for branch in branches:
        for name, field in branch.get("properties", {}).items():
            forms.setdefault(name, {})[as_json(field)] = field
    properties: Schema = {name: {} for name in required} | {
        name: _any_of([*it.values()]) for name, it in forms.items()
    }
    flat = {
        "properties": properties | schema.get("properties", {}),
        "required": list(dict.fromkeys(required)),
    }
    return schema | flat, notes


def _any_of(forms: list[Schema]) -> Schema:
    if len(forms) == 1:
        return forms[0]
    if all("enum" in form for form in forms):
        return _typed({"enum": list({as_json(it): it for form in forms for it in form["enum"]}.values())})
    return _typed({"anyOf": forms})


def _in_words(option: Schema) -> str:
    needed = set(option["required"])
    words = []
    for name, field in option["properties"].items():
        fixed = f"={as_json(field['enum'][0])}" if len(field.get("enum", ())) == 1 else ""
        words.append(f"{name}{fixed}{'' if name in needed else ' (optional)'}")
    return " with ".join(words) or "nothing"


def _of_types(names: list[str | None]) -> Schema:
    known = list(dict.fromkeys(filter(None, names)))
    return {"type": known[0] if len(known) == 1 else known} if known else {}


def _described(field: Schema, sentence: str) -> Schema:
    return field | {"description": f"{field.get('description', '')} {sentence}".strip()}


def _is_flagged_required(field: object) -> bool:
    return isinstance(field, dict) and field.get("required") is True


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value] if isinstance(value, str | dict) else []
