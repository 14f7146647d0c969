"""The lineage edges that an ingestion adds and removes, and the graph as it would be afterwards."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

from streams.model.metamodel.registry import Model
from streams.model.queries.graph import Flow
from streams.model.queries.plan import over_limit
from streams.model.urns.columns import entity_of, node_id
from streams.model.urns.urn import COLUMN_PREFIX
from streams.projections.graph.edges import can_have_edges, edges_of
from streams.projections.lineage.impact import Downstream
from streams.projections.lineage.walks import Step, is_job
from streams.projections.plan.differences import Difference

# The relationships by which something reads a column, as `uses_columns` in the graph's tables has them.
_READING = ("DownstreamOf", "Consumes")
# These look-ups only name columns to look at, and a column that one reader leaves may have others.
_NAMING = ("read_columns", "other_names")
_MAX_STEPS = 1_000_000

# A field of `Downstream`, the node that a step leaves, the node that it reaches, and the job between them.
_Move: TypeAlias = tuple[str, str, str, str | None]
# A step without its index.
_End: TypeAlias = tuple[str, str | None, bool, bool]


class Link(NamedTuple):
    """An edge that impact follows, between `node_id`s. Its query is left out: each edit of SQL renames it."""

    upstream: str
    downstream: str
    job: str | None
    is_lineage: bool
    reads_columns: bool


class EdgeChanges:
    """Collects the edges that differ, entity by entity."""

    def __init__(self, model: Model, can_read: Callable[[str], bool], limit: int) -> None:
        self._model, self._can_read, self._limit = model, can_read, limit
        self.added: set[Link] = set()
        self.removed: set[Link] = set()
        self.lost_moves: set[_Move] = set()

    def add(self, difference: Difference) -> None:
        names = [name for name in difference.aspects if can_have_edges(self._model, name)]
        before, after = (
            {
                link
                for name in names
                for link in self._links(difference.urn, name, difference.aspects[name][at])
            }
            for at in (0, 1)
        )
        if before == after:
            return
        was, now = _most_exact(before), _most_exact(after)
        self.added |= now - was
        self.removed |= was - now
        if lost := before - after:
            self.lost_moves |= set(_moves(lost)).difference(_moves(after))
        if len(self.added) + len(self.removed) > self._limit:
            raise over_limit("lineage edges that are added or removed", self._limit)

    def _links(self, urn: str, aspect: str, json: bytes | None) -> Iterator[Link]:
        for edge in edges_of(self._model, urn, aspect, json):
            ends = edge.destination, edge.source
            reads = edge.name in _READING and (
                ends[0].startswith(COLUMN_PREFIX) or ends[1].startswith(COLUMN_PREFIX)
            )
            if (edge.flow or reads) and self._can_read(ends[0]) and self._can_read(ends[1]):
                upstream, downstream = ends[::-1] if edge.flow is Flow.TO_DESTINATION else ends
                job = edge.via if edge.via and is_job(edge.via) and self._can_read(edge.via) else None
                yield Link(node_id(upstream), node_id(downstream), job, bool(edge.flow), reads)


def _most_exact(links: set[Link]) -> set[Link]:
    """Leaves out that an entity reads a column, where a column edge says where in it the column goes."""
    described = {
        (it.upstream, reader)
        for it in links
        if it.is_lineage and it.reads_columns
        for reader in (entity_of(it.downstream), it.job)
    }
    return {it for it in links if it.is_lineage or (it.upstream, it.downstream) not in described}


def _moves(links: Iterable[Link]) -> Iterator[_Move]:
    """The steps that the graph's look-ups give for these edges."""
    for upstream, downstream, job, is_lineage, reads_columns in links:
        yield "lineage" if is_lineage else "other_uses", upstream, downstream, job
        if reads_columns:
            table, reader = entity_of(upstream), entity_of(downstream)
            yield "reading_columns", table, downstream, job
            yield "reading_entities", table, reader, job
            if table != upstream:
                yield "read_columns", table, upstream, None
            if job:
                yield "column_outputs", job, reader, None


class GraphAfter:
    """The stored graph with the changes laid over it. It reads each node's stored steps once."""

    def __init__(self, stored: Downstream, edges: EdgeChanges, deleted: Mapping[str, bool]) -> None:
        """`deleted` says of each entity whose state the ingestion sets whether it ends up deleted."""
        self._stored, self._edges, self._deleted = stored, edges, deleted
        self._read: dict[str, dict[str, list[_End]]] = defaultdict(dict)
        self._steps_left = _MAX_STEPS

    @property
    def ran_out(self) -> bool:
        """Whether so many steps have been read that some nodes were left unread."""
        return self._steps_left < 0

    def hops(self, avoided: Container[str] = (), explained: Container[str] = ()) -> Downstream:
        """Gives look-ups that lead to no `avoided` column.

        What used to read columns of an `explained` table is still known to read no others.
        """
        return Downstream._make(partial(self._hop, name, avoided, explained) for name in Downstream._fields)

    def _hop(
        self, name: str, avoided: Container[str], explained: Container[str], urns: Sequence[str]
    ) -> list[Step]:
        nodes = list(map(node_id, urns))
        steps = self._steps(name, nodes, explained)
        if not avoided or name in _NAMING:
            return steps
        # The step to a whole reader only repeats the step to its column.
        repeats = {
            (index, reader)
            for index, far, job, *_ in (self._steps("lineage", nodes) if name == "other_uses" else ())
            if far in avoided
            for reader in (entity_of(far), job)
        }
        return [step for step in steps if step[1] not in avoided and step[:2] not in repeats]

    def _steps(self, name: str, nodes: Sequence[str], explained: Container[str] = ()) -> list[Step]:
        read, lost, deleted = self._load(name, nodes), self._edges.lost_moves, self._deleted.get
        steps: list[Step] = []
        for index, node in enumerate(nodes):
            keeps = name in _NAMING or (name == "reading_entities" and node in explained)
            ends = [it for it in read.get(node, ()) if keeps or (name, node, it[0], it[1]) not in lost]
            steps += (
                (index, far, job, deleted(entity_of(far), is_deleted), deleted(job or "", job_deleted))
                for far, job, is_deleted, job_deleted in (*ends, *self._added.get((name, node), ()))
            )
        return steps

    def _load(self, name: str, nodes: Sequence[str]) -> dict[str, list[_End]]:
        read = self._read[name]
        wanted = [node for node in dict.fromkeys(nodes) if node not in read]
        if wanted and not self.ran_out:
            read |= {node: [] for node in wanted}
            for index, far, via, is_deleted, via_deleted in getattr(self._stored, name)(wanted):
                self._steps_left -= 1
                job = None if via and not is_job(via) else via
                read[wanted[index]].append((node_id(far), job, is_deleted, via_deleted and job is not None))
        return read

    @cached_property
    def _added(self) -> dict[tuple[str, str], list[_End]]:
        added: dict[tuple[str, str], list[_End]] = defaultdict(list)
        for name, near, far, job in dict.fromkeys(_moves(self._edges.added)):
            added[name, near].append((far, job, False, False))
        for ends in added.values():
            ends.sort(key=lambda end: (end[0], end[1] or ""))
        return added
