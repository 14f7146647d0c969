"""The columns by which edges are indexed. They are stored, so a change needs a migration."""

import re
from collections.abc import Iterable, Iterator
from enum import IntFlag
from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple

from streams.model.queries.graph import Flow
from streams.model.urns.urn import COLUMN_PREFIX
from streams.projections.lineage.walks import QUERY_PREFIX
from streams.storage.sql.transaction import Row

KEYS = ("source_parent", "destination_parent", "read_key", "upstream_key", "downstream_key")
ORDER_KEYS = ("edge_group", "upstream_order", "downstream_order")
# As much of a URN as always fits an index entry, in characters.
ORDERED_LENGTH = 500

_PATH = re.compile(r",(?:[^(),]|\((?:[^()]|\([^()]*\))*+\))*+\)\Z")
_READ_COLUMNS = ("DownstreamOf", "Consumes")
# A group is a letter for its flow and its traits, and then its edges' name.
_FIRST_LETTER = ord("A")
_FLOW_BITS = 3


class Trait(IntFlag):
    # Manual edges are apart, so that they are found among any number.
    MANUAL = 4
    # Column edges are the most numerous and have the longest URNs, so ordering them would cost every load.
    # An edge through a job reaches that job too, whose place in the order is not that of either end.
    UNORDERED = 8
    # The source is the edge's owner and no column, so a hard delete of the source has ended the edge.
    FROM_ENTITY = 16


_MANUAL, _UNORDERED, _FROM_ENTITY = map(int, Trait)


class Group(NamedTuple):
    """Those edges at one end of a node that have the same name, flow and traits."""

    place: int  # of the node, among those that were asked for
    urn: str
    end: str
    key: int
    stored: str

    @property
    def name(self) -> str:
        return self.stored[1:]

    @property
    def flow(self) -> int:
        return ord(self.stored[0]) - _FIRST_LETTER & _FLOW_BITS

    def has(self, trait: Trait) -> bool:
        return bool(ord(self.stored[0]) - _FIRST_LETTER & trait.value)

    def order_of(self, urn: str) -> str:
        return "" if self.has(Trait.UNORDERED) else urn[:ORDERED_LENGTH]


def node_key(urn: str) -> int:
    """The key of a node's edges that are not lineage. Lineage has the next number, so a hop passes them by.

    It is a hash, because a mentioned URN can be too long for an index entry.
    """
    return int.from_bytes(sha256(urn.encode()).digest()[:8]) >> 2 << 1


def node_key_in_sql(urn: str) -> str:
    return f"cast(cast(conv(left(sha2({urn}, 256), 16), 16, 10) as unsigned) >> 2 << 1 as signed)"


def parent_of(urn: str) -> str:
    """A column's parent, and any other URN as it is. Unlike `entity_of`, it takes an invalid column too."""
    if not urn.startswith(COLUMN_PREFIX):
        return urn
    inside = urn[len(COLUMN_PREFIX) :]
    parent, _, path = inside.rpartition(",")
    return parent if path.find(")") == len(path) - 1 else _PATH.sub("", inside)


def with_keys(rows: Iterable[Row], ordered: bool) -> Iterator[Row]:
    """Adds `KEYS`, and perhaps `ORDER_KEYS`, to rows that start with `EDGE_COLUMNS`."""
    keys_of = lru_cache(maxsize=4096)(_keys_of)
    for row in rows:
        source, name, destination, _, _, flow, via, details, created_on = row[3:12]
        source_key, source_parent, _ = keys_of(source)
        destination_key, destination_parent, read = keys_of(destination)
        from_column, to_column = source_parent is not None, destination_parent is not None
        if not ((from_column or to_column) and name in _READ_COLUMNS):
            read = None
        if flow == Flow.TO_DESTINATION:
            above, above_key, below, below_key = source, source_key, destination, destination_key
        else:
            above, above_key, below, below_key = destination, destination_key, source, source_key
        keys = source_parent, destination_parent, read, above_key + (flow > 0), below_key + (flow > 0)
        if not ordered:
            yield row + keys
            continue
        traits = flow + (_FROM_ENTITY if created_on is not None and not from_column else 0)
        if to_column or (via is not None and not via.startswith(QUERY_PREFIX)):
            traits, above, below = traits + _UNORDERED, "", ""
        elif details and '"source":"UI"' in details:
            traits += _MANUAL
        group = chr(_FIRST_LETTER + traits) + name
        yield (*row, *keys, group, above[:ORDERED_LENGTH], below[:ORDERED_LENGTH])


def _keys_of(urn: str) -> tuple[int, int | None, int | None]:
    """A node's key, the length of its parent's URN if it is a column, and its entity's key."""
    key, parent = node_key(urn), parent_of(urn)
    return (key, None, key) if parent is urn else (key, len(parent), node_key(parent))
