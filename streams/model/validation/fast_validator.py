"""A fast path: a generated test for a value that is already valid and canonical, as nearly all are.

It never explains or mends. Whatever it is unsure of goes to `validation`, its oracle in the tests.
Names from a schema enter the generated source only through `repr`.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from streams.errors import Refusal
from streams.model.metamodel.registry import Model
from streams.model.metamodel.schema import Enum, Primitive
from streams.model.urns.identity import UrnRule, check_mention
from streams.model.validation.shapes import ArrayShape, MapShape, RecordShape, Shape, UnionShape

_MAX_DEPTH = 24
_PART = "[^(),]{1,4000}"
_WRONG_PRIMITIVE = {
    "string": "type({0}) is not str",
    "bytes": "type({0}) is not str",
    "boolean": "type({0}) is not bool",
    "int": "type({0}) is not int or not -2**63 <= {0} < 2**63",
    "long": "type({0}) is not int or not -2**63 <= {0} < 2**63",
    "float": "(type({0}) is not float and type({0}) is not int) or {0} != {0}",
    "double": "(type({0}) is not float and type({0}) is not int) or {0} != {0}",
}


def compile_fast_validator(model: Model, shape: RecordShape) -> Callable[[object], bool]:
    generator = _Generator(model)
    name = generator.function(shape, 0)
    exec("\n".join(generator.lines), generator.scope)
    return generator.scope[name]  # type: ignore[no-any-return]


class _Generator:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._enclosing: set[Shape] = set()
        self.lines: list[str] = []
        self.scope: dict[str, Any] = {}

    def function(self, shape: Shape, depth: int) -> str:
        """Defines a function that tests one value, and returns its name."""
        name = self._constant(None)
        if shape in self._enclosing or depth > _MAX_DEPTH:
            body = ["return False"]
        else:
            self._enclosing.add(shape)
            body = self._body(shape, depth + 1)
            self._enclosing.remove(shape)
        self.lines += [f"def {name}(value):", *(f"    {line}" for line in body)]
        return name

    def _body(self, shape: Shape, depth: int) -> list[str]:
        match shape:
            case RecordShape():
                return ["if type(value) is not dict: return False", *self._fields(shape, depth)]
            case ArrayShape():
                return self._each("list", "value", shape.items, depth)
            case MapShape():
                return self._each("dict", "value.values()", shape.values, depth)
            case UnionShape():
                lines = [
                    "if type(value) is not dict or len(value) != 1: return False",
                    "(key, item), = value.items()",
                ]
                lines += [
                    f"if key == {key!r}: return not ({self._wrong(it, depth)})"
                    for key, it in shape.members.items()
                ]
                return [*lines, "return False"]
        return ["return False"]

    def _fields(self, shape: RecordShape, depth: int) -> list[str]:
        # `left` counts the keys not yet accounted for: a null or an unknown field keeps it above zero.
        lines = [f"left = len(value) - {len(shape.required)}"]
        for name in shape.required:
            lines += [
                f"item = value.get({name!r})",
                f"if {self._wrong(shape.fields[name], depth)}: return False",
            ]
        for name, field in shape.fields.items():
            if name not in shape.required:
                lines += ["if not left: return True", f"if (item := value.get({name!r})) is not None:"]
                lines += [f"    if {self._wrong(field, depth)}: return False", "    left -= 1"]
        return [*lines, "return not left"]

    def _each(self, container: str, items: str, shape: Shape, depth: int) -> list[str]:
        return [
            f"if type(value) is not {container}: return False",
            f"for item in {items}:",
            f"    if {self._wrong(shape, depth)}: return False",
            "return True",
        ]

    def _wrong(self, shape: Shape, depth: int) -> str:
        """An expression that is true unless `item` is clean."""
        match shape:
            case Primitive() if shape.name in _WRONG_PRIMITIVE:
                return _WRONG_PRIMITIVE[shape.name].format("item")
            case Enum():
                return f"type(item) is not str or item not in {self._constant(frozenset(shape.symbols))}"
            case UrnRule():
                plain, unusual = map(self._constant, _urn_tests(self._model, shape))
                return f"type(item) is not str or not ({plain}(item) or {unusual}(item))"
            case RecordShape() if not shape.fields:
                return "item != {}"
        return f"not {self.function(shape, depth)}(item)"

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
    for name in (
        "corpuser",
        "corpGroup",
        "dataPlatform",
        "container",
        "tag",
        "glossaryTerm",
        "domain",
        "query",
    ):
        forms[name] = f"{name}:{_PART}"
    return forms
