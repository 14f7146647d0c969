"""Edits of tags, terms, owners and documentation, as functions from an aspect's old value to its new one."""

from streams.model.curation import ChangeOwners, OwnerRole, Relabel
from streams.model.metamodel.schema import Json
from streams.model.ownership import SYSTEM_TYPE_PREFIX, ownership_type_urn

_NAMED_TYPES = ("TECHNICAL_OWNER", "BUSINESS_OWNER", "DATA_STEWARD", "NONE")


def relabelled(edit: Relabel, stamp: Json, old: Json) -> Json:
    kind, before = edit.kind, old.get(edit.kind.array, [])
    held, gone = {each[kind.key] for each in before}, set(edit.remove)
    after = [each for each in before if each[kind.key] not in gone]
    after += [{kind.key: urn} for urn in dict.fromkeys(edit.add) if urn not in held]
    if after == before:
        return old
    return old | {kind.array: after} | ({"auditStamp": stamp} if kind.aspect == "glossaryTerms" else {})


def with_owners(edit: ChangeOwners, old: Json) -> Json:
    before, gone = old.get("owners", []), {(it.owner, it.type_urn) for it in edit.remove}
    after = [] if edit.replace else [each for each in before if gone.isdisjoint(_roles(each))]
    held = {role for each in after for role in _roles(each)}
    for entry in map(_owner_entry, edit.add):
        if (entry["owner"], ownership_type_urn(entry)) not in held:
            held.update(_roles(entry))
            after.append(entry)
    return old if after == before else old | {"owners": after}


def with_domain(domain: str | None, old: Json) -> Json:
    domains = [] if domain is None else [domain]
    return old if domains == old.get("domains", []) else old | {"domains": domains}


def documented(text: str, old: Json) -> Json:
    """Replaces people's documentation. Entries with an attribution came from a tool, and stay."""
    kept = [each for each in old.get("documentations", ()) if "attribution" in each]
    return old | {"documentations": [{"documentation": text}, *kept]}


def _roles(entry: Json) -> list[tuple[str, str | None]]:
    """The owner with its type, and with None, which stands for any."""
    return [(entry["owner"], ownership_type_urn(entry)), (entry["owner"], None)]


def _owner_entry(role: OwnerRole) -> Json:
    """An entry of `owners` with both `type`, which older clients read, and `typeUrn`."""
    entry = {"owner": role.owner, "source": {"type": "MANUAL"}}
    if role.type_urn:
        named = role.type_urn.removeprefix(SYSTEM_TYPE_PREFIX).upper()
        return entry | {"type": named if named in _NAMED_TYPES else "CUSTOM", "typeUrn": role.type_urn}
    kind = role.type or "NONE"
    type_urn = {"typeUrn": SYSTEM_TYPE_PREFIX + kind.lower()} if kind in _NAMED_TYPES else {}
    return entry | {"type": kind} | type_urn
