"""Finds the changes that can break something, and the nodes from which each one's impact spreads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import orjson

from streams.model.queries.plan import FindingKind
from streams.model.urns.columns import by_column, entity_of, resolve_column, spellings, split_column
from streams.model.urns.urn import COLUMN_PREFIX, column_urn, entity_type_of
from streams.projections.events.broken_columns import BrokenColumn, broken_columns
from streams.projections.events.column_types import is_widened, type_change
from streams.projections.plan.assets import Assets
from streams.projections.plan.differences import Difference
from streams.projections.plan.edges import EdgeChanges, GraphAfter

# A query or a past run only records that data was read. It does not break, and its end breaks nothing.
RECORD_TYPES = frozenset({"query", "dataProcessInstance"})

# An edge's upstream and downstream.
_Pair = tuple[str, str]


@dataclass
class Break:
    kind: FindingKind
    urn: str
    columns: list[str] = field(default_factory=list)
    previous_type: str | None = None
    type: str | None = None
    upstream: str | None = None
    # Whatever reads these is affected.
    starts: list[str] = field(default_factory=list)
    # Most readers bear it: the type only gets more room, or the name only changes its letter case.
    is_mild: bool = False
    # These lose a source and get no other, so they and their readers are possibly affected.
    suspects: list[str] = field(default_factory=list)


class Breaks:
    """All the breaks of one ingestion. Siblings that change alike make one."""

    def __init__(
        self, differences: Mapping[str, Difference], edges: EdgeChanges, graph: GraphAfter, assets: Assets
    ) -> None:
        self._graph, self._assets = graph, assets
        self._found: dict[tuple[object, ...], Break] = {}
        # The break of each column that is dropped or retyped, under each of its names.
        self.dropped: dict[str, Break] = {}
        self.retyped: dict[str, Break] = {}
        self._jobs = known = {(it.upstream, it.downstream): it.job for it in edges.removed}
        self._cut = sorted(known.keys() - {(it.upstream, it.downstream) for it in edges.added})
        # The nodes that get a new source.
        self.refed = {it.downstream for it in edges.added if (it.upstream, it.downstream) not in known}

        columns = [(urn, *each) for urn, it in differences.items() for each in _broken_columns(it)]
        removed = [urn for urn, it in differences.items() if it.is_removal and _can_break(urn)]
        ends = {entity_of(urn) for link in self._cut for urn in link}
        assets.load({*(each[0] for each in columns), *removed, *ends})
        for each in columns:
            self._add_column(*each)
        for urn in removed:
            self._break(FindingKind.ENTITY_REMOVED, urn).starts.append(urn)
        self._add_edges()

    def __iter__(self) -> Iterator[Break]:
        return iter(self._found.values())

    def __len__(self) -> int:
        return len(self._found)

    def _break(self, kind: FindingKind, urn: str, *detail: object) -> Break:
        return self._found.setdefault((kind, self._assets.group(urn)[0], *detail), Break(kind, urn))

    def _add_column(self, urn: str, broken: BrokenColumn, names: list[str], is_mild: bool) -> None:
        if self._assets.is_deleted(urn):
            return
        is_dropped = broken.change == "DROPPED"
        kind = FindingKind.COLUMN_DROPPED if is_dropped else FindingKind.COLUMN_RETYPED
        found = self._break(kind, urn, names[0].lower())  # connectors disagree on letter case
        found.columns, found.previous_type, found.type = names[:1], broken.previous_type, broken.type
        found.is_mild = is_mild and (found.is_mild or not found.starts)
        # A dbt node's column is its table's too, although the table's own schema is ingested later.
        nodes = [column_urn(member, name) for member in self._assets.group(urn) for name in names]
        found.starts += nodes
        (self.dropped if is_dropped else self.retyped).update(dict.fromkeys(nodes, found))

    def _add_edges(self) -> None:
        assets, orphans = self._assets, list[tuple[Break, str]]()
        for upstream, downstream in self._own_links():
            source, reader = entity_of(upstream), entity_of(downstream)
            if downstream in self.dropped or any(map(assets.is_deleted, (source, reader))):
                continue
            is_refed, cause = downstream in self.refed, self.dropped.get(upstream)
            if reader in assets.group(source):
                if cause and not is_refed:  # the same column, spelt in another way
                    cause.starts.append(downstream)
            elif cause:
                orphans += [] if is_refed else [(cause, downstream)]
            elif _can_break(source) and _can_break(reader):
                found = self._break(FindingKind.EDGE_REMOVED, reader, assets.group(source)[0])
                found.upstream = source
                found.columns += [column[1] for column in [split_column(downstream)] if column]
                found.suspects += [] if is_refed else [downstream]
        self._add_orphans(orphans)

    def _own_links(self) -> Iterator[_Pair]:
        """The removed edges that do not merely go with another.

        Column edges go with their tables' edge. But that goes with them, if all come from dropped columns.
        """
        cut, inside = self._lost_links(), defaultdict[_Pair, list[_Pair]](list)
        for link in cut:
            source, reader = map(entity_of, link)
            if (source, reader) != link:
                job = self._jobs.get(link)
                around = [(source, reader), (source, job), (job, reader)] if job else [(source, reader)]
                for tables in filter(cut.__contains__, around):
                    inside[tables].append(link)
        carried: set[_Pair] = set()
        for tables, links in inside.items():
            is_mend = tables[1] not in self.refed and all(upstream in self.dropped for upstream, _ in links)
            carried.update([tables] if is_mend else links)
        return (link for link in cut if link not in carried)

    def _lost_links(self) -> dict[_Pair, None]:
        """The removed edges, less those that another aspect still asserts."""
        hops, sources = self._graph.hops(), list(dict.fromkeys(upstream for upstream, _ in self._cut))
        held = {
            (sources[step[0]], step[1]) for hop in (hops.lineage, hops.other_uses) for step in hop(sources)
        }
        return dict.fromkeys(link for link in self._cut if link not in held)

    def _add_orphans(self, orphans: Iterable[tuple[Break, str]]) -> None:
        """Keeps the readers of a dropped column that only lose their edge, and stay in their schema.

        A SQL parser gives no edge for a column that it cannot find, which is what a broken reader has.
        """
        by_table: dict[str, list[tuple[Break, str, str]]] = defaultdict(list)
        for cause, node in orphans:
            if column := split_column(node):
                by_table[column[0]].append((cause, node, column[1]))
        for table, columns in self._assets.columns(by_table):
            for cause, node, name in by_table[table]:
                if resolve_column(name, columns):
                    cause.suspects.append(node)


def _can_break(urn: str) -> bool:
    return not urn.startswith(COLUMN_PREFIX) and entity_type_of(urn) not in RECORD_TYPES


def _broken_columns(difference: Difference) -> Iterator[tuple[BrokenColumn, list[str], bool]]:
    """Gives each with the names by which lineage may know it, and whether it is mild."""
    old, new = difference.aspects.get("schemaMetadata", (None, None))
    if old and new:  # without a schema, nothing is known of the columns
        before, after = orjson.loads(old), orjson.loads(new)
        columns = by_column(before["fields"])
        added = {name.lower(): it for name, it in by_column(after["fields"]).items() if name not in columns}
        for broken in broken_columns(before, after):
            names = spellings(broken.field_path, columns)
            if broken.type is not None:
                yield broken, names, is_widened(broken.previous_type, broken.type)
            else:
                recased = added.get(names[0].lower())
                yield broken, names, recased is not None and not type_change(columns[names[0]], recased)
