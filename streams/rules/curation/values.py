"""Edits of the fields and arrays of any aspect. Each function gives a new value, or the old one unchanged."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from streams.model.curation import ChangeItem, ChangeItems, Now, SetFields
from streams.model.metamodel.schema import Json
from streams.model.text import quoted
from streams.rules.curation.changes import refusal


def with_fields(edit: SetFields, stamp: Json, old: Json) -> Json:
    def change(record: Json) -> Json:
        return _merged(record, edit.fields, stamp) if _has(record, edit.only_if) else record

    return at_path(edit.path, change, old)


def with_items(edit: ChangeItems, stamp: Json, old: Json) -> Json:
    def change(record: Json) -> Json:
        before = record.get(edit.path[-1], [])
        after = _changed_items(edit, stamp, before)
        return record if after == before else record | {edit.path[-1]: after}

    return at_path(edit.path[:-1], change, old)


def with_item(edit: ChangeItem, stamp: Json, old: Json) -> Json:
    items = list(old.get(edit.array, ()))
    at = next((at for at, item in enumerate(items) if _has(item, edit.key)), None)
    if at is None:
        raise refusal(f"{edit.aspect} has no entry with {_described(edit.key)}")
    items[at] = _merged(items[at], edit.fields, stamp)
    new_key = {name: items[at][name] for name in edit.key}
    if new_key != edit.key and sum(_has(item, new_key) for item in items) > 1:
        raise refusal(f"{edit.aspect} already has an entry with {_described(new_key)}")
    return old | {edit.array: items}


def at_path(path: Sequence[str], change: Callable[[Json], Json], old: Json) -> Json:
    """Changes the record at a path, which is empty if it is absent."""
    if not path:
        return change(old)
    before = old.get(path[0], {})
    after = at_path(path[1:], change, before)
    return old if after == before else old | {path[0]: after}


def _changed_items(edit: ChangeItems, stamp: Json, before: list[Any]) -> list[Any]:
    def key_of(item: Any) -> Hashable:
        if not edit.key:
            return str(item)
        parts = (item.get(name) for name in edit.key)
        return tuple(tuple(part.items()) if isinstance(part, dict) else part for part in parts)

    added, gone = {key_of(item): item for item in edit.add}, set(map(key_of, edit.remove))
    after = []
    for item in before:
        if (key := key_of(item)) in added:
            gone.add(key)  # an entry that is there twice stays once
            wanted = added.pop(key)
            is_same = not edit.key or _has(item, wanted)
            after.append(item if is_same else _merged(item, wanted | edit.when_changed, stamp))
        elif key not in gone:
            after.append(item)
    return after + [_filled(item | edit.when_new, stamp) if edit.key else item for item in added.values()]


def _merged(record: Json, fields: Json, stamp: Json) -> Json:
    if _has(record, fields):
        return record
    return {
        name: it for name, it in (record | _filled(fields, stamp, keep_none=True)).items() if it is not None
    }


def _has(record: Json, fields: Json) -> bool:
    return all(_is(record.get(name), wanted) for name, wanted in fields.items())


def _is(held: Any, wanted: Any) -> bool:
    if isinstance(held, dict) and isinstance(wanted, dict):
        return held.keys() <= wanted.keys() and _has(held, wanted)
    if isinstance(held, list) and isinstance(wanted, list):
        return len(held) == len(wanted) and all(map(_is, held, wanted))
    return isinstance(wanted, Now) or held == wanted or (held is None and wanted == [])


def _filled(value: Any, stamp: Json, keep_none: bool = False) -> Any:
    """Replaces each `Now`, and leaves out fields that are None."""
    match value:
        case dict():
            return {name: _filled(it, stamp) for name, it in value.items() if keep_none or it is not None}
        case list():
            return [_filled(item, stamp) for item in value]
        case Now():
            return {Now.STAMP: stamp, Now.TIME: stamp["time"], Now.ACTOR: stamp["actor"]}[value]
    return value


def _described(key: Json) -> str:
    return " and ".join(f"the {name} {quoted(value)}" for name, value in key.items())
