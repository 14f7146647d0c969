"""Reads an aspect that people edit as separate items, such as one tag, and writes items back into it."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from streams.model.curation import DESCRIBED_IN, NAMED_IN, TAGS, TERMS
from streams.model.metamodel.schema import Json
from streams.model.ownership import ownership_type_urn
from streams.model.urns.columns import column_id


class Key(NamedTuple):
    """Tells an item from the aspect's others."""

    kind: str  # tag, term, owner, link, property, domain, deprecation, description or name
    name: str = ""  # the URN or the address
    detail: str = ""  # an owner's type, a link's label, a text's field or its source
    column: str = ""


# A text, a record, or all the entries of an array that have the key: each source can have one.
Items: TypeAlias = dict[Key, Any]

COLUMN_EDITS, _COLUMNS = "editableSchemaMetadata", "editableSchemaFieldInfo"
ARRAYS: dict[str, tuple[str, Callable[[Json], Key]]] = {
    "globalTags": ("tags", lambda it: Key("tag", it["tag"])),
    "glossaryTerms": ("terms", lambda it: Key("term", it["urn"])),
    "ownership": ("owners", lambda it: Key("owner", it["owner"], ownership_type_urn(it))),
    "institutionalMemory": ("elements", lambda it: Key("link", it["url"], it["description"])),
    "structuredProperties": ("properties", lambda it: Key("property", it["propertyUrn"])),
    "documentation": (
        "documentations",
        lambda it: Key("description", "", it.get("attribution", {}).get("source", "")),
    ),
}
# An entity has one of each, so a new one replaces the last.
SINGLE = ("domains", "deprecation")
_TEXTS = [
    (aspect, Key(kind, "", field))
    for kind, table in (("description", DESCRIBED_IN), ("name", NAMED_IN))
    for aspect, field in table.values()
]


def is_editable_only(aspect: str) -> bool:
    """Whether the aspect is meant for people alone, and connectors have another."""
    return "editable" in aspect.lower()


# Those that connectors write as well as people.
SHARED_ASPECTS = frozenset({*ARRAYS, *SINGLE, *(it for it, _ in _TEXTS if not is_editable_only(it))})


def items_of(aspect: str, value: Json) -> Items:
    """The aspect's items. One that people do not edit has none."""
    items: Items = {}
    if aspect in ARRAYS:
        field, key_of = ARRAYS[aspect]
        for entry in value.get(field, ()):
            items.setdefault(key_of(entry), []).append(entry)
    elif aspect == "domains":
        items = {Key("domain", urn): urn for urn in value.get("domains", ())}
    elif aspect == "deprecation":
        items = {Key("deprecation", "", value.get("note", "")): value} if value.get("deprecated") else {}
    elif aspect == COLUMN_EDITS:
        items = dict(item for entry in value.get(_COLUMNS, ()) for item in _column_items(entry))
    else:
        items = {key: value[key.detail] for key in _text_keys(aspect) if value.get(key.detail)}
    return items


def changed_keys(before: Items, after: Items) -> list[Key]:
    """The items that were added, removed or changed. Stamps and attributions do not count."""
    return [key for key in before | after if content(key, before.get(key)) != content(key, after.get(key))]


def content(key: Key, item: Any) -> Any:
    """What an item says beyond its key. None if it is absent."""
    if item is None or isinstance(item, str):
        return item
    match key.kind:
        case "property":
            return [value for entry in item for union in entry["values"] for value in union.values()]
        case "description":
            return item[0]["documentation"]
        case "deprecation":
            return item.get("decommissionTime"), item.get("replacement")
    return True


def with_items(aspect: str, value: Json, wanted: Mapping[Key, Any]) -> Json:
    """The value with these items in place of its own. None removes one, and all others stay."""
    if aspect == COLUMN_EDITS:
        return value | {_COLUMNS: _with_column_items(value.get(_COLUMNS, []), wanted)}
    items = {key: it for key, it in (items_of(aspect, value) | dict(wanted)).items() if it is not None}
    if aspect in ARRAYS:
        return value | {ARRAYS[aspect][0]: [entry for entries in items.values() for entry in entries]}
    if aspect == "domains":
        return value | {"domains": list(items.values())}
    if aspect == "deprecation":
        return next(iter(items.values()), {"deprecated": False, "note": "", "actor": value.get("actor")})
    # A term's definition is required, and an empty text is shown as none.
    return value | {key.detail: text or "" for key, text in wanted.items() if text or key.detail in value}


def _text_keys(aspect: str) -> set[Key]:
    keys = {key for name, key in _TEXTS if name == aspect}
    return keys | {Key("description", "", "description")} if aspect.startswith("editable") else keys


def _column_items(entry: Json) -> Iterator[tuple[Key, Any]]:
    column = column_id(entry["fieldPath"])
    if entry.get("description"):
        yield Key("description", "", "description", column), entry["description"]
    for kind in (TAGS, TERMS):
        for key, item in items_of(kind.aspect, entry.get(kind.aspect, {})).items():
            yield key._replace(column=column), item


def _with_column_items(entries: list[Json], wanted: Mapping[Key, Any]) -> list[Json]:
    entries = list(entries)
    places: dict[str, list[int]] = {}
    for at, entry in enumerate(entries):
        places.setdefault(column_id(entry["fieldPath"]), []).append(at)
    for key, item in wanted.items():
        if key.column not in places:
            places[key.column] = [len(entries)]
            entries.append({"fieldPath": key.column})
        for at in places[key.column]:
            entries[at] = _with_column_item(entries[at], key._replace(column=""), item)
    return entries


def _with_column_item(entry: Json, key: Key, item: Any) -> Json:
    if key.kind == "description":
        return entry | {"description": item or ""}
    if key.kind == "tag":
        return entry | {TAGS.aspect: with_items(TAGS.aspect, entry.get(TAGS.aspect, {}), {key: item})}
    # The stamp is required, and nothing shows it.
    terms = entry.get(TERMS.aspect, {"auditStamp": {"time": 0, "actor": "urn:li:corpuser:unknown"}})
    return entry | {TERMS.aspect: with_items(TERMS.aspect, terms, {key: item})}
