"""The datasets and columns that events name. A merge is a union, so order and repeats do not matter."""

from collections.abc import Collection, Mapping
from hashlib import blake2b

from msgspec import Struct
from msgspec.structs import replace

# The output dataset and column, the input dataset and column, and one label of the transformation.
ColumnEdge = tuple[str, str, str, str, str]


class Lineage(Struct, frozen=True, omit_defaults=True):
    inputs: frozenset[str] = frozenset()
    outputs: frozenset[str] = frozenset()
    columns: frozenset[ColumnEdge] = frozenset()
    # Join, filter and sort columns, which shape a whole output. Their output column is empty.
    indirect: frozenset[ColumnEdge] = frozenset()
    # When each column edge was last stated, by its digest. A deleted facet takes only the edges before it.
    stated_at: dict[str, int] = {}

    def __or__(self, other: "Lineage") -> "Lineage":
        newer = {key: time for key, time in other.stated_at.items() if time > self.stated_at.get(key, -1)}
        return Lineage(
            self.inputs | other.inputs,
            self.outputs | other.outputs,
            self.columns | other.columns,
            self.indirect | other.indirect,
            self.stated_at | newer,
        )

    def __bool__(self) -> bool:
        return bool(self.inputs or self.outputs)

    def includes(self, other: "Lineage") -> bool:
        return (
            other.inputs <= self.inputs
            and other.outputs <= self.outputs
            and other.columns <= self.columns
            and other.indirect <= self.indirect
        )

    def datasets(self) -> frozenset[str]:
        return self.inputs | self.outputs | {edge[2] for edge in self.columns | self.indirect}

    def with_columns(self, edges: Collection[ColumnEdge], time: int) -> "Lineage":
        return replace(
            self,
            columns=frozenset(edge for edge in edges if edge[1]),
            indirect=frozenset(edge for edge in edges if not edge[1]),
            stated_at=dict.fromkeys(map(_digest, edges), time),
        )

    def without_columns(self, deleted_at: Mapping[str, int]) -> "Lineage":
        """Leaves out the column edges into each of these outputs that were not stated after its time."""
        deleted = {
            edge
            for edge in self.columns | self.indirect
            if edge[0] in deleted_at and self.stated_at.get(_digest(edge), 0) <= deleted_at[edge[0]]
        }
        return replace(self, columns=self.columns - deleted, indirect=self.indirect - deleted)


def _digest(edge: ColumnEdge) -> str:
    return blake2b("\0".join(edge).encode(), digest_size=8).hexdigest()
