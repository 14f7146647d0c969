"""Finds the changed columns that, by column lineage, nothing on the way to the start reads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from streams.model.urns.columns import split_column
from streams.projections.diagnosis.columns import overlap
from streams.projections.diagnosis.evidence import Event, HeldEdge
from streams.projections.diagnosis.upstreams import Flow, Upstreams
from streams.projections.lineage.walks import is_job

# A group of siblings, and one of its columns or the whole of it.
_Node = tuple[str, str | None]


def unread_marked(
    events: Sequence[Event], upstreams: Upstreams, edges: Iterable[HeldEdge]
) -> Iterator[Event]:
    """`events` are changes of columns, and `edges` the column edges of their entities' direct readers."""
    head = upstreams.head
    uses, mapped = _uses(upstreams, edges)
    distance = Flow(upstreams, {head(it.entity) for it in events}).distance
    unread: set[_Node] = set()

    def may_read_any(reader: str, group: str) -> bool:
        outputs = upstreams.readers_of_group(reader) if is_job(reader) else ()
        return mapped[group].isdisjoint({reader, *outputs})

    def is_read(group: str, columns: Sequence[str]) -> bool:
        if group == head(upstreams.start):
            return True
        if any(may_read_any(it, group) for it in upstreams.readers_of_group(group)):
            return True
        return any(
            overlap(it, name) and nodes - unread for name, nodes in uses[group].items() for it in columns
        )

    # The nearest come first, so that a copy which changed too is known to be unread.
    for event in sorted(events, key=lambda it: distance[head(it.entity)]):
        if is_read(head(event.entity), event.columns):
            yield event
        else:
            unread.update((head(event.entity), it) for it in event.columns)
            yield replace(
                event, message=f"{event.message} No column edge on the way reads it.", is_unread=True
            )


def _uses(
    upstreams: Upstreams, edges: Iterable[HeldEdge]
) -> tuple[dict[str, dict[str, set[_Node]]], dict[str, set[str]]]:
    """For each group, where each of its columns goes, and the groups into which any goes."""
    uses: dict[str, dict[str, set[_Node]]] = defaultdict(lambda: defaultdict(set))
    mapped: dict[str, set[str]] = defaultdict(set)
    for below, above, *_ in edges:
        if column := split_column(above):
            reader, name = split_column(below) or (below, None)
            if (source := upstreams.head(column[0])) != (reader := upstreams.head(reader)):
                uses[source][column[1]].add((reader, name))
                mapped[source].add(reader)
    # An aspect also joins the whole entity to each column that it reads, which says less.
    for nodes in (it for columns in uses.values() for it in columns.values()):
        nodes -= {(reader, None) for reader, name in nodes if name is not None}
    return uses, mapped
