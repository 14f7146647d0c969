"""An entity in each of the JSON forms that DataHub's APIs give it. Stored JSON is passed on unparsed."""

from collections.abc import Mapping
from functools import cache

from orjson import Fragment

from streams.errors import BadRequest
from streams.model.metamodel.registry import EntitySpec, Model
from streams.model.metamodel.schema import Array, Json, Record, Union, parse_record
from streams.model.pipeline.records import Entity, StoredAspect
from streams.model.urns.identity import key_of


def as_snapshot(model: Model, spec: EntitySpec, urn: str, entity: Entity | None) -> Json:
    """The entity as a Rest.li snapshot, which holds only the aspects that its schema lists."""
    if spec.name.lower() not in _snapshots(model):
        raise BadRequest(f"a {spec.name} has no snapshot form; read it from /entitiesV2")
    name, members = _snapshots(model)[spec.name.lower()]
    values = {spec.key.record.name: key_of(urn, spec)} | {
        spec.aspects[aspect].record.name: Fragment(stored.json)
        for aspect, stored in _aspects(entity).items()
        if aspect in spec.aspects
    }
    aspects = [{record: value} for record, value in values.items() if record in members]
    return {"value": {name: {"urn": urn, "aspects": aspects}}}


def as_v2(spec: EntitySpec, urn: str, entity: Entity | None) -> Json:
    """The entity as `/entitiesV2` gives it. An unknown one has its key aspect: clients fail on a 404."""
    key = {"name": spec.key.name, "type": "VERSIONED", "version": 0, "value": key_of(urn, spec)}
    aspects = {name: _enveloped(name, stored) for name, stored in _aspects(entity).items()}
    return {"entityName": spec.name, "urn": urn, "aspects": {spec.key.name: key} | aspects}


def as_openapi_v2(urn: str, aspects: Mapping[str, StoredAspect], with_metadata: bool) -> Json:
    return {"urn": urn, "aspects": {name: as_v3_aspect(it, with_metadata) for name, it in aspects.items()}}


def as_v3(urn: str, aspects: Mapping[str, StoredAspect], with_metadata: bool) -> Json:
    return {"urn": urn} | {name: as_v3_aspect(stored, with_metadata) for name, stored in aspects.items()}


def as_v3_aspect(stored: StoredAspect, with_metadata: bool) -> Json:
    metadata = (
        {"systemMetadata": stored.system_metadata, "auditStamp": stored.audit_stamp()}
        if with_metadata
        else {}
    )
    return {"value": Fragment(stored.json), **metadata}


def _enveloped(name: str, stored: StoredAspect) -> Json:
    return {
        "name": name,
        "type": "VERSIONED",
        "version": 0,  # DataHub's number for the current one; systemMetadata has the count
        "value": Fragment(stored.json),
        "created": stored.audit_stamp(),
        "systemMetadata": stored.system_metadata,
    }


def _aspects(entity: Entity | None) -> Mapping[str, StoredAspect]:
    return entity.aspects if entity else {}


@cache
def _snapshots(model: Model) -> dict[str, tuple[str, frozenset[str]]]:
    """Maps each entity type, in lower case, to the record names of its snapshot and of its aspects."""
    found = {}
    match parse_record(model.envelopes["MetadataChangeEvent"]).fields["proposedSnapshot"].type:
        case Union(members=snapshots):
            for name, snapshot in snapshots.items():
                held = snapshot.fields["aspects"].type if isinstance(snapshot, Record) else None
                if isinstance(held, Array) and isinstance(held.items, Union):
                    entity_type = name.rpartition(".")[2].removesuffix("Snapshot").lower()
                    found[entity_type] = name, frozenset(held.items.members)
    return found
