"""Turns any aspect into labelled values for people to read, guided by its schema.

A value is a kind and its content, and `web/overview/values.js` draws each kind:

    text, markdown, code, address, entity   a string
    time, duration                          milliseconds
    stamp                                   (time, the actor's value or None)
    list                                    values
    record                                  (label, value) pairs
    table                                   (headings, rows of values or None)
    withheld                                the reason
"""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple, TypeAlias

import msgspec

from streams.model.metamodel.registry import AspectSpec
from streams.model.metamodel.schema import Array, Enum, Field, Json, Map, Record, Type, Union
from streams.projections.views.secrets import MASK, is_secret, masked

Value: TypeAlias = tuple[str, Any]

SECRET: Value = ("withheld", "Not shown")
OUTSIDE_TOKEN: Value = ("withheld", "Outside your token")

_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+")
_CAPITALS = {"ai", "api", "arn", "ddl", "id", "json", "ml", "sla", "sql", "uri", "url", "urn"}
# Endings that name a field's type or unit, which its value shows.
_SUFFIXES = {"urn", "urns", "millis", "ms", "info", "properties"}
_TIME = re.compile(r"(^|[a-z])(time|timestamp|date|created|modified|observed|refreshed)(millis|ms)?$", re.I)
_AT = re.compile(r"[a-z]At(Millis|Ms)?$")
_AMOUNT = re.compile(r"^(num|total)[A-Z]|count|size", re.I)
_CODE = re.compile(r"(logic|sql|query|queries|statement|expression|schema|ddl)$", re.I)
_PROSE = {"description", "definition", "documentation", "aboutMe", "note", "text", "instructions"}
_ADDRESS = re.compile(r"https?://\S+|[\w.+-]+@[\w-]+\.[\w.-]+", re.I)
_NOBODY = re.compile(r"urn:li:corpuser:(unknown|datahub|_.*)", re.I)
_STAMPS = ("com.linkedin.common.AuditStamp", "com.linkedin.common.TimeStamp")
_WHOLE_TABLE = {"partition": "FULL_TABLE_SNAPSHOT", "type": "FULL_TABLE"}
_MAX_CHARACTERS = 100_000
_LAST_TIME = 253_402_300_800_000  # the year 10000


class Fact(NamedTuple):
    path: str  # `aspect.field.field`
    label: str
    value: Value


def in_words(name: str) -> str:
    """Gives "External URL" for `externalUrl`, and "Not null" for `NOT_NULL`."""
    words = [word.lower() for word in _WORD.findall(name)] if name.isascii() else [name]
    text = " ".join(word.upper() if word in _CAPITALS else word for word in words) or name
    return text[:1].upper() + text[1:]


def label_of(name: str) -> str:
    """A field's or an aspect's name in words: "Manager" for `managerUrn`."""
    head, _, last = (words := in_words(name)).rpartition(" ")
    return head if head and last.lower() in _SUFFIXES else words


