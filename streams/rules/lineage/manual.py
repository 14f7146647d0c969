"""Applies a person's additions and removals of lineage."""

from collections import defaultdict
from collections.abc import Sequence

from streams.errors import Cause, NotFound, Refusal
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import Origin, propose
from streams.model.queries.lineage import Link
from streams.model.urns.columns import entity_of
from streams.rules.decide import apply_or_raise
from streams.rules.entity_state import EntityState
from streams.rules.lineage.claims import BY_HAND
from streams.rules.lineage.edge_locations import COLUMN_ASPECTS, EMPTY, EntityEdge, locate_edge, tables_of
from streams.rules.lineage.edits import Edit, edits_in, latest, not_reflected, with_additions, with_removals
from streams.rules.lineage.items import edges_in
from streams.rules.lineage.provenance import PROVENANCE, last_seen_properties_of


def edit_by_hand(state: EntityState, add: Sequence[Link], remove: Sequence[Link], origin: Origin) -> int:
    """Makes the edits, and returns how many edges changed. One that is in both lists ends up removed."""
    by_aspect = defaultdict(list)
    for edit in latest(
        Edit(link, locate_edge(link), adds, origin.actor, state.now)
        for links, adds in ((add, True), (remove, False))
        for link in links
    ):
        # An edge to something never ingested can be removed, but not added.
        ends = (edit.link.upstream, edit.link.downstream) if edit.adds else (edit.location.owner,)
        for urn in map(entity_of, ends):
            if not state.exists(urn):
                raise NotFound(f"{urn} does not exist")
        by_aspect[edit.location.owner, edit.location.aspect].append(edit)
    return sum(_edit_aspect(state, urn, aspect, edits, origin) for (urn, aspect), edits in by_aspect.items())


def withhold_columns(state: EntityState, urn: str, aspect: str, origin: Origin) -> None:
    """Writes the aspect as it is, so that the rule withholds or returns column edges as the edits say."""
    if stored := state.aspect(urn, aspect):
        metadata = BY_HAND | {"lastObserved": stored.last_seen}  # no pipeline has sent it again
        apply_or_raise(state, propose(urn, aspect, stored.value(), system_metadata=metadata), origin)


def write_aspect(state: EntityState, urn: str, aspect: str, value: Json, origin: Origin) -> None:
    """Writes a lineage aspect as a person. Raises `Refusal`."""
    apply_or_raise(state, propose(urn, aspect, value, system_metadata=BY_HAND), origin)


def write_provenance(state: EntityState, urn: str, value: Json, last_seen: Json, origin: Origin) -> None:
    metadata = {"properties": BY_HAND["properties"] | last_seen}
    apply_or_raise(state, propose(urn, PROVENANCE, value, system_metadata=metadata), origin)


def _edit_aspect(state: EntityState, urn: str, aspect: str, edits: Sequence[Edit], origin: Origin) -> int:
    """Records and makes those of the edits that change the aspect, and returns how many do."""
    stored = state.aspect(urn, aspect)
    if stored is None and aspect not in EMPTY and any(edit.adds for edit in edits):
        raise Refusal(Cause.BROKEN_RULE, f"{urn} has no {aspect}, which is where its lineage is kept")
    value = stored.value() if stored else EMPTY.get(aspect, {})
    column_aspect = COLUMN_ASPECTS.get(aspect, aspect)
    needed = {
        *not_reflected(edits, value, aspect),
        *_removals_with_column_edges(state, urn, column_aspect, edits),
    }
    if not (made := [edit for edit in edits if edit in needed]):
        return 0
    provenance = state.value(urn, PROVENANCE)
    entries = [edit.as_json() for edit in latest([*edits_in(provenance, urn), *made])]
    last_seen = last_seen_properties_of(state.aspect(urn, PROVENANCE))
    write_provenance(state, urn, provenance | {"edits": entries}, last_seen, origin)
    if value:
        value = with_additions(with_removals(value, aspect, made), aspect, made)
        write_aspect(state, urn, aspect, value, origin)
    if column_aspect != aspect:
        withhold_columns(state, urn, column_aspect, origin)
    return len(made)


def _removals_with_column_edges(
    state: EntityState, urn: str, aspect: str, edits: Sequence[Edit]
) -> list[Edit]:
    """The removals of tables that have column edges, which may have come without a table's edge."""
    removals = {it.location.table: it for it in edits if isinstance(it.location, EntityEdge) and not it.adds}
    if not removals or (stored := state.aspect(urn, aspect)) is None:
        return []
    tables = {table for edge in edges_in(stored.value(), aspect) for table in tables_of(edge)}
    return [edit for table, edit in removals.items() if table in tables]
