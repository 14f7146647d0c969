"""The search fields that find what needs care. No document holds them: the store answers them."""

from collections.abc import Collection, Mapping
from typing import NamedTuple, TypeAlias

IS_OWNED, IS_DESCRIBED, HAS_DOWNSTREAMS = FLAGS = ("isOwned", "isDescribed", "hasDownstreams")
LAST_SEEN, LAST_USED = TIMES = ("lastSeen", "lastUsed")
CARE_FIELDS = frozenset((*FLAGS, *TIMES))

# How many entities the rest of a search may match. Alternatives share it.
MAX_CANDIDATES = 250_000
MAX_CHECKS = 20


class Check(NamedTuple):
    """A test of one field. An entity whose type lacks the field passes only a negated one."""

    field: str
    # For a flag, the values that pass.
    values: frozenset[bool] = frozenset()
    # For a time, its bounds as they were typed, each after its condition's name.
    bounds: tuple[tuple[str, str], ...] = ()
    negated: bool = False


# Checks that must all hold.
Checks: TypeAlias = tuple[Check, ...]


class Answers(NamedTuple):
    """The entities that were checked for one search, and those of them that passed."""

    candidates: Collection[str]
    passed: Mapping[Checks, frozenset[str]]
