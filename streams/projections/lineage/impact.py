"""Impact analysis: finds what a change to a table or a column might break. The caller supplies the edges.

A column's impact follows column lineage, and goes on by table lineage wherever column lineage does not say
which columns a downstream reads. What is reached only in that way, or through another column that may hold
the same data, is possible and not certain.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from streams.model.queries.lineage import LineageQuery, Walk
from streams.model.urns.columns import KEY_MARK, enclosing_columns, entity_of, node_id
from streams.model.urns.urn import COLUMN_PREFIX
from streams.projections.lineage.walks import HIDDEN, Hop, Step, blocks_lineage, is_job, is_via_job, walk


class Downstream(NamedTuple):
    """The graph look-ups that impact analysis needs."""

    # From an entity or a column, along lineage.
    lineage: Hop
    # From a column to an entity that reads it, and from a table to a column that reads all of it.
    other_uses: Hop
    # From an entity to whatever reads one of its columns, and to the entities that those are in.
    reading_columns: Hop
    reading_entities: Hop
    # From a job to the tables that its column lineage leads into.
    column_outputs: Hop
    # From an entity to those of its columns that anything reads.
    read_columns: Hop
    # From a field that only a key has to its plain name, and back.
    other_names: Hop


def table_impact(query: LineageQuery, downstream: Downstream) -> Walk:
    """A walk along table lineage, and along column edges that have no table edge beside them."""

    def hop(urns: Sequence[str]) -> Iterator[Step]:
        yield from downstream.lineage(urns)
        for index, end, via, deleted, via_deleted in downstream.reading_entities(urns):
            reader, is_deleted = (via or HIDDEN, via_deleted) if is_via_job(via) else (end, deleted)
            yield index, reader, None, is_deleted, False
        if jobs := [index for index, urn in enumerate(urns) if is_job(urn)]:
            for step in downstream.column_outputs([urns[index] for index in jobs]):
                yield jobs[step[0]], *step[1:]

    return walk(query, hop)


class ColumnImpact:
    """Finds the impact of columns in one state of the graph, each part of which it reads once."""

    def __init__(self, downstream: Downstream, include_soft_deleted: bool = False) -> None:
        self._lineage = _Cached(downstream.lineage)
        self._other_uses = _Cached(downstream.other_uses)
        self._reading_columns = _Cached(downstream.reading_columns)
        self._reading_entities = _Cached(downstream.reading_entities)
        self._outputs = _Cached(downstream.column_outputs)
        self._read_columns = _Cached(downstream.read_columns)
        self._other_names = _Cached(downstream.other_names)
        self._include_soft_deleted = include_soft_deleted

    def walk(self, query: LineageQuery) -> Walk:
        # Two walks, because the shortest path to a certain result may be one that is only possible.
        certain, every = walk(query, self._certain_steps), walk(query, self._all_steps)
        known = {node_id(each.urn) for each in certain.results}
        possible = [replace(each, possible=True) for each in every.results if node_id(each.urn) not in known]
        return replace(
            every,
            results=sorted(certain.results + possible, key=lambda each: (each.degree, each.urn)),
            cut_off=every.cut_off or certain.cut_off,
        )

    def with_readers(self, columns: Sequence[str]) -> list[str]:
        """Those of one table's columns that anything might read."""
        read = {index for index, *_ in (*self._certain_steps(columns), *self._overlapping_steps(columns))}
        is_opaque = bool(columns) and any(self._table_steps({entity_of(columns[0]): 0}))
        return [urn for index, urn in enumerate(columns) if is_opaque or index in read]

    def _certain_steps(self, urns: Sequence[str]) -> Iterator[Step]:
        columns = [urn for urn in urns if urn.startswith(COLUMN_PREFIX)]
        self._lineage.load(columns)
        self._other_uses.load(columns)
        for index, urn in enumerate(urns):
            if urn.startswith(COLUMN_PREFIX):
                yield from _most_exact(index, self._lineage[urn] + self._other_uses[urn])

    def _all_steps(self, urns: Sequence[str]) -> Iterator[Step]:
        steps = [*self._certain_steps(urns), *self._overlapping_steps(urns)]
        # Any column of an entity that is possibly affected may be.
        self._reading_columns.load(urn for urn in urns if not urn.startswith(COLUMN_PREFIX))
        for index, urn in enumerate(urns):
            if not urn.startswith(COLUMN_PREFIX):
                steps += _most_exact(index, self._reading_columns[urn])
        steps += self._table_steps({entity_of(urn): index for index, urn in reversed(list(enumerate(urns)))})
        yield from steps
        yield from self._waiting_jobs(steps)

    def _overlapping_steps(self, urns: Sequence[str]) -> Iterator[Step]:
        """Steps from each column to the readers of the other columns that may hold the same data."""
        tables: dict[str, list[tuple[int, str]]] = {}
        for index, urn in enumerate(urns):
            if urn.startswith(COLUMN_PREFIX):
                tables.setdefault(entity_of(urn), []).append((index, node_id(urn)))
        self._read_columns.load(tables)
        found: list[tuple[int, str]] = []
        keyed = []
        for table, columns in tables.items():
            read = [it.urn for it in self._read_columns[table]]
            found += _overlapping(columns, read)
            # Only the schema says whether a plain name means a key's field, and few tables have one.
            if any(KEY_MARK in urn for urn in (*read, *(urn for _, urn in columns))):
                keyed += columns
        self._other_names.load(urn for _, urn in keyed)
        found += [(index, it.urn) for index, urn in keyed for it in self._other_names[urn]]
        return ((found[step[0]][0], *step[1:]) for step in self._certain_steps([urn for _, urn in found]))

    def _waiting_jobs(self, steps: Sequence[Step]) -> Iterator[Step]:
        """Steps to the jobs that run after those on these edges."""
        jobs = {via: (index, deleted) for index, _, via, _, deleted in steps if via and is_job(via)}
        self._lineage.load(jobs)
        for job, (index, deleted) in jobs.items():
            yield from (
                (index, it.urn, job, it.deleted, deleted) for it in self._lineage[job] if is_job(it.urn)
            )

    def _table_steps(self, indexes: dict[str, int]) -> Iterator[Step]:
        """Steps from these entities to the downstreams for which no column edge says what they read."""
        for hop in (self._lineage, self._other_uses, self._reading_entities):
            hop.load(indexes)
        self._lineage.load(it.urn for urn in indexes for it in self._lineage[urn] if is_job(it.urn))
        self._outputs.load(
            it.via for urn in indexes for it in self._reading_entities[urn] if it.via and is_job(it.via)
        )
        for urn, index in indexes.items():
            yield from ((index, *it) for it in (*self._other_uses[urn], *self._unexplained(urn)))

    def _unexplained(self, urn: str) -> Iterator["_End"]:
        readers = [
            it
            for it in self._reading_entities[urn]
            if self._include_soft_deleted or not blocks_lineage(it.via, it.via_deleted)
        ]
        explained, jobs = {it.urn for it in readers} - {HIDDEN}, {it.via for it in readers}
        for end in self._lineage[urn]:
            if is_job(end.urn):
                yield from self._through_job(end, explained, has_column_edges=end.urn in jobs)
            elif end.urn not in explained:
                yield end

    def _through_job(self, job: "_End", explained: set[str], has_column_edges: bool) -> Iterator["_End"]:
        """A step to the job if all its outputs may break, and else steps through it to those that may."""
        outputs = self._lineage[job.urn]
        unexplained = [it for it in outputs if it.urn not in explained]
        if has_column_edges:
            described = {it.urn for it in self._outputs[job.urn]} - {HIDDEN}
            unexplained = [it for it in unexplained if it.urn not in described and not is_job(it.urn)]
        elif len(unexplained) == len(outputs):
            yield job
            return
        else:
            unexplained.append(job)
        yield from (_End(it.urn, job.urn, it.deleted, job.deleted) for it in unexplained)


