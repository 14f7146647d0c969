"""Links entities into a version set, in which the one with the greatest sort id is the latest."""

import re
from functools import partial

from streams.model.curation import LinkVersion, Now, SetFields
from streams.model.metamodel.schema import Json
from streams.model.text import quoted
from streams.model.urns.urn import entity_type_of, parse_urn
from streams.rules.curation.changes import Changes, refusal
from streams.rules.curation.values import with_fields

_VERSION, _SET = "versionProperties", "versionSetProperties"
_SCHEME = "ALPHANUMERIC_GENERATED_BY_DATAHUB"
_FIRST_ID = "AAAAAAAA"
_FOLLOWABLE_ID = re.compile(r"(?!Z{8})[A-Z]{8}")


def link(changes: Changes, urn: str, edit: LinkVersion) -> None:
    if _is_linked(changes, urn, edit.version_set):
        return
    members = _members(changes, edit.version_set)
    sort_id = _id_after(max(members.values())) if members else _FIRST_ID
    fields = {"versionSet": edit.version_set, "sortId": sort_id, "versioningScheme": _SCHEME}
    _set(changes, urn, _VERSION, edit.fields | fields | {"metadataCreatedTimestamp": Now.STAMP})
    _mark_latest(changes, edit.version_set, members | {urn: sort_id})


def unlink(changes: Changes, urn: str, version_set: str) -> None:
    if _is_linked(changes, urn, version_set):
        members = {each: sort_id for each, sort_id in _members(changes, version_set).items() if each != urn}
        changes.change(urn, _VERSION, lambda _: {})
        _mark_latest(changes, version_set, members)


def _is_linked(changes: Changes, urn: str, version_set: str) -> bool:
    """Refuses an entity of another type than the set's, and one that is in another set."""
    key = parse_urn(version_set)
    if key.type != "versionSet" or key.parts[-1] != entity_type_of(urn):
        raise refusal(f"{quoted(version_set)} is not a version set for a {entity_type_of(urn)}")
    current = changes.value(urn, _VERSION).get("versionSet")
    if current not in (None, version_set):
        raise refusal(f"{quoted(urn)} is in another version set, {quoted(current)}")
    return current is not None


def _members(changes: Changes, version_set: str) -> dict[str, str]:
    """Each member's sort id. The set's own aspect is no guide: an ingestion need not write it."""
    entity_type = parse_urn(version_set).parts[-1]
    naming = changes.state.naming(_VERSION, ("versionSet",), [version_set])
    urns = [urn for urn in naming if entity_type_of(urn) == entity_type]
    changes.state.require_locks(urns)
    return {urn: changes.value(urn, _VERSION)["sortId"] for urn in urns}


def _mark_latest(changes: Changes, version_set: str, members: dict[str, str]) -> None:
    if not members:
        changes.change(version_set, _SET, lambda _: {})
        return
    latest = max(members, key=members.__getitem__)
    for urn in members:
        _set(changes, urn, _VERSION, {"isLatest": urn == latest})
    scheme = changes.value(latest, _VERSION).get("versioningScheme", "LEXICOGRAPHIC_STRING")
    _set(changes, version_set, _SET, {"latest": latest, "versioningScheme": scheme})


def _id_after(sort_id: str) -> str:
    if not _FOLLOWABLE_ID.fullmatch(sort_id):
        raise refusal("this version set is ordered by its source's own sort ids, so none can be made for it")
    stem = sort_id.rstrip("Z")
    return (stem[:-1] + chr(ord(stem[-1]) + 1)).ljust(len(sort_id), "A")


def _set(changes: Changes, urn: str, aspect: str, fields: Json) -> None:
    changes.change(urn, aspect, partial(with_fields, SetFields(aspect, fields), changes.stamp))
