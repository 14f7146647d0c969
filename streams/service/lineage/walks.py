"""Questions about lineage. Each is answered from one snapshot, and nothing is cached."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import itemgetter

from msgspec.structs import replace

from streams.errors import BadRequest, NotFound
from streams.model.metamodel.schema import Json
from streams.model.queries.graph import Relationship
from streams.model.queries.lineage import (
    MAX_DEPTH,
    Direction,
    LineageDiff,
    LineageGraph,
    LineageQuery,
    Neighbour,
    View,
    Walk,
)
from streams.model.text import printable, quoted
from streams.model.urns.columns import (
    by_column,
    column_id,
    entity_of,
    node_id,
    resolve_column,
    spellings,
    split_column,
)
from streams.model.urns.urn import column_urn
from streams.projections.lineage import walks
from streams.projections.lineage.neighbours import in_window, merge_siblings, one_for_each_node
from streams.projections.lineage.walks import HIDDEN, Step, blocks_lineage
from streams.projections.lineage.walks import by_entity as by_entity
from streams.service.backend import Backend
from streams.service.lineage.relationships import graph_snapshot
from streams.storage.postgres.database import Tx
from streams.storage.postgres.entities import lineage_reads
from streams.storage.postgres.entities.reads import present_urns, read_entities
from streams.storage.postgres.graph import hops
from streams.storage.postgres.graph.hops import DetailedStep
from streams.storage.postgres.graph.sql import plan_for_probes

_WIDE_FRONTIER = 2_000


def walk(backend: Backend, query: LineageQuery) -> Walk:
    with graph_snapshot(backend) as tx:
        return walk_in(backend, tx, query)


def walk_in(
    backend: Backend, tx: Tx, query: LineageQuery, walker: Callable[[LineageQuery], Walk] | None = None
) -> Walk:
    """Checks the query, and walks along lineage unless a `walker` is given."""
    if not 1 <= query.depth <= MAX_DEPTH:
        raise BadRequest(f"the depth must be between 1 and {MAX_DEPTH}")
    if query.limit < 1 or (query.per_node_limit or 0) < 0:
        raise BadRequest("a limit on the nodes reached must be positive")
    if hops.hard_deleted(tx, [query.urn], query.view):
        return Walk(query.urn, query.direction, [])
    query = replace(query, also=_other_names(tx, query.urn))
    if walker is not None:
        return walker(query)
    return walks.walk(query, partial(steps_from, backend, tx, query.direction, query.view))


def lineage_graph(backend: Backend, query: LineageQuery) -> LineageGraph:
    """The walk, with every edge between the nodes that it passed, and not only those on shortest paths."""
    with graph_snapshot(backend) as tx:
        return _graph(backend, tx, query)


def diff(backend: Backend, query: LineageQuery, since: int) -> LineageDiff:
    """How the answer to the query differs from the one it had at `since`."""
    with graph_snapshot(backend) as tx:
        before = _graph(backend, tx, replace(query, view=replace(query.view, as_of=since)))
        after = _graph(backend, tx, query)
    return LineageDiff(before, after, _only_in(after, before), _only_in(before, after))


def neighbours(
    backend: Backend,
    urns: Sequence[str],
    direction: Direction,
    view: View = View(),  # noqa: B008 - frozen
    separate_siblings: bool = False,
) -> dict[str, list[Neighbour]]:
    """One hop from each URN. Unless kept separate, a dataset and its siblings count as one."""
    with graph_snapshot(backend) as tx:
        if separate_siblings:
            return _neighbours(tx, urns, direction, view)
        own = aspect_of_each(tx, urns, "siblings")
        groups = {urn: [urn, *own.get(urn, {}).get("siblings", ())] for urn in urns}
        found = _neighbours(
            tx, list({member for group in groups.values() for member in group}), direction, view
        )
        theirs = aspect_of_each(
            tx, {each.urn for group in found.values() for each in group if each.exists}, "siblings"
        )
    return {urn: merge_siblings(group, found, theirs) for urn, group in groups.items()}


def narrowed_at(backend: Backend, urns: Sequence[str], direction: Direction, view: View) -> dict[str, bool]:
    """For each URN, whether the view's patterns hide one of its neighbours."""
    if view.patterns is None:
        return dict.fromkeys(urns, False)
    with graph_snapshot(backend) as tx:
        places = {step[0] for step in steps_from(backend, tx, direction, view, urns) if step[1] == HIDDEN}
    return {urn: place in places for place, urn in enumerate(urns)}


