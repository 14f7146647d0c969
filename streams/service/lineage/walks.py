"""Walks lineage. Each answer comes from one snapshot, and nothing is cached."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from functools import partial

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
from streams.model.queries.times import last_revision_at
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
from streams.storage.ports.graph import DetailedStep
from streams.storage.ports.unit_of_work import UnitOfWork


def walk(backend: Backend, query: LineageQuery) -> Walk:
    with backend.storage.graph_snapshot() as work:
        return walk_in(work, query)


def walk_in(
    work: UnitOfWork,
    query: LineageQuery,
    walker: Callable[[LineageQuery], Walk] | None = None,
) -> Walk:
    """Checks the query, and walks along lineage unless a `walker` is given."""
    if not 1 <= query.depth <= MAX_DEPTH:
        raise BadRequest(f"the depth must be between 1 and {MAX_DEPTH}")
    if query.limit < 1 or (query.per_node_limit or 0) < 0:
        raise BadRequest("a limit on the nodes reached must be positive")
    _check_kept(work, query.view)
    if work.lineage.hard_deleted([query.urn], query.view):
        return Walk(query.urn, query.direction, [])
    query = replace(query, also=_other_names(work, query.urn))
    if walker is not None:
        return walker(query)
    return walks.walk(query, partial(steps_from, work, query.direction, query.view))


def lineage_graph(backend: Backend, query: LineageQuery) -> LineageGraph:
    """Walks, and adds every edge between the nodes passed, and not only those on shortest paths."""
    with backend.storage.graph_snapshot() as work:
        return _graph(work, query)


def diff(backend: Backend, query: LineageQuery, since: int) -> LineageDiff:
    """Compares the answer to the query with the one that it had at `since`."""
    with backend.storage.graph_snapshot() as work:
        before = _graph(work, replace(query, view=replace(query.view, as_of=since)))
        after = _graph(work, query)
    return LineageDiff(before, after, _only_in(after, before), _only_in(before, after))


def neighbours(
    backend: Backend,
    urns: Sequence[str],
    direction: Direction,
    view: View = View(),  # noqa: B008 - frozen
    separate_siblings: bool = False,
) -> dict[str, list[Neighbour]]:
    """Takes one hop from each URN. Unless kept separate, a dataset and its siblings count as one."""
    with backend.storage.graph_snapshot() as work:
        if separate_siblings:
            return _neighbours(work, urns, direction, view)
        own = aspect_of_each(work, urns, "siblings")
        groups = {urn: [urn, *own.get(urn, {}).get("siblings", ())] for urn in urns}
        found = _neighbours(
            work, list({member for group in groups.values() for member in group}), direction, view
        )
        theirs = aspect_of_each(
            work, {each.urn for group in found.values() for each in group if each.exists}, "siblings"
        )
    return {urn: merge_siblings(group, found, theirs) for urn, group in groups.items()}


def narrowed_at(backend: Backend, urns: Sequence[str], direction: Direction, view: View) -> dict[str, bool]:
    """Says for each URN whether the view's patterns hide one of its neighbours."""
    if view.patterns is None:
        return dict.fromkeys(urns, False)
    with backend.storage.graph_snapshot() as work:
        places = {step[0] for step in steps_from(work, direction, view, urns) if step[1] == HIDDEN}
    return {urn: place in places for place, urn in enumerate(urns)}


def find_start(
    backend: Backend, urn: str, column: str | None, can_read: Callable[[str], bool] = lambda urn: True
) -> str:
    """Finds the node that a person means. An unknown one is `NotFound`, lest a slip read as no lineage."""
    node = urn if column is None else find_column(backend, urn, column)
    entity = entity_of(node)
    with backend.storage.graph_snapshot() as work:
        if work.entities.presence([printable(entity)]) or work.lineage.is_mentioned(node):
            return node
    with backend.storage.snapshot() as work:
        near = work.entities.namesakes([printable(entity)]).get(entity)
    hint = f"; did you mean {near}?" if near and can_read(near) else ""
    raise NotFound(f"no entity or edge has the URN {quoted(entity)}{hint}")


def find_column(backend: Backend, urn: str, name: str) -> str:
    """Finds the URN of the column that a person means. `NotFound` if no schema or edge has it."""
    with backend.storage.graph_snapshot() as work:
        columns = _columns_of(work, urn)
        known = resolve_column(name, columns)
        node = column_urn(urn, known or column_id(name))
        if known or not columns or work.lineage.is_mentioned(node):
            return node
    near = [each for each in columns if each.lower() == name.lower()]
    hint = f"did you mean {quoted(near[0])}?" if near else f"it has {quoted(', '.join(columns))}"
    raise NotFound(f"{urn} has no column {quoted(name)}; {hint}")


def _columns_of(work: UnitOfWork, urn: str) -> dict[str, list[Json]]:
    return by_column(aspect_of_each(work, [urn], "schemaMetadata").get(urn, {}).get("fields", ()))