class _End(NamedTuple):
    """A step without the index of the node that it leaves."""

    urn: str
    via: str | None
    deleted: bool
    via_deleted: bool


class _Cached(dict[str, list[_End]]):
    """The steps that a hop gives for each URN that has been loaded."""

    def __init__(self, hop: Hop) -> None:
        self._hop = hop

    def load(self, urns: Iterable[str]) -> None:
        if wanted := [urn for urn in dict.fromkeys(urns) if urn not in self]:
            self.update({urn: [] for urn in wanted})
            for step in self._hop(wanted):
                self[wanted[step[0]]].append(_End(*step[1:]))


def _overlapping(columns: Sequence[tuple[int, str]], others: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Pairs each column's index with the others that hold it, are inside it, or differ only in case."""
    at: dict[str, list[str]] = {}
    inside: dict[str, list[str]] = {}
    for other in others:
        at.setdefault(other.lower(), []).append(other)
        for struct in enclosing_columns(other.lower()):
            inside.setdefault(struct, []).append(other)
    for index, urn in columns:
        folded = urn.lower()
        around = (other for name in (folded, *enclosing_columns(folded)) for other in at.get(name, ()))
        yield from ((index, other) for other in (*around, *inside.get(folded, ())) if other != urn)


def _most_exact(index: int, found: Sequence[_End]) -> Iterator[Step]:
    """The steps, without one to a whole entity where column edges say where in it the column goes."""
    described = {it.via for it in found} | {
        entity_of(it.urn) for it in found if it.urn.startswith(COLUMN_PREFIX)
    }
    return ((index, *it) for it in found if it.urn == HIDDEN or it.urn not in described)