def find_start(backend: Backend, urn: str, column: str | None) -> str:
    """The node that a person means. An unknown one is `NotFound`, lest a slip read as no lineage."""
    node = urn if column is None else find_column(backend, urn, column)
    entity = entity_of(node)
    with graph_snapshot(backend) as tx:
        if lineage_reads.presence(tx, [entity]) or hops.is_mentioned(tx, node):
            return node
    with backend.db.snapshot() as tx:
        near = lineage_reads.namesakes(tx, [printable(entity)]).get(entity)
    raise NotFound(
        f"no entity or edge has the URN {quoted(entity)}" + (f"; did you mean {near}?" if near else "")
    )


def find_column(backend: Backend, urn: str, name: str) -> str:
    """The URN of the column that a person means. `NotFound` if neither the schema nor an edge has it."""
    with graph_snapshot(backend) as tx:
        columns = _columns_of(tx, urn)
        known = resolve_column(name, columns)
        node = column_urn(urn, known or column_id(name))
        if known or not columns or hops.is_mentioned(tx, node):
            return node
    near = [each for each in columns if each.lower() == name.lower()]
    hint = f"did you mean {quoted(near[0])}?" if near else f"it has {quoted(', '.join(columns))}"
    raise NotFound(f"{urn} has no column {quoted(name)}; {hint}")


def _columns_of(tx: Tx, urn: str) -> dict[str, list[Json]]:
    return by_column(aspect_of_each(tx, [urn], "schemaMetadata").get(urn, {}).get("fields", ()))


def _other_names(tx: Tx, urn: str) -> tuple[str, ...]:
    return tuple(step[1] for step in other_name_steps(tx, [urn]))


def other_name_steps(tx: Tx, urns: Sequence[str]) -> list[Step]:
    """A step from each column to the other node that stands for it, if its schema shows that there is one."""
    columns = {place: column for place, urn in enumerate(urns) if (column := split_column(urn))}
    schemas = {parent: _columns_of(tx, parent) for parent in {parent for parent, _ in columns.values()}}
    return [
        (place, column_urn(parent, name), None, False, False)
        for place, (parent, path) in columns.items()
        for name in spellings(path, schemas[parent])
        if name != column_id(path)
    ]


def steps_from(backend: Backend, tx: Tx, direction: Direction, view: View, urns: Sequence[str]) -> list[Step]:
    """One hop along the lineage edges that the view holds."""
    if view.start is not None or view.end is not None:
        return [each.step for each in _detailed_steps(tx, direction, view, urns)]
    if len(urns) < _WIDE_FRONTIER:
        return hops.hop(tx, urns, direction, view)
    # One query keeps one of the database's cores busy, so a wide frontier is shared between two.
    with backend.db.twin(tx) as twin, ThreadPoolExecutor(1) as aside:
        if twin is None:
            return hops.hop(tx, urns, direction, view)
        plan_for_probes(twin)
        # Every other node, because those with many edges lie together.
        odd = aside.submit(hops.hop, twin, urns, direction, view, range(1, len(urns), 2))
        even = hops.hop(tx, urns, direction, view, range(0, len(urns), 2))
        return sorted(even + odd.result(), key=itemgetter(0))


