"""Raises an incident, and updates one.

A change has the fields of `incidentInfo`, but its `assignees` are URNs and its `status` has no stamp.
"""

from streams.errors import Cause, Refusal
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import Origin, propose
from streams.model.urns.columns import by_column, resolve_column, same_column, split_column
from streams.model.urns.identity import identify, key_of
from streams.projections.health.subjects import INCIDENT_INFO
from streams.rules.curation.changes import require_named
from streams.rules.decide import apply_or_raise
from streams.rules.entity_state import EntityState
from streams.rules.health.checks import existing_value, stamp_of


def raise_incident(state: EntityState, urn: str, given: Json, origin: Origin) -> None:
    if given["type"] == "CUSTOM" and not given.get("customType", "").strip():
        raise Refusal(Cause.BROKEN_RULE, "customType: an incident of the type CUSTOM needs one")
    stamp = stamp_of(state, origin)
    blank = {
        "created": stamp,
        "source": {"type": "MANUAL"},
        "status": {"state": "ACTIVE", "lastUpdated": stamp},
    }
    _change(state, urn, blank, {"entities": []} | given, origin)


def update_incident(state: EntityState, urn: str, given: Json, origin: Origin) -> None:
    """Changes the fields that are given, and of `status` too only those. A list is replaced whole."""
    _change(state, urn, existing_value(state, urn, INCIDENT_INFO, origin), given, origin)


def _change(state: EntityState, urn: str, old: Json, given: Json, origin: Origin) -> None:
    new, stamp = old | given, stamp_of(state, origin)
    if "entities" in given:
        if not given["entities"]:
            raise Refusal(Cause.BROKEN_RULE, "an incident needs at least one resource")
        kept = old.get("entities", ())
        entities = (it if it in kept else _resource(state, it, origin) for it in given["entities"])
        new["entities"] = list(dict.fromkeys(entities))
    if "assignees" in given:
        since = {it["actor"]: it["assignedAt"] for it in old.get("assignees", ())}
        actors = dict.fromkeys(given["assignees"])
        for actor in (it for it in actors if it not in since):
            require_named(state, origin, actor, "corpuser", "corpGroup")
        new["assignees"] = [{"actor": it, "assignedAt": since.get(it, stamp)} for it in actors]
    status = old["status"] | given.get("status", {})
    new["status"] = status if status == old["status"] else status | {"lastUpdated": stamp}
    apply_or_raise(state, propose(urn, INCIDENT_INFO, new), origin)


def _resource(state: EntityState, urn: str, origin: Origin) -> str:
    """Checks that the resource exists. A column of a schema becomes an entity, so that it can have health."""
    if not state.exists(urn) and (column := split_column(urn)):
        table, path = column
        if resolve_column(path, by_column(state.value(table, "schemaMetadata").get("fields", ()))):
            urn, entity = identify(state.model, same_column(state.columns_of(table))(urn))
            apply_or_raise(state, propose(urn, entity.key.name, key_of(urn, entity)), origin)
    require_named(state, origin, urn)
    return urn