def _other_names(work: UnitOfWork, urn: str) -> tuple[str, ...]:
    return tuple(step[1] for step in other_name_steps(work, [urn]))


def other_name_steps(work: UnitOfWork, urns: Sequence[str]) -> list[Step]:
    """Steps from each column to the other node that stands for it, if its schema shows one."""
    columns = {place: column for place, urn in enumerate(urns) if (column := split_column(urn))}
    schemas = {parent: _columns_of(work, parent) for parent in {parent for parent, _ in columns.values()}}
    return [
        (place, column_urn(parent, name), None, False, False)
        for place, (parent, path) in columns.items()
        for name in spellings(path, schemas[parent])
        if name != column_id(path)
    ]


def steps_from(work: UnitOfWork, direction: Direction, view: View, urns: Sequence[str]) -> list[Step]:
    """Takes one hop along the lineage edges that the view holds."""
    if view.start is not None or view.end is not None:
        return [each.step for each in _detailed_steps(work, direction, view, urns)]
    return work.lineage.hop(urns, direction, view)


def _detailed_steps(
    work: UnitOfWork, direction: Direction, view: View, urns: Sequence[str]
) -> list[DetailedStep]:
    found = work.lineage.detailed_hop(urns, direction, view)
    dated = _with_last_seen(work, [each.relationship for each in found], view)
    return [
        DetailedStep(each.step, edge)
        for each, edge in zip(found, dated, strict=True)
        if in_window(edge, view)
    ]


def _with_last_seen(work: UnitOfWork, edges: list[Relationship], view: View) -> list[Relationship]:
    """Dates each edge by its aspect's last write. The graph does not see one that changed nothing."""

    def undated(edge: Relationship) -> bool:
        return edge.created_on is not None and edge.updated_on is None

    def dated(edge: Relationship) -> Relationship:
        time, actor = seen.get((edge.asserted_by, edge.aspect), (edge.since, edge.created_actor))
        time = time if view.as_of is None else min(time, view.as_of)
        return replace(edge, updated_on=time, updated_actor=edge.updated_actor or actor)

    seen = work.aspects.last_seen({(edge.asserted_by, edge.aspect) for edge in edges if undated(edge)})
    return [dated(edge) if undated(edge) else edge for edge in edges]


def _shown_steps(
    work: UnitOfWork, direction: Direction, view: View, urns: Sequence[str]
) -> list[DetailedStep]:
    """Takes one hop, leaving out self-edges, those through a deleted job, and hidden nodes."""
    return [
        DetailedStep(step, replace(edge, via=step[2] or None))
        for step, edge in _detailed_steps(work, direction, view, urns)
        if step[1] != HIDDEN
        and node_id(edge.source) != node_id(edge.destination)
        and (view.include_soft_deleted or not blocks_lineage(step[2], step[4]))
    ]


def _graph(work: UnitOfWork, query: LineageQuery) -> LineageGraph:
    found = walk_in(work, query)
    if not found.results:
        return LineageGraph(found, [])
    # Paths also hold the soft-deleted nodes that the walk went through.
    nodes = {node_id(urn): urn for urn in {urn for reached in found.results for urn in reached.path}}
    nodes |= dict.fromkeys(_other_names(work, query.urn), query.urn)
    edges: dict[tuple[str, str, str], Relationship] = {}
    for step, edge in _shown_steps(work, query.direction, query.view, sorted(nodes)):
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


def _check_kept(work: UnitOfWork, view: View) -> None:
    """Refuses a time of which retention has removed edges, since the answer would lack them unnoticed."""
    if view.as_of is not None and last_revision_at(view.as_of) < (
        kept := work.retention.past_edges_removed_through()
    ):
        start = datetime.fromtimestamp(kept // 1_000_000 + 1, UTC)
        raise BadRequest(
            f"lineage is kept only from {start:%Y-%m-%dT%H:%M:%SZ}; see STREAMS_RETAINED_PAST_EDGE_DAYS"
        )


def _neighbours(
    work: UnitOfWork, urns: Sequence[str], direction: Direction, view: View
) -> dict[str, list[Neighbour]]:
    _check_kept(work, view)
    gone = work.lineage.hard_deleted(urns, view)
    steps = [each for each in _shown_steps(work, direction, view, urns) if each.step[0] not in gone]
    presence = work.entities.presence({entity_of(each.step[1]) for each in steps})
    found: dict[str, list[Neighbour]] = {urn: [] for urn in urns}
    for (place, urn, _, soft_deleted, _), edge in steps:
        found[urns[place]].append(Neighbour(urn, edge, soft_deleted, presence.get(entity_of(urn), False)))
    return {urn: one_for_each_node(each) for urn, each in found.items()}


def aspect_of_each(work: UnitOfWork, urns: Iterable[str], aspect: str) -> dict[str, Json]:
    entities = work.entities.read(map(printable, urns), [aspect])
    return {
        urn: entity.aspects[aspect].value() for urn, entity in entities.items() if aspect in entity.aspects
    }
