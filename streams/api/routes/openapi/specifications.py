"""The metadata model, from which clients learn which aspects this server takes."""

from fastapi import APIRouter

from streams.api.http.inputs import CountParam, OffsetParam
from streams.api.http.replies import JsonReply
from streams.api.http.route_privileges import AnyCaller
from streams.model.metamodel.registry import AspectSpec, EntitySpec
from streams.model.metamodel.schema import Json

router = APIRouter()


@router.get("/openapi/v1/registry/models/entity/specifications")
def list_specifications(services: AnyCaller, start: OffsetParam = 0, count: CountParam = 100) -> JsonReply:
    """Lists the entity types and their aspects."""
    entities = services.model.entities
    page = [_entity(entities[name]) for name in sorted(entities)[start : start + count]]
    return JsonReply({"start": start, "count": len(page), "total": len(entities), "elements": page})


def _entity(spec: EntitySpec) -> Json:
    return {
        "name": spec.name,
        "keyAspectName": spec.key.name,
        "keyAspectSpec": _aspect(spec.key),
        "aspectSpecs": [_aspect(aspect) for aspect in spec.aspects.values()],
    }


def _aspect(spec: AspectSpec) -> Json:
    annotation = {"name": spec.name, "timeseries": spec.is_timeseries, "schemaVersion": spec.schema_version}
    return {"aspectAnnotation": annotation}
