"""The base class of the editable parts of a value, and the state of one patch.

Only the objects and arrays on an operation's path are opened as nodes. Opening makes a shallow copy, so
the stored value is never changed, and what no operation reaches is neither copied nor reordered.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Final

from streams.errors import Cause, Refusal
from streams.model.metamodel.schema import Json, Type
from streams.model.patching.operations import Path

MISSING: Final = object()
# Elements visited and bytes copied. It stops a short patch that copies a value into itself again and again.
MAX_PATCH_STEPS = 2_000_000
BYTES_PER_STEP = 8


class PatchFault(Exception):
    """An operation cannot be applied. The engine says which one."""


class Node:  # not an ABC, for which `isinstance` is several times slower
    """An object or an array under edit. A path given to it is never empty."""

    @abstractmethod
    def get(self, path: Path) -> Any:
        """The value at the path, or `MISSING`."""

    @abstractmethod
    def put(self, path: Path, value: Any, replacing: bool) -> None:
        """Sets the value at the path, and creates missing parents."""

    @abstractmethod
    def remove(self, path: Path) -> None:
        """Removes the value at the path, if there is one."""

    @abstractmethod
    def value(self) -> Any:
        """The node as plain JSON, which later edits leave alone."""


@dataclass
class Context:
    """The settings and the count of steps that the nodes of one patch share."""

    stamp: Json
    is_generic: bool
    # Gives the node for a value of a type. It is passed in because objects and arrays hold each other.
    open: Callable[["Context", Any, Type | None, int], Node]
    steps: int = 0

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MAX_PATCH_STEPS:
            raise Refusal(
                Cause.OVER_LIMIT,
                f"the patch copies or visits too much; the limit is {MAX_PATCH_STEPS} steps",
            )


def plain(value: Any) -> Any:
    return value.value() if isinstance(value, Node) else value


def is_container(value: Any) -> bool:
    return isinstance(value, (dict, list, Node))


def is_position(segment: str) -> bool:
    return segment.isascii() and segment.isdigit() and len(segment) < 10
