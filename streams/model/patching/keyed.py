"""Patches an array whose elements are addressed by key. It keeps their order, and never merges two."""

from itertools import count
from typing import Any

from streams.model.metamodel.schema import Json, Record, Type
from streams.model.patching.node import MISSING, Context, Node, PatchFault, plain
from streams.model.patching.operations import Path
from streams.model.patching.templates import NESTED, SOURCE, Keys, is_wrapped_text
from streams.model.text import quoted


class KeyedArray(Node):
    def __init__(
        self, context: Context, elements: list[Any], element: Type | None, depth: int, keys: Keys
    ) -> None:
        self._context = context
        self._element = element
        self._field_names = element.fields.keys() if isinstance(element, Record) else set()
        self._depth = depth
        self._keys = keys
        self._key_fields = keys.fields + keys.optional
        self._key_steps = [field.split(NESTED) for field in self._key_fields] or [[]]
        context.spend(len(elements) * len(self._key_steps))
        # Each element has a slot, a number that stays the same while others come and go.
        self._elements = dict(enumerate(elements))
        self._slot_keys = {slot: self._key_of(each) for slot, each in self._elements.items()}
        self._new_slots = count(len(elements))
        # The slots under each key prefix, for each length of prefix that has been asked for.
        self._indexes: dict[int, dict[Path, dict[int, None]]] = {}

    def get(self, path: Path) -> Any:
        prefix, rest = self._split(path)
        slots = self._slots(prefix)
        if not slots:
            return MISSING
        return self._child(slots[0]).get(rest) if rest else plain(self._elements[slots[0]])

    def put(self, path: Path, value: Any, replacing: bool) -> None:
        prefix, rest = self._split(path)
        if rest:
            for slot in self._slots(prefix) or [self._create(prefix)]:
                self._child(slot).put(rest, value, replacing)
        elif isinstance(value, list) or self._is_branch(prefix, value):
            self._drop(self._slots(prefix))
            self._fill(prefix, value)
        else:
            self._put_element(prefix, self._completed(prefix, value), replacing)

    def remove(self, path: Path) -> None:
        prefix, rest = self._split(path)
        if not rest:
            self._drop(self._slots(prefix))
            return
        for slot in self._slots(prefix):
            self._child(slot).remove(rest)

    def value(self) -> list[Any]:
        return [plain(element) for element in self._elements.values()]

    def filled_with(self, value: Json | list[Any]) -> "KeyedArray":
        if isinstance(value, dict) and not value.keys().isdisjoint(self._field_names):
            raise PatchFault("expected an array; to add one element, end the path with its key")
        self._fill((), value)
        return self

    def _split(self, path: Path) -> tuple[Path, Path]:
        """Splits a path into the key, or its first parts, and the path below the element."""
        if len(self._key_steps) == 1:
            return self._split_single_key(path)
        length = len(self._keys.fields)
        while length < min(len(path), len(self._key_fields)) and path[length][:4] in ("", "urn:"):
            length += 1
        return path[:length], path[length:]

    def _split_single_key(self, path: Path) -> tuple[Path, Path]:
        if len(path) == 1:
            whole = path[0].removesuffix(".0")  # clients spell the number 30 in two ways
            is_number = self._key_fields == ("value",) and not self._slots(path) and whole.isdigit()
            return ((whole,) if is_number else path), ()
        if self._key_fields and (path[1] in self._field_names or self._slots(path[:1])):
            return path[:1], path[1:]
        return ("/".join(path),), ()  # a key whose slashes were not escaped

    def _key_of(self, element: Any) -> Path:
        return tuple([_key_text(element, steps) for steps in self._key_steps])

    def _slots(self, prefix: Path) -> list[int]:
        length = len(prefix)
        if length not in self._indexes:
            index = self._indexes[length] = {}
            for slot, key in self._slot_keys.items():
                index.setdefault(key[:length], {})[slot] = None
        slots = list(self._indexes[length].get(prefix, ()))
        self._context.spend(len(slots))
        return slots

    def _child(self, slot: int) -> Node:
        child = self._context.open(self._context, self._elements[slot], self._element, self._depth + 1)
        self._elements[slot] = child
        return child

    def _put_element(self, prefix: Path, element: Any, replacing: bool) -> None:
        """Adds or replaces an element by its own key, since the Java SDK's paths lose characters."""
        key = self._key_of(element)
        slots = self._slots(key) or (self._slots(prefix)[:1] if replacing else [])
        if replacing and key[: len(prefix)] != prefix:
            self._drop([slot for slot in self._slots(prefix) if slot not in slots])
        if not slots:
            self._append(element)
        elif all(self._elements[slot] != element for slot in slots):
            self._drop(slots[1:])
            self._unindex(slots[0])
            self._place(slots[0], element)

    def _is_branch(self, prefix: Path, value: Any) -> bool:
        """Whether the value maps the key's next part to elements, as in DataHub's nested form."""
        return (
            len(prefix) < len(self._keys.fields)
            and isinstance(value, dict)
            and value.keys().isdisjoint(self._field_names)
            and all(isinstance(each, dict | list) for each in value.values())
        )

    def _fill(self, prefix: Path, value: Any) -> None:
        if isinstance(value, list):
            for element in value:
                self._append(self._completed(prefix, element))
        elif not prefix or self._is_branch(prefix, value):
            for part, below in value.items():
                self._fill((*prefix, part), below)
        else:
            self._append(self._completed(prefix, value))

    def _create(self, prefix: Path) -> int:
        if not self._keys.creates:
            raise PatchFault(f"no element has the {self._key_fields[0]} {quoted(prefix[0])}")
        return self._append(self._completed(prefix, {}))

    def _completed(self, prefix: Path, value: Any) -> Any:
        """The element, with the parts of its key that only the path gives."""
        if not self._key_fields:
            return self._completed_text(prefix, value)
        if not isinstance(value, dict):
            raise PatchFault(f"expected an object as the element, not {quoted(value)}")
        for field, part, sent in zip(self._key_fields, prefix, self._key_of(value), strict=False):
            if sent not in ("", part):
                break  # the path does not describe this value
            if not part or part == "-":
                continue
            if field == SOURCE and value.get("attribution") is None:
                value = value | {"attribution": self._attribution(prefix, part)}
            elif NESTED not in field and value.get(field) is None:
                value = value | {field: part}
        return value

    def _completed_text(self, prefix: Path, value: Any) -> Any:
        # For a string, the Python SDK sends {} or an edge; for a chart's input, a bare string.
        if isinstance(value, dict) and not isinstance(self._element, Record):
            value = prefix[0] if prefix and not value else value.get("destinationUrn", value)
        return {"string": value} if isinstance(value, str) and is_wrapped_text(self._element) else value

    def _attribution(self, prefix: Path, source: str) -> Any:
        """An attribution for the source. A stored one is kept, so that a repeated patch changes nothing."""
        for slot in self._slots(prefix):
            if (stored := self._child(slot).get(("attribution",))) is not MISSING:
                return stored
        return self._context.stamp | {"source": source}

    def _append(self, element: Any) -> int:
        slot = next(self._new_slots)
        self._place(slot, element)
        return slot

    def _place(self, slot: int, element: Any) -> None:
        self._context.spend(len(self._key_steps))
        self._elements[slot] = element
        key = self._slot_keys[slot] = self._key_of(element)
        for length, index in self._indexes.items():
            index.setdefault(key[:length], {})[slot] = None

    def _drop(self, slots: list[int]) -> None:
        for slot in slots:
            self._unindex(slot)
            del self._elements[slot], self._slot_keys[slot]

    def _unindex(self, slot: int) -> None:
        for length, index in self._indexes.items():
            del index[self._slot_keys[slot][:length]][slot]


def _key_text(value: Any, steps: list[str]) -> str:
    """A key field as a path spells it. One that is absent is the empty segment."""
    for step in steps:
        if not isinstance(value, dict):
            return ""
        value = value.get(step)
    if isinstance(value, dict) and len(value) == 1:  # a union
        (value,) = value.values()
    if isinstance(value, str):
        return value
    return str(value).lower().removesuffix(".0") if isinstance(value, int | float) else ""
