"""People's edits of lineage: reads them from the provenance, and applies them to an aspect's value."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from streams.errors import Refusal
from streams.model.metamodel.schema import Json
from streams.model.queries.lineage import Link
from streams.model.urns.columns import node_id
from streams.model.urns.urn import SYSTEM_ACTOR
from streams.rules.lineage.edge_locations import ColumnEdge, EntityEdge, locate_edge, tables_of
from streams.rules.lineage.items import Edge, edges_in, filtered, is_manual, items_in, joined, target_of


class Edit(NamedTuple):
    """A person's addition or removal of one edge."""

    link: Link
    location: EntityEdge | ColumnEdge
    adds: bool
    actor: str
    time: int

    def as_json(self) -> Json:
        action = "ADDED" if self.adds else "REMOVED"
        link = {"upstream": self.link.upstream, "downstream": self.link.downstream}
        return link | {"action": action, "actor": self.actor, "time": self.time}


def edits_in(provenance: Json, urn: str) -> list[Edit]:
    """The last edit of each of the entity's edges."""
    edits = []
    for entry in sorted(provenance.get("edits", ()), key=lambda entry: entry["time"]):
        link, adds = Link(entry["upstream"], entry["downstream"]), entry["action"] == "ADDED"
        with suppress(Refusal):  # anyone can write the aspect, and a stray entry must not block lineage
            edits.append(Edit(link, locate_edge(link), adds, entry["actor"], entry["time"]))
    return latest(edit for edit in edits if edit.location.owner == urn)


def latest(edits: Iterable[Edit]) -> list[Edit]:
    """Keeps only the last edit of each edge, however the edits spell its columns."""
    return list({(node_id(it.link.upstream), node_id(it.link.downstream)): it for it in edits}.values())


def not_reflected(edits: Sequence[Edit], value: Json, aspect: str) -> list[Edit]:
    """The edits of this aspect that the value contradicts."""
    if not (own := [edit for edit in edits if edit.location.aspect == aspect]):
        return []
    held = set(map(_without_query, edges_in(value, aspect)))
    return [edit for edit in own if held.isdisjoint(edit.location.edges) == edit.adds]


def is_added(edits: Iterable[Edit]) -> Callable[[Edge], bool]:
    """A test of whether a person added an edge."""
    added = {edge for edit in edits if edit.adds for edge in edit.location.edges}
    return lambda edge: _without_query(edge) in added


def with_additions(value: Json, aspect: str, edits: Sequence[Edit]) -> Json:
    more: Json = {}
    for edit in not_reflected([edit for edit in edits if edit.adds], value, aspect):
        item = edit.location.item({"time": edit.time, "actor": edit.actor})
        more.setdefault(edit.location.field, []).append(item)
    return joined(value, aspect, more)


def with_removals(value: Json, aspect: str, edits: Iterable[Edit]) -> Json:
    removed = {edge for edit in edits if not edit.adds for edge in edit.location.edges}
    return filtered(value, aspect, lambda edge: _without_query(edge) not in removed) if removed else value


def withhold(
    value: Json, aspect: str, edits: Sequence[Edit], always_shown: Collection[Edge] = ()
) -> tuple[Json, Json]:
    """Splits the value in two: what is shown, and the lists of column edges whose table's edge was removed.

    A column edge that a person added after that removal is shown.
    """
    removed_at = {
        it.location.table: it.time for it in edits if isinstance(it.location, EntityEdge) and not it.adds
    }
    if not removed_at:
        return value, {}
    added_at = {edge: edit.time for edit in edits if edit.adds for edge in edit.location.edges}

    def is_shown(edge: Edge) -> bool:
        added = added_at.get(_without_query(edge), -1)
        return edge in always_shown or all(removed_at.get(table, -2) < added for table in tables_of(edge))

    withheld: Json = {}
    for field, item in items_in(filtered(value, aspect, lambda edge: not is_shown(edge)), aspect):
        withheld.setdefault(field, []).append(item)
    return filtered(value, aspect, is_shown), withheld


def with_marked_edges(value: Json, aspect: str, previous: Json) -> Json:
    """Keeps edges that have DataHub's manual mark, as those of a migrated catalogue do with no provenance."""
    present = {(field, target_of(item)) for field, item in items_in(value, aspect)}
    lost: Json = {}
    for field, item in items_in(previous, aspect):
        if is_manual(item) and (field, target_of(item)) not in present:
            lost.setdefault(field, []).append(item)
    return joined(value, aspect, lost)


def with_overwritten_marks(
    edits: list[Edit], urn: str, aspect: str, previous: Json, value: Json
) -> list[Edit]:
    """Adds an edit for each marked edge that the value states without its mark, which would be lost."""
    marked = [(field, item) for field, item in items_in(previous, aspect) if is_manual(item)]
    unmarked = {(edge.field, edge.other) for edge in edges_in(value, aspect, marked=False)} if marked else ()
    known, found = is_added(edits), []
    for field, item in marked:
        other = target_of(item)
        if other and (field, other) in unmarked and not known(Edge(field, other)):
            link = Link(urn, other) if field == "outputDatasetEdges" else Link(other, urn)
            stamp = item.get("created") or item.get("auditStamp") or {}
            with suppress(Refusal):  # not a kind of edge that people edit
                found.append(
                    Edit(
                        link, locate_edge(link), True, stamp.get("actor", SYSTEM_ACTOR), stamp.get("time", 0)
                    )
                )
    return latest([*edits, *found])


def _without_query(edge: Edge) -> Edge:
    """The edge by its two ends alone, which is all that a person's edit concerns."""
    return edge._replace(query=None) if edge.query else edge
