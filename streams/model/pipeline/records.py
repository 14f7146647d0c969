"""The pipeline's main records: proposals, their outcomes, stored aspects and changes."""

from enum import StrEnum

import orjson
from msgspec import Struct

from streams.errors import Refusal
from streams.model.metamodel.schema import Json
from streams.model.privileges import Caller, Grants, Privilege
from streams.model.urns.urn import SYSTEM_ACTOR, entity_type_of

JSON_TYPE = "application/json"
PATCH_TYPE = "application/json-patch+json"
NO_RUN = "no-run-id-provided"


class ChangeType(StrEnum):
    """In the order of the Avro enum."""

    UPSERT = "UPSERT"
    CREATE = "CREATE"
    UPDATE = "UPDATE"
    DELETE = "DELETE"
    PATCH = "PATCH"
    RESTATE = "RESTATE"
    CREATE_ENTITY = "CREATE_ENTITY"


class Proposal(Struct, frozen=True, gc=False):
    """A MetadataChangeProposal as it arrived: nothing in it has been checked."""

    entity_type: str
    urn: str | None
    change_type: ChangeType
    aspect: str | None
    payload: bytes | None
    content_type: str = JSON_TYPE
    system_metadata: Json | None = None  # in DataHub's JSON form
    headers: dict[str, str] | None = None
    key_payload: bytes | None = None
    audit_header: Json | None = None


# Stands for the proposal of a change that none asked for.
NO_PROPOSAL = Proposal("", None, ChangeType.UPSERT, None, None)


def propose(
    urn: str,
    aspect: str,
    value: object,
    change_type: ChangeType = ChangeType.UPSERT,
    system_metadata: Json | None = None,
    headers: dict[str, str] | None = None,
) -> Proposal:
    """A proposal from a JSON value: the aspect, a patch, or None for DELETE and RESTATE."""
    entity_type = entity_type_of(urn)
    payload = None if value is None else orjson.dumps(value)
    content_type = PATCH_TYPE if change_type is ChangeType.PATCH else JSON_TYPE
    return Proposal(entity_type, urn, change_type, aspect, payload, content_type, system_metadata, headers)


class Origin(Struct, frozen=True, gc=False):
    """The sender of a proposal, and the way in which it was sent."""

    actor: str = SYSTEM_ACTOR
    # Names one `ingest` or one HTTP request, for receipts and rollback.
    submission: str | None = None
    # Its receipt lists each proposal's outcome, and not only the counts.
    traced: bool = False
    # The sender is waiting, so a missing definition can be refused. On a topic it may only be late.
    synchronous: bool = False
    # The sender's token, which limits side effects on other entities. None is no limit.
    grants: Grants | None = None

    @property
    def is_load(self) -> bool:
        """Whether it is a file's load or a replay. An HTTP request is either traced or synchronous."""
        return self.submission is not None and not (self.traced or self.synchronous)

    def may_change(self, urn: str, privilege: Privilege) -> bool:
        """Whether the sender holds `write`, or this other privilege, over the URN."""
        if self.grants is None:
            return True
        caller = Caller(self.actor, self.grants)
        return caller.may(Privilege.WRITE, urn) or caller.may(privilege, urn)


class Status(StrEnum):
    APPLIED = "applied"
    UNCHANGED = "unchanged"
    FAILED = "failed"


class Outcome(Struct, frozen=True):
    status: Status
    refusal: Refusal | None = None
    # Entities that the proposal needs and that do not exist yet.
    unresolved: tuple[str, ...] = ()


class StoredAspect(Struct, frozen=True, gc=False, array_like=True, omit_defaults=True):
    """One version of an aspect. The journal stores its fields by position, so add one only at the end."""

    json: bytes
    version: int
    revision: int  # also the time of the change, in µs
    actor: str
    system_metadata: Json
    submission: str | None = None
    # Derived by a rule, and not sent by anyone since.
    is_default: bool = False
    # When the value was first written, where a rollback has given it another revision since.
    written_revision: int | None = None
    # The actor of the rollback that put the value in place.
    rolled_back_by: str | None = None

    def value(self) -> Json:
        return orjson.loads(self.json)  # type: ignore[no-any-return]

    @property
    def changed_at(self) -> int:
        return self.revision // 1000

    @property
    def written(self) -> int:
        """The time, in µs, at which `actor` wrote the value."""
        return self.written_revision or self.revision

    def audit_stamp(self) -> Json:
        return {"time": self.written // 1000, "actor": self.actor}

    @property
    def last_seen(self) -> int:
        return int(self.system_metadata["lastObserved"])

    @property
    def run_id(self) -> str:
        return str(self.system_metadata["runId"])


class Change(Struct, frozen=True, gc=False):
    """A MetadataChangeLog event. DELETE of the key aspect is the hard delete of the entity."""

    urn: str
    entity_type: str
    aspect: str
    change_type: ChangeType  # UPSERT, DELETE or RESTATE
    revision: int  # also the time of the change, in µs
    actor: str
    json: bytes | None
    system_metadata: Json | None
    previous_json: bytes | None = None
    previous_system_metadata: Json | None = None
    headers: dict[str, str] | None = None
    key_payload: bytes | None = None
    audit_header: Json | None = None
    # There was an old value, but it did not fit in the message.
    previous_omitted: bool = False

    @property
    def time(self) -> int:
        return self.revision // 1000


class Entity(Struct, frozen=True, gc=False):
    """An entity's current aspects, read in one snapshot. After a hard delete it has none."""

    urn: str
    type: str
    revision: int
    # A timeseries aspect is given by its latest point, where the reader asked for those.
    aspects: dict[str, StoredAspect]

    def values(self) -> dict[str, Json]:
        return {name: stored.value() for name, stored in self.aspects.items()}


def is_removed(status: bytes | None) -> bool:
    """Whether the JSON of a `status` aspect says that the entity is soft-deleted."""
    return status is not None and orjson.loads(status).get("removed") is True
