"""Derived aspects: values that follow from other aspects, until a producer sends its own."""

from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import NO_PROPOSAL, Origin, Proposal, StoredAspect, propose
from streams.model.validation.validator import canonical_json
from streams.rules.entity_state import EntityState
from streams.rules.proposals.system_metadata import check_sendable, run_of

DEFAULT_ASPECTS = ("browsePathsV2", "dataPlatformInstance")
DROPPED_COLUMN, PRODUCTS = "droppedColumn", "dataProducts"
DERIVED_ASPECTS = frozenset({*DEFAULT_ASPECTS, "siblings", DROPPED_COLUMN, PRODUCTS})

# Among the properties of an exported value's system metadata, so that it is loaded as a derived one.
_EXPORT_MARK = "streamsDerived"


def derive(state: EntityState, urn: str, name: str, value: Json, origin: Origin, given: Json) -> bool:
    """Stores a derived value, unless it is there or a producer's is. Raises `Refusal` if it is too large.

    It keeps the id of the run that first caused it, whose rollback then finds it.
    """
    stored, json = state.aspect(urn, name), canonical_json(value)
    if stored and (not stored.is_default or stored.json == json):
        return False
    if stored:
        given, origin = given | run_of(stored.system_metadata), Origin(origin.actor, stored.submission)
    put_checked(state, urn, name, json, origin, given, is_default=True)
    return True


def put_checked(
    state: EntityState, urn: str, name: str, json: bytes, origin: Origin, given: Json, *, is_default: bool
) -> None:
    """Stores a value that no proposal sent. Raises `Refusal` if its change would not fit in a message."""
    check_sendable(json, given, NO_PROPOSAL, state.policy)
    state.put(urn, name, json, given, origin, is_default=is_default)


def derived_proposal(state: EntityState, urn: str, name: str, value: Json, given: Json) -> Proposal:
    """Makes a proposal of a rule's value. It stays a derived one, unless it replaces a producer's."""
    stored = state.aspect(urn, name)
    mark = {} if stored and not stored.is_default else {"properties": {_EXPORT_MARK: "true"}}
    return propose(urn, name, value, system_metadata=run_of(given) | mark)


def exported_metadata(stored: StoredAspect) -> Json:
    """The value's system metadata for an export. The store that loads it counts its own versions."""
    metadata = {name: item for name, item in stored.system_metadata.items() if name != "version"}
    if stored.is_default:
        metadata["properties"] = metadata.get("properties", {}) | {_EXPORT_MARK: "true"}
    return metadata


def without_export_mark(given: Json) -> Json | None:
    """The system metadata less the mark of an exported derived value. None if it has no such mark."""
    if _EXPORT_MARK not in given.get("properties", ()):
        return None
    metadata = {name: item for name, item in given.items() if name != "properties"}
    properties = {name: text for name, text in given["properties"].items() if name != _EXPORT_MARK}
    return metadata | {"properties": properties} if properties else metadata