def _detailed_steps(tx: Tx, direction: Direction, view: View, urns: Sequence[str]) -> list[DetailedStep]:
    found = hops.detailed_hop(tx, urns, direction, view)
    dated = _with_last_seen(tx, [each.relationship for each in found], view)
    return [
        DetailedStep(each.step, edge)
        for each, edge in zip(found, dated, strict=True)
        if in_window(edge, view)
    ]


def _with_last_seen(tx: Tx, edges: list[Relationship], view: View) -> list[Relationship]:
    """An unchanged write emits no event, so only the store knows when an edge was last asserted."""

    def undated(edge: Relationship) -> bool:
        return edge.created_on is not None and edge.updated_on is None

    def dated(edge: Relationship) -> Relationship:
        time, actor = seen.get((edge.asserted_by, edge.aspect), (edge.since, edge.created_actor))
        time = time if view.as_of is None else min(time, view.as_of)
        return replace(edge, updated_on=time, updated_actor=edge.updated_actor or actor)

    seen = lineage_reads.last_seen(tx, {(edge.asserted_by, edge.aspect) for edge in edges if undated(edge)})
    return [dated(edge) if undated(edge) else edge for edge in edges]


def _shown_steps(tx: Tx, direction: Direction, view: View, urns: Sequence[str]) -> list[DetailedStep]:
    """Without self-edges, those through a deleted job, and the nodes that the view hides."""
    return [
        DetailedStep(step, replace(edge, via=step[2] or None))
        for step, edge in _detailed_steps(tx, direction, view, urns)
        if step[1] != HIDDEN
        and node_id(edge.source) != node_id(edge.destination)
        and (view.include_soft_deleted or not blocks_lineage(step[2], step[4]))
    ]


def _graph(backend: Backend, tx: Tx, query: LineageQuery) -> LineageGraph:
    found = walk_in(backend, tx, query)
    if not found.results:
        return LineageGraph(found, [])
    # Paths also hold the soft-deleted nodes that the walk went through.
    nodes = {node_id(urn): urn for urn in {urn for reached in found.results for urn in reached.path}}
    nodes |= dict.fromkeys(_other_names(tx, query.urn), query.urn)
    edges: dict[tuple[str, str, str], Relationship] = {}
    for step, edge in _shown_steps(tx, query.direction, query.view, sorted(nodes)):
        if node_id(step[1]) not in nodes:
            continue
        edge = replace(edge, source=nodes[node_id(edge.source)], destination=nodes[node_id(edge.destination)])
        if _link(edge) not in edges or edge.is_manual:
            edges[_link(edge)] = edge
    return LineageGraph(found, [edges[link] for link in sorted(edges)])


def _link(edge: Relationship) -> tuple[str, str, str]:
    return node_id(edge.upstream), node_id(edge.downstream), edge.via or ""


def _only_in(graph: LineageGraph, other: LineageGraph) -> list[Relationship]:
    shared = set(map(_link, other.edges))
    return [edge for edge in graph.edges if _link(edge) not in shared]


def _neighbours(tx: Tx, urns: Sequence[str], direction: Direction, view: View) -> dict[str, list[Neighbour]]:
    gone = hops.hard_deleted(tx, urns, view)
    steps = [each for each in _shown_steps(tx, direction, view, urns) if each.step[0] not in gone]
    existing = present_urns(tx, {entity_of(each.step[1]) for each in steps})
    found: dict[str, list[Neighbour]] = {urn: [] for urn in urns}
    for (place, urn, _, soft_deleted, _), edge in steps:
        found[urns[place]].append(Neighbour(urn, edge, soft_deleted, entity_of(urn) in existing))
    return {urn: one_for_each_node(each) for urn, each in found.items()}


def aspect_of_each(tx: Tx, urns: Iterable[str], aspect: str) -> dict[str, Json]:
    entities = read_entities(tx, map(printable, urns), [aspect])
    return {
        urn: entity.aspects[aspect].value() for urn, entity in entities.items() if aspect in entity.aspects
    }
