"""Generates a quick test for a value that is already valid and canonical, as nearly all are.

It never explains or repairs. Whatever it is unsure of goes to `validate_carefully`, its oracle in the tests.
Names from a schema enter the generated source only through `repr`.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from streams.errors import Refusal
from streams.model.metamodel.registry import AspectSpec, Model
from streams.model.metamodel.schema import Array, Enum, Map, Primitive, Record, Type, Union
from streams.model.urns.identity import UrnRule, check_mention
from streams.model.validation.special_strings import UrnString, marked_schema

_MAX_DEPTH = 24
# The commonest entity types whose key is one free string.
_BY_NAME = ("corpuser", "corpGroup", "dataPlatform", "container", "tag", "glossaryTerm", "domain", "query")
_PART = "[^(),]{1,4000}"
_WRONG_PRIMITIVE = {
    **dict.fromkeys(("string", "bytes"), "type(item) is not str"),
    "boolean": "type(item) is not bool",
    **dict.fromkeys(("int", "long"), "type(item) is not int or not -2**63 <= item < 2**63"),
    **dict.fromkeys(("float", "double"), "type(item) not in (float, int) or item != item"),
}


@cache
def compile_fast_validator(model: Model, aspect: AspectSpec) -> Callable[[object], bool]:
    generator = _Generator(model)
    name = generator.function(marked_schema(model, aspect), 0)
    exec("\n".join(generator.lines), generator.scope)
    return generator.scope[name]  # type: ignore[no-any-return]


class _Generator:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._enclosing: set[Type] = set()
        self.lines: list[str] = []
        self.scope: dict[str, Any] = {}

    def function(self, schema: Type, depth: int) -> str:
        """Defines a function that tests one value, and returns its name."""
        name = self._constant(None)
        if schema in self._enclosing or depth > _MAX_DEPTH:
            body = ["return False"]
        else:
            self._enclosing.add(schema)
            body = self._body(schema, depth + 1)
            self._enclosing.remove(schema)
        self.lines += [f"def {name}(value):", *(f"    {line}" for line in body)]
        return name

    def _body(self, schema: Type, depth: int) -> list[str]:
        match schema:
            case Record():
                return ["if type(value) is not dict: return False", *self._fields(schema, depth)]
            case Array():
                return self._each("list", "value", schema.items, depth)
            case Map():
                return self._each("dict", "value.values()", schema.values, depth)
            case Union():
                lines = [
                    "if type(value) is not dict or len(value) != 1: return False",
                    "(key, item), = value.items()",
                ]
                lines += [
                    f"if key == {key!r}: return not ({self._wrong(it, depth)})"
                    for key, it in schema.members.items()
                ]
                return [*lines, "return False"]
        return ["return False"]

    def _fields(self, schema: Record, depth: int) -> list[str]:
        # `left` counts the keys not yet accounted for: a null or an unknown field keeps it above zero.
        required = [field for field in schema.fields.values() if field.required]
        lines = [f"left = len(value) - {len(required)}"]
        for field in required:
            lines.append(f"item = value.get({field.name!r})")
            lines.append(f"if {self._wrong(field.type, depth)}: return False")
        for name, field in schema.fields.items():
            if not field.required:
                lines += ["if not left: return True", f"if (item := value.get({name!r})) is not None:"]
                lines += [f"    if {self._wrong(field.type, depth)}: return False", "    left -= 1"]
        return [*lines, "return not left"]

    def _each(self, container: str, items: str, schema: Type, depth: int) -> list[str]:
        return [
            f"if type(value) is not {container}: return False",
            f"for item in {items}:",
            f"    if {self._wrong(schema, depth)}: return False",
            "return True",
        ]

    def _wrong(self, schema: Type, depth: int) -> str:
        """An expression that is true unless `item` is valid and canonical."""
        match schema:
            case UrnString():
                plain, unusual = map(self._constant, _urn_tests(self._model, schema.rule))
                return f"type(item) is not str or not ({plain}(item) or {unusual}(item))"
            case Primitive() if schema.name in _WRONG_PRIMITIVE:
                return _WRONG_PRIMITIVE[schema.name]
            case Enum():
                return f"type(item) is not str or item not in {self._constant(frozenset(schema.symbols))}"
            case Record() if not schema.fields:
                return "item != {}"
        return f"not {self.function(schema, depth)}(item)"

    def _constant(self, value: object) -> str:
        name = f"_{len(self.scope)}"
        self.scope[name] = value
        return name


@cache
def _urn_tests(model: Model, rule: UrnRule) -> tuple[Callable[[str], object], Callable[[str], bool]]:
    """A pattern for the commonest valid forms, and the full check for the rest."""

    def passes(text: str) -> bool:
        try:
            check_mention(model, text, rule)
        except Refusal:
            return False
        return True

    forms = _plain_forms(model)
    allowed = [forms[name] for name in rule.entity_types or forms if name in forms]
    return re.compile(f"urn:li:(?:{'|'.join(allowed) or '(?!)'})").fullmatch, passes


@cache
def _plain_forms(model: Model) -> dict[str, str]:
    origin = model.entities["dataset"].key.record.fields["origin"].type
    origins = "|".join(map(re.escape, origin.symbols)) if isinstance(origin, Enum) else "(?!)"
    dataset = rf"dataset:\(urn:li:dataPlatform:{_PART},{_PART},(?:{origins})\)"
    forms = {"dataset": dataset, "schemaField": rf"schemaField:\(urn:li:{dataset},{_PART}\)"}
    return forms | {name: f"{name}:{_PART}" for name in _BY_NAME}
