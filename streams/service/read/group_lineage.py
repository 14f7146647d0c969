"""A column's trail and the impact of a change, with each group of siblings taken as one entity."""

from contextlib import suppress

from streams.errors import NotFound
from streams.model.queries.lineage import Direction, Impact, LineageQuery, Reached, View
from streams.model.urns.columns import entity_of, split_column
from streams.model.urns.urn import column_urn
from streams.projections.lineage.group_impact import by_group, without_sibling_steps
from streams.projections.lineage.siblings import Nodes
from streams.projections.views.siblings import SIBLINGS
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.lineage.impact import affected_by, impact_walk, owners_of
from streams.service.lineage.lineage_map import Trail, column_trail
from streams.service.lineage.walks import find_column
from streams.service.read.past import columns_at
from streams.service.read.siblings import group_or_alone, groups_of


def group_trail(
    backend: Backend, authorizer: Authorizer, urn: str, column: str, view: View, merged: bool
) -> Trail:
    """Follows the column from each sibling that has it."""
    view, trails = authorizer.limited(view), []
    for member, name in _spellings(backend, authorizer, urn, column, view, merged).items():
        with suppress(NotFound):  # a column of the past that no edge ever had
            trails.append(column_trail(backend, member, name, view))
    links = dict.fromkeys(link for trail in trails for link in trail.links)
    return Trail(list(links), any(it.cut_off for it in trails), any(it.narrowed for it in trails))


def group_impact(
    backend: Backend, authorizer: Authorizer, urn: str, column: str | None, view: View, merged: bool
) -> Impact:
    """Walks from each sibling, and lists each group once, with the owners of all its members."""
    own, view = group_or_alone(backend, authorizer, urn, not merged), authorizer.limited(view)
    starts = own
    if column:
        starts = [
            column_urn(*it) for it in _spellings(backend, authorizer, urn, column, view, merged).items()
        ]
    walks = [impact_walk(backend, LineageQuery(start, Direction.DOWNSTREAM, view=view)) for start in starts]
    reached = [each for walk in walks for each in walk.results if each.urn not in starts]
    groups = groups_of(backend, authorizer, _with_siblings(backend, reached)) if merged else {}
    shared = [group for group in (own, *groups.values()) if len(group) > 1]
    nodes = Nodes(urn)
    nodes.add(shared)
    with backend.storage.graph_snapshot() as work:
        affected = affected_by(work, without_sibling_steps(reached, nodes) if shared else reached)
        if shared:
            affected = by_group(affected, nodes, owners_of(work, {it for group in shared for it in group}))
    cut_off = next((walk.cut_off for walk in walks if walk.cut_off), None)
    return Impact(urn, affected, cut_off, any(walk.narrowed for walk in walks))


def _with_siblings(backend: Backend, reached: list[Reached]) -> list[str]:
    """Finds the entities that list siblings, without reading each of what can be 100,000."""
    urns = list(dict.fromkeys(entity_of(each.urn) for each in reached))
    with backend.storage.snapshot() as work:
        sizes = work.aspects.sizes(urns, [SIBLINGS])
    return [urn for urn in urns if sizes.get(urn)]


def _spellings(
    backend: Backend, authorizer: Authorizer, urn: str, column: str, view: View, merged: bool
) -> dict[str, str]:
    """Names the column in each sibling that may have it. `NotFound` if no schema or edge has it."""
    columns, _ = columns_at(backend, authorizer, urn, view.as_of, merged)
    if known := next((it for it in columns if column in (it.name, *it.stored_on.values())), None):
        return known.stored_on or {urn: known.name}
    _, name = split_column(find_column(backend, urn, column)) or (urn, column)
    return {urn: name}
