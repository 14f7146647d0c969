"""Reads a patch: a bare list of operations, or an envelope that also names the arrays' keys."""

from typing import Any, NamedTuple, TypeAlias

from streams.errors import Cause, Refusal
from streams.model.limits import MAX_PATCH_OPERATIONS, MAX_VALUES
from streams.model.text import quoted
from streams.model.validation.counts import too_many
from streams.model.validation.validator import parse_payload

Path: TypeAlias = tuple[str, ...]

MAX_KEYS_OF_AN_ARRAY = 16
MAX_PATH_SEGMENTS = 1000
_VERBS = ("add", "remove", "replace", "test", "move", "copy")


class Operation(NamedTuple):
    verb: str
    pointer: str  # the path as it was written
    path: Path
    value: Any
    source: Path  # `from`, of a move or a copy


class Patch(NamedTuple):
    operations: list[Operation]
    array_keys: dict[str, list[str]]
    is_generic: bool


def parse_patch(payload: bytes) -> Patch:
    """Parses a patch. Raises `Refusal` for every fault that can be seen without the stored value."""
    body = parse_payload(payload, Cause.INVALID_PATCH)
    envelope = body if isinstance(body, dict) else {"patch": body}
    listed = envelope.get("patch")
    if not isinstance(listed, list):
        raise _invalid('a patch is an array of operations, or an object with one under "patch"')
    if len(listed) > MAX_PATCH_OPERATIONS:
        raise Refusal(
            Cause.OVER_LIMIT, f"the patch has {len(listed)} operations; the limit is {MAX_PATCH_OPERATIONS}"
        )
    array_keys = _array_keys(envelope.get("arrayPrimaryKeys") or {})
    if len(payload) > MAX_PATH_SEGMENTS:  # a segment takes at least a byte
        _check_segments(listed)
    operations = [_operation(index, each) for index, each in enumerate(listed)]
    return Patch(operations, array_keys, bool(array_keys) or envelope.get("forceGenericPatch") is True)


def _check_segments(listed: list[Any]) -> None:
    """Counts the paths' segments before each becomes a string of its own."""
    pointers = (it.get(member) for it in listed if isinstance(it, dict) for member in ("path", "from"))
    counts = [pointer.count("/") for pointer in pointers if isinstance(pointer, str)]
    if max(counts, default=0) > MAX_PATH_SEGMENTS:
        raise too_many("a path of the patch", MAX_PATH_SEGMENTS, "segments")
    if sum(counts) > MAX_VALUES:
        raise too_many("the patch", MAX_VALUES, "segments in its paths")


def _array_keys(sent: Any) -> dict[str, list[str]]:
    if not isinstance(sent, dict):
        raise _invalid(f"arrayPrimaryKeys: expected an object, not {quoted(sent)}")
    for array, keys in sent.items():
        if not isinstance(keys, list) or not all(isinstance(key, str) for key in keys):
            raise _invalid(f"arrayPrimaryKeys: the keys of {quoted(array)} must be an array of field names")
        if len(keys) > MAX_KEYS_OF_AN_ARRAY:
            raise Refusal(
                Cause.OVER_LIMIT,
                f"arrayPrimaryKeys: {quoted(array)} has {len(keys)} keys; "
                f"the limit is {MAX_KEYS_OF_AN_ARRAY}",
            )
    return sent


def _operation(index: int, sent: Any) -> Operation:
    if not isinstance(sent, dict):
        raise _invalid(f"patch[{index}]: expected an object, not {quoted(sent)}")
    verb = sent.get("op")
    if verb not in _VERBS:
        raise _invalid(f"patch[{index}].op: {quoted(verb)} is not one of {', '.join(_VERBS)}")
    if verb in ("add", "replace", "test") and "value" not in sent:
        raise _invalid(f'patch[{index}]: {verb} needs a "value"')
    path = _path(index, "path", sent.get("path"))
    source = _path(index, "from", sent.get("from")) if verb in ("move", "copy") else ()
    return Operation(verb, sent["path"], path, sent.get("value"), source)


def _path(index: int, member: str, pointer: Any) -> Path:
    if not isinstance(pointer, str) or pointer[:1] not in ("", "/"):
        raise _invalid(f'patch[{index}].{member}: expected a path beginning with "/", not {quoted(pointer)}')
    segments = pointer.split("/")[1:]
    if "~" in pointer:  # any other "~" stands for itself: the Java SDK does not escape it
        return tuple(segment.replace("~1", "/").replace("~0", "~") for segment in segments)
    return tuple(segments)


def _invalid(reason: str) -> Refusal:
    return Refusal(Cause.INVALID_PATCH, reason)
