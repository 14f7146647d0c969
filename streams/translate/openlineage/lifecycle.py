"""Decides whether a dataset exists, from the newest create, write, drop or rename."""

from collections.abc import Callable, Mapping
from enum import IntEnum
from heapq import nlargest
from typing import NamedTuple

from streams.translate.openlineage.facets import LIFECYCLE, OPERATION
from streams.translate.openlineage.facts import Facts, facts_under

# More than one is kept, since a late FAIL takes a run's change back.
KEPT_CHANGES = 3


class Kind(IntEnum):
    """What a change did to a dataset. Of two at one time, the greater counts. The numbers are stored."""

    WRITE = 0
    DROP = 1  # also of a rename's old name
    RENAME = 2  # of the new name
    CREATE = 3


class Change(NamedTuple):
    time: int
    kind: Kind


# A dataset's newest changes, by the run or the event that made each.
Changes = Mapping[str, Change]


def stated_kinds(facts: Facts, resolve: Callable[[str], str]) -> dict[str, Kind]:
    """What lifecycle facets say of each dataset. Of two in one run, the later counts."""
    # Runs that were stored without their lifecycle facets have their drops among their operations.
    kinds = {
        resolve(urn): Kind.DROP
        for urn, operation in facts_under(facts, OPERATION).items()
        if operation["operationType"] == "DROP" and LIFECYCLE + urn not in facts
    }
    stated = facts_under(facts, LIFECYCLE)
    for urn in sorted(stated, key=lambda urn: (facts[LIFECYCLE + urn][0], stated[urn][0], urn)):
        _, kind, previous = stated[urn]
        if previous:
            kinds[resolve(previous)] = Kind.DROP
        kinds[resolve(urn)] = Kind(kind)
    return kinds


def with_change(changes: Changes, source: str, change: Change | None) -> dict[str, Change]:
    """Sets the change of one source, or with None takes it back."""
    others = [(other, name) for name, other in changes.items() if name != source]
    return {
        name: it for it, name in nlargest(KEPT_CHANGES, [*others, (change, source)] if change else others)
    }


def is_dropped(changes: Changes) -> bool:
    return bool(changes) and max(changes.values()).kind is Kind.DROP


def overrules_others(before: Changes, after: Changes) -> bool:
    """Whether a change is new, and so overrides a status from a person or a connector.

    A rename only undoes a drop that events reported.
    """
    newest = max(after.values())
    is_new = not before or newest > max(before.values()) or is_dropped(before) != is_dropped(after)
    return is_new and newest.kind is not Kind.RENAME
