"""Applies a patch's operations in order, all or nothing."""

from typing import Any

import orjson

from streams.errors import Cause, Refusal
from streams.model.limits import MAX_NESTING_DEPTH
from streams.model.metamodel.registry import AspectSpec, Model
from streams.model.metamodel.schema import Json
from streams.model.patching.containers import Object, open_node
from streams.model.patching.node import BYTES_PER_STEP, MISSING, Context, PatchFault
from streams.model.patching.operations import Operation, Patch, Path, parse_patch
from streams.model.patching.templates import Keys, first_value
from streams.model.text import quoted
from streams.model.validation.counts import most_values


def apply_patch(
    model: Model, aspect: AspectSpec, urn: str, stored: Json | None, payload: bytes, stamp: Json
) -> Json:
    """The patched value, still to be validated. It shares parts with `stored`, which is left as it was.

    `stamp` is the audit stamp for a required one that the patch does not send. Raises `Refusal`.
    """
    patch = parse_patch(payload)
    start = first_value(aspect.name, urn, stamp) if stored is None else stored
    document = _Document(aspect, patch, start, stamp)
    for index, operation in enumerate(patch.operations):
        try:
            document.apply(operation)
        except PatchFault as fault:
            where = f"patch[{index}]: cannot {operation.verb} {quoted(operation.pointer)} in {aspect.name}"
            raise Refusal(Cause.INVALID_PATCH, f"{where}: {fault}") from None
    return document.root.value()


class _Document:
    def __init__(self, aspect: AspectSpec, patch: Patch, start: Json, stamp: Json) -> None:
        self._record = aspect.record
        self._context = Context(stamp, patch.is_generic, open_node)
        self._sent_keys = {array: Keys(tuple(fields)) for array, fields in patch.array_keys.items()}
        self.root = self._open(start)

    def apply(self, operation: Operation) -> None:
        verb, _, path, value, source = operation
        match verb:
            case "add":
                self._put(path, value)
            case "remove":
                self._remove(path)
            case "replace":
                self._get(path)
                self._put(path, value, replacing=True)
            case "test":
                if (found := self._get(path)) != value or isinstance(found, bool) != isinstance(value, bool):
                    raise PatchFault(f"it holds {quoted(found)}, which differs from the value")
            case "copy":
                self._put(path, self._get(source))
            case "move":
                self._move(source, path)

    def _open(self, value: Json) -> Object:
        self._context.spend(len(value))
        return Object(self._context, value, self._record, 0, self._sent_keys)

    def _get(self, path: Path) -> Any:
        value = self.root.get(path) if path else self.root.value()
        if value is MISSING:
            raise PatchFault(f"there is nothing at {quoted('/' + '/'.join(path))}")
        try:
            text = orjson.dumps(value)
        except orjson.JSONEncodeError:
            raise Refusal(
                Cause.OVER_LIMIT, f"the patch nests too deeply; the limit is {MAX_NESTING_DEPTH} levels"
            ) from None
        self._context.spend(max(len(text) // BYTES_PER_STEP, most_values(text)))
        return value

    def _put(self, path: Path, value: Any, replacing: bool = False) -> None:
        if path:
            self.root.put(path, value, replacing)
        elif isinstance(value, dict):
            self.root = self._open(value)
        else:
            raise PatchFault(f"an aspect is an object, not {quoted(value)}")

    def _remove(self, path: Path) -> None:
        if not path:
            raise PatchFault("use DELETE to remove a whole aspect")
        self.root.remove(path)

    def _move(self, source: Path, path: Path) -> None:
        value = self._get(source)
        if source == path:
            return
        if path[: len(source)] == source:
            raise PatchFault("a value cannot be moved into itself")
        self._remove(source)
        self._put(path, value)