class Reader:
    """Reads values, and notes the entities that they mention. It leaves out the paths in `skipped`."""

    def __init__(self, can_read: Callable[[str], bool], skipped: Collection[str] = ()) -> None:
        self._can_read = can_read
        self._skipped = skipped
        self.mentions: set[str] = set()

    def facts(self, aspect: AspectSpec, value: Json) -> list[Fact]:
        """One for each field that says something. A nested record's fields are listed with the others."""
        if is_secret(aspect.name):
            return [Fact(aspect.name, "Contents", SECRET)]
        return list(self._fields(aspect.record, value, aspect.name, ""))

    def named(self, name: str, value: Any) -> Value | None:
        """The value of a property, which has no schema."""
        return SECRET if value and is_secret(name) else self._value(None, value, name)

    def _fields(self, record: Record | None, value: Json, path: str, prefix: str) -> Iterator[Fact]:
        fields = record.fields if record else {}
        # A stored value can have fields that a custom schema has since lost.
        for name in dict.fromkeys((*fields, *value)):
            field, below, content = fields.get(name), f"{path}.{name}", value.get(name)
            if content is None or below in self._skipped or _is_noise(field, below, content):
                continue
            kind, label = field.type if field else None, label_of(name)
            whole = f"{prefix}: {label}" if prefix else label
            if isinstance(kind, Union) and isinstance(content, dict) and len(content) == 1:
                ((member, content),) = content.items()
                kind = kind.members.get(member)
            if isinstance(content, str | dict | list) and content and is_secret(below):
                yield Fact(below, whole, SECRET)
            elif isinstance(kind, Record) and isinstance(content, dict) and kind.name not in _STAMPS:
                inner = list(self._fields(kind, content, below, "" if _only_groups(name, kind) else label))
                yield from [inner[0]._replace(label=whole)] if _is_wrapper(inner) else inner
            elif shown := self._value(kind, content, below, field):
                yield Fact(below, whole, shown)

    def _value(self, kind: Type | None, value: Any, path: str, field: Field | None = None) -> Value | None:
        name = path.removesuffix(".*").rpartition(".")[2]
        match value:
            case bool():
                return "text", "Yes" if value else "No"
            case int() | float():
                return _number(name, value, field)
            case str() if isinstance(kind, Enum):
                return "text", in_words(value)
            case str():
                return self._text(name, value, path) if value.strip() else None
            case list():
                return self._list(kind.items if isinstance(kind, Array) else None, value, f"{path}.*")
            case dict():
                return self._object(kind, value, path)
        return None

    def _text(self, name: str, text: str, path: str) -> Value:
        if text.startswith("urn:li:") and "\n" not in text:
            if not self._can_read(text):
                return OUTSIDE_TOKEN
            self.mentions.add(text)
            return "entity", text
        if len(text) > _MAX_CHARACTERS:
            text = f"{text[:_MAX_CHARACTERS]}\n… and {len(text) - _MAX_CHARACTERS:,} more characters"
        if name in _PROSE:
            return "markdown", text
        text = masked(text)
        if len(text) < 4000 and MASK not in text and _ADDRESS.fullmatch(text):
            return "address", text
        if len(text) > 60 and text[0] in "{[" and (indented := _indented(text)):
            return "code", indented
        is_code = _CODE.search(name) or path.lower().endswith("statement.value")
        return ("code", text.strip("\n").rstrip()) if is_code and " " in text else ("text", text)

    def _object(self, kind: Type | None, value: Json, path: str) -> Value | None:
        if isinstance(kind, Union) and len(value) == 1:
            ((member, content),) = value.items()
            return self._value(kind.members.get(member), content, path)
        if isinstance(kind, Record) and kind.name in _STAMPS:
            actor = value.get("actor", "")
            is_named = actor and not _NOBODY.fullmatch(actor) and self._can_read(actor)
            time = _millis(value.get("time", 0))
            return ("stamp", (time, self._text("actor", actor, path) if is_named else None)) if time else None
        if isinstance(kind, Record):
            pairs = [(fact.label, fact.value) for fact in self._fields(kind, value, path, "")]
        else:
            inner = kind.values if isinstance(kind, Map) else None
            shown = (
                (key, SECRET if is_secret(key) else self._value(inner, it, f"{path}.{key}"))
                for key, it in value.items()
            )
            pairs = [(key, it) for key, it in shown if it]
        return ("record", pairs) if pairs else None

    def _list(self, kind: Type | None, items: list[Any], path: str) -> Value | None:
        values = [shown for item in items if (shown := self._value(kind, item, path))]
        if not values or any(each[0] != "record" for each in values):
            return ("list", values) if values else None
        rows = [dict(pairs) for _, pairs in values]
        headings = list(dict.fromkeys(label for row in rows for label in row))
        if len(headings) == 1:
            return "list", [row[headings[0]] for row in rows]
        if len(headings) > 8:
            return "list", values
        if headings[:1] == ["Name"]:  # a list of parameters, one of which can be a password
            for row in (it for it in rows if "Value" in it and is_secret(str(it.get("Name", SECRET)[1]))):
                row["Value"] = SECRET
        return "table", (headings, [[row.get(label) for label in headings] for row in rows])


def _is_noise(field: Field | None, path: str, value: Any) -> bool:
    """A default, or who wrote an item of a list and when."""
    if field is None:
        return False
    is_stamp = isinstance(field.type, Record) and field.type.name in _STAMPS
    is_edge_detail = field.name == "sourceUrn" or (field.name == "properties" and "Edges.*" in path)
    # Clients spell out the default partition, and their stand-in for no user.
    is_default = value in (field.props.get("default"), _WHOLE_TABLE, "urn:li:corpuser:unknown")
    return is_default or (".*" in path and (is_stamp or is_edge_detail))


def _only_groups(name: str, kind: Record) -> bool:
    """Whether a record's fields are clear without its label."""
    return name == "platformSchema" or name.endswith("Assertion") or kind.name.endswith(".ChangeAuditStamps")


def _is_wrapper(facts: list[Fact]) -> bool:
    """Whether a record has only one fact, whose own label would add nothing."""
    plain = ("value", "text", "destinationUrn", "versionTag", "type")
    return len(facts) == 1 and facts[0].path.rpartition(".")[2] in plain


def _number(name: str, value: float, field: Field | None) -> Value | None:
    is_declared = field is not None and re.search("DATETIME|timestamp-millis", str(field.props))
    if name.lower().startswith("duration") and name.endswith(("Millis", "Ms")):
        return "duration", value
    if isinstance(value, int) and (is_declared or _TIME.search(name) or _AT.search(name)):
        if value == 0:
            return None
        # A small number under a name such as `retentionTime` is a length of time.
        if (value > 10**11 or name.startswith("last")) and (time := _millis(value)):
            return "time", time
    # As text, since JavaScript would round a long.
    return "text", f"{value:,}" if _AMOUNT.search(name) else str(value)


def _millis(time: int) -> int | None:
    """None for a placeholder, such as 0 or 1. Some connectors send seconds."""
    millis = time * 1000 if time < 10**10 else time
    return millis if 10**11 < millis < _LAST_TIME else None


def _indented(text: str) -> str | None:
    try:
        return msgspec.json.format(text, indent=2)
    except (ValueError, RecursionError, msgspec.MsgspecError):
        return None
