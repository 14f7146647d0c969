"""The part of Confluent's schema registry protocol that producers and consumers use."""

from fastapi import APIRouter

from streams.api.http.inputs import MAX_OFFSET, BodyAs, Message, Text
from streams.api.http.replies import JsonReply, RegistryError
from streams.api.http.route_privileges import AnyCaller, LimitedWriter
from streams.errors import BadRequest
from streams.model.metamodel.schema import Json
from streams.model.text import quoted
from streams.service.auth.guarded_services import GuardedServices
from streams.service.schema_registry import SubjectVersion

router = APIRouter(prefix="/schema-registry/api")

_NO_SUBJECT, _NO_VERSION, _NO_SCHEMA = 40401, 40402, 40403
_INVALID_SCHEMA = 42201


class SentSchema(Message):
    schema: Text
    schema_type: str = "AVRO"


@router.post("/subjects/{subject}/versions")
def register(services: LimitedWriter, subject: str, body: BodyAs[SentSchema]) -> JsonReply:
    """Registers an Avro schema under a subject, and gives its id."""
    if body.schema_type != "AVRO":
        raise RegistryError(_INVALID_SCHEMA, f"only Avro schemas are kept, not {quoted(body.schema_type)}")
    try:
        return JsonReply({"id": services.register_schema(subject, body.schema)})
    except BadRequest as error:
        raise RegistryError(_INVALID_SCHEMA, str(error)) from None


@router.post("/subjects/{subject}")
def look_up(services: AnyCaller, subject: str, body: BodyAs[SentSchema]) -> JsonReply:
    """Finds a schema among a subject's versions."""
    versions = _versions(services, subject)
    schema_id = services.find_schema(subject, body.schema)
    for version in versions:
        if version.schema_id == schema_id:
            return JsonReply(_described(services, version))
    raise RegistryError(_NO_SCHEMA, f"this schema is not registered under {quoted(subject)}")


@router.get("/subjects")
def list_subjects(services: AnyCaller) -> JsonReply:
    return JsonReply(sorted({version.subject for version in services.schema_versions()}))


@router.get("/subjects/{subject}/versions")
def list_versions(services: AnyCaller, subject: str) -> JsonReply:
    return JsonReply([each.version for each in _versions(services, subject)])


@router.get("/subjects/{subject}/versions/{version}")
def get_version(services: AnyCaller, subject: str, version: str) -> JsonReply:
    versions = _versions(services, subject)
    named = {str(each.version): each for each in versions} | dict.fromkeys(("latest", "-1"), versions[-1])
    if version not in named:
        raise RegistryError(_NO_VERSION, f"{quoted(subject)} has no version {quoted(version)}")
    return JsonReply(_described(services, named[version]))


@router.get("/schemas/ids/{schema_id}")
def get_schema(services: AnyCaller, schema_id: int) -> JsonReply:
    return JsonReply({"schema": _schema(services, schema_id)})


@router.get("/schemas/ids/{schema_id}/versions")
def get_uses(services: AnyCaller, schema_id: int) -> JsonReply:
    """Lists the subjects and versions that have a schema."""
    uses = (each for each in services.schema_versions() if each.schema_id == schema_id)
    return JsonReply([{"subject": each.subject, "version": each.version} for each in uses])


@router.get("/schemas/types")
async def list_types(_: AnyCaller) -> JsonReply:
    return JsonReply(["AVRO"])


@router.get("/associations/resources/{resource:path}")
async def list_associations(_: AnyCaller) -> JsonReply:
    """Lists no associations, so that a client names the subject after the topic."""
    return JsonReply([])


@router.get("/config")
@router.get("/config/{subject}")
async def get_config(_: AnyCaller) -> JsonReply:
    """Asks for no compatibility, because each record is decoded by its own writer's schema."""
    return JsonReply({"compatibilityLevel": "NONE"})


def _versions(services: GuardedServices, subject: str) -> list[SubjectVersion]:
    if versions := services.schema_versions(subject):
        return versions
    raise RegistryError(_NO_SUBJECT, f"there is no subject {quoted(subject)}")


def _schema(services: GuardedServices, schema_id: int) -> str:
    if 0 <= schema_id <= MAX_OFFSET and (schema := services.schema(schema_id)):
        return schema
    raise RegistryError(_NO_SCHEMA, f"there is no schema with the id {schema_id}")


def _described(services: GuardedServices, version: SubjectVersion) -> Json:
    return {
        "subject": version.subject,
        "version": version.version,
        "id": version.schema_id,
        "schema": _schema(services, version.schema_id),
    }
