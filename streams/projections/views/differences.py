"""Finds the differences between two JSON values, for a person to read or as a JSON Patch."""

from collections.abc import Iterator
from typing import Any, Literal

import orjson
from msgspec import Struct

from streams.model.metamodel.schema import Json
from streams.model.urns.columns import column_id
from streams.projections.views.matching_blocks import matching_blocks

# The fields that name an item of a list, so that an edited item is not shown as removed and added.
_NAMING_FIELDS = (
    "tag",
    "urn",
    "owner",
    "propertyUrn",
    "dataset",
    "destinationUrn",
    "url",
    "id",
    "name",
)


class Difference(Struct, frozen=True):
    op: Literal["add", "remove", "replace"]
    path: str  # such as `fields[amount].description`
    pointer: str  # the JSON Pointer, once the differences before it are applied
    before: Any = None
    after: Any = None


def differences(before: Json, after: Json) -> list[Difference]:
    return list(_between(before, after, "", ""))


def json_patch(before: Json, after: Json) -> list[Json]:
    return [
        {"op": each.op, "path": each.pointer} | ({} if each.op == "remove" else {"value": each.after})
        for each in differences(before, after)
    ]


def _between(before: Any, after: Any, path: str, pointer: str) -> Iterator[Difference]:
    if before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        yield from _between_objects(before, after, path, pointer)
    elif isinstance(before, list) and isinstance(after, list):
        yield from _between_lists(before, after, path, pointer)
    else:
        yield Difference("replace", path, pointer, before, after)


def _between_objects(before: Json, after: Json, path: str, pointer: str) -> Iterator[Difference]:
    for key in before | after:
        at = (f"{path}.{key}" if path else key), f"{pointer}/{key.replace('~', '~0').replace('/', '~1')}"
        if key not in after:
            yield Difference("remove", *at, before=before[key])
        elif key not in before:
            yield Difference("add", *at, after=after[key])
        else:
            yield from _between(before[key], after[key], *at)


def _between_lists(before: list[Any], after: list[Any], path: str, pointer: str) -> Iterator[Difference]:
    def label(items: list[Any], index: int) -> str:
        return f"{path}[{_name(items[index]) or index}]"

    old_start = start = 0
    for block in matching_blocks(list(map(_identity, before)), list(map(_identity, after))):
        for was in range(old_start, block.old):
            yield Difference("remove", label(before, was), f"{pointer}/{start}", before=before[was])
        for now in range(start, block.new):
            yield Difference("add", label(after, now), f"{pointer}/{now}", after=after[now])
        old_start, start = block.old + block.size, block.new + block.size
        for was, now in enumerate(range(block.new, start), block.old):
            yield from _between(before[was], after[now], label(after, now), f"{pointer}/{now}")


def _name(item: Any) -> str | None:
    if not isinstance(item, dict):
        return None
    if isinstance(path := item.get("fieldPath"), str):
        return column_id(path)
    return next((item[field] for field in _NAMING_FIELDS if isinstance(item.get(field), str)), None)


def _identity(item: Any) -> str | bytes:
    return _name(item) or orjson.dumps(item, option=orjson.OPT_SORT_KEYS)
