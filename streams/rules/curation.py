"""Turns a person's edit into a write of the aspect that holds it."""

from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial

from streams.errors import Cause, Refusal
from streams.model.curation import (
    ChangeOwners,
    Describe,
    Edit,
    OwnerRole,
    Relabel,
    SetDomain,
    Target,
    description_location,
)
from streams.model.metamodel.schema import Json
from streams.model.ownership import SYSTEM_TYPE_PREFIX, ownership_type_urn
from streams.model.pipeline.records import Origin, propose
from streams.model.privileges import Privilege
from streams.model.text import quoted
from streams.model.urns.columns import (
    by_column,
    column_id,
    column_id_in,
    merged,
    resolve_column,
    same_column,
    split_column,
)
from streams.model.urns.identity import UrnRule, check_mention, identify
from streams.model.urns.urn import column_urn, parse_urn
from streams.rules.decide import apply_or_raise
from streams.rules.entity_state import EntityState

_NAMED_TYPES = ("TECHNICAL_OWNER", "BUSINESS_OWNER", "DATA_STEWARD", "NONE")
_COLUMNS = "editableSchemaFieldInfo"


def curate(state: EntityState, targets: Sequence[Target], edit: Edit, origin: Origin) -> None:
    """Applies the edit to each target. Raises `Refusal`. An edit that changes nothing writes nothing."""
    # What is removed need not exist: it may have been deleted since.
    for urn, types in _added(edit):
        check_mention(state.model, urn, UrnRule(types))
        if origin.may_change(urn, Privilege.READ):  # or a refusal would tell what exists beyond its limit
            _require(state, urn)
    state.prefetch((each.urn, name) for each in targets for name in _aspects_read(state, each, edit))
    for target in targets:
        _edit(state, target, edit, origin)


def _aspects_read(state: EntityState, target: Target, edit: Edit) -> tuple[str, ...]:
    if target.column is not None:
        return "schemaMetadata", "editableSchemaMetadata"
    return (_change_of(state, target.urn, edit, {})[0],)


def _edit(state: EntityState, target: Target, edit: Edit, origin: Origin) -> None:
    stamp = {"time": state.now, "actor": origin.actor}
    urn, path = _locate(state, target, edit)
    change: Callable[[Json], Json]
    if path is not None and isinstance(edit, Relabel | Describe):
        aspect = "editableSchemaMetadata"
        change = partial(_in_column, _columns(state, urn), path, edit, stamp)
    else:
        urn = urn if path is None else _column_entity(state, urn, path)
        aspect, change = _change_of(state, urn, edit, stamp)
    spec = identify(state.model, urn)[1].aspect(aspect)
    old = state.value(urn, aspect)
    if (new := change(old)) == old:
        return
    if "lastModified" in spec.record.fields:
        new = new | {"lastModified": stamp}
    if "created" in spec.record.fields and not old:
        new = new | {"created": stamp}
    apply_or_raise(state, propose(urn, aspect, new), origin)


def _added(edit: Edit) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The URNs that the edit adds, each with the entity types that it may have."""
    match edit:
        case Relabel():
            yield from ((urn, (edit.kind.entity_type,)) for urn in edit.add)
        case ChangeOwners():
            yield from ((role.owner, ("corpuser", "corpGroup")) for role in edit.add)
            yield from ((role.type_urn, ("ownershipType",)) for role in edit.add if role.type_urn)
        case SetDomain(domain=str(domain)):
            yield domain, ("domain",)


def _locate(state: EntityState, target: Target, edit: Edit) -> tuple[str, str | None]:
    """Finds the entity to edit and, for a column, its path as the schema spells it."""
    if target.column is None:
        column = None if state.exists(target.urn) else split_column(target.urn)
        if column is None:
            _require(state, target.urn)
            return target.urn, None
        _field_path(_columns(state, column[0]), *column)  # a column becomes an entity with its first edit
        return _column_entity(state, *column), None
    _require(state, target.urn)
    columns = _columns(state, target.urn)
    if isinstance(edit, Relabel) and not edit.add and resolve_column(target.column, columns) is None:
        # A label can still be taken off a column that has been dropped.
        edited = by_column(state.value(target.urn, "editableSchemaMetadata").get(_COLUMNS, ()))
        if kept := resolve_column(target.column, edited):
            return target.urn, edited[kept][0]["fieldPath"]
    return target.urn, _field_path(columns, target.urn, target.column)


def _columns(state: EntityState, urn: str) -> dict[str, list[Json]]:
    return by_column(state.value(urn, "schemaMetadata").get("fields", ()))


def _field_path(columns: dict[str, list[Json]], urn: str, name: str) -> str:
    if (column := resolve_column(name, columns)) is None:
        raise Refusal(Cause.BROKEN_RULE, f"{quoted(urn)} has no column {quoted(name)}")
    paths: list[str] = [field["fieldPath"] for field in columns[column]]
    return name if name in paths else paths[0]


def _column_entity(state: EntityState, urn: str, path: str) -> str:
    """The column's URN, in the spelling that is an entity already if there is one."""
    wanted = column_urn(urn, path)
    return wanted if state.exists(wanted) else same_column(state.columns_of(urn))(wanted)


def _change_of(state: EntityState, urn: str, edit: Edit, stamp: Json) -> tuple[str, Callable[[Json], Json]]:
    """The aspect that holds the edit, and a function from its old value to its new one."""
    match edit:
        case Relabel():
            return edit.kind.aspect, partial(_relabelled, edit, stamp)
        case ChangeOwners():
            return "ownership", partial(_with_owners, edit)
        case SetDomain():
            return "domains", partial(_with_domain, edit.domain)
    entity = identify(state.model, urn)[1]
    if (location := description_location(entity)) is None:
        return "documentation", partial(_documented, edit.text)
    aspect, field = location
    fields = entity.aspects[aspect].record.fields
    fillers = {"name": parse_urn(urn).parts[-1], "termSource": "INTERNAL"}
    required = {name: filler for name, filler in fillers.items() if name in fields and fields[name].required}
    return aspect, lambda old: required | old | {field: edit.text}


def _in_column(schema: Container[str], path: str, edit: Relabel | Describe, stamp: Json, old: Json) -> Json:
    """Edits one column's entry. Its entries under other spellings are merged into it."""
    entries, wanted = old.get(_COLUMNS, []), column_id(path)
    matches = [at for at, each in enumerate(entries) if column_id_in(each["fieldPath"], schema) == wanted]
    column = merged([entries[at] for at in matches] or [{}])
    if isinstance(edit, Describe):
        changed = column | {"description": edit.text}
    elif labels := _relabelled(edit, stamp, column.get(edit.kind.aspect, {})):
        changed = column | {edit.kind.aspect: labels}
    else:
        return old
    if changed == column:
        return old
    others = [each for at, each in enumerate(entries) if at not in matches]
    others.insert(min(matches, default=len(others)), changed | {"fieldPath": path})
    return old | {_COLUMNS: others}


def _relabelled(edit: Relabel, stamp: Json, old: Json) -> Json:
    kind, before = edit.kind, old.get(edit.kind.array, [])
    held = {each[kind.key] for each in before}
    after = [each for each in before if each[kind.key] not in edit.remove]
    after += [{kind.key: urn} for urn in dict.fromkeys(edit.add) if urn not in held]
    if after == before:
        return old
    return old | {kind.array: after} | ({"auditStamp": stamp} if kind.aspect == "glossaryTerms" else {})


def _with_owners(edit: ChangeOwners, old: Json) -> Json:
    before = old.get("owners", [])
    after = [each for each in before if not any(_has_role(each, role) for role in edit.remove)]
    for entry in map(_owner_entry, edit.add):
        role = OwnerRole(entry["owner"], None, ownership_type_urn(entry))
        if not any(_has_role(each, role) for each in after):
            after.append(entry)
    return old if after == before else old | {"owners": after}


def _has_role(entry: Json, role: OwnerRole) -> bool:
    return entry["owner"] == role.owner and role.type_urn in (None, ownership_type_urn(entry))


def _owner_entry(role: OwnerRole) -> Json:
    """An entry of `owners` with both `type`, which older clients read, and `typeUrn`."""
    entry = {"owner": role.owner, "source": {"type": "MANUAL"}}
    if role.type_urn:
        named = role.type_urn.removeprefix(SYSTEM_TYPE_PREFIX).upper()
        return entry | {"type": named if named in _NAMED_TYPES else "CUSTOM", "typeUrn": role.type_urn}
    kind = role.type or "NONE"
    type_urn = {"typeUrn": SYSTEM_TYPE_PREFIX + kind.lower()} if kind in _NAMED_TYPES else {}
    return entry | {"type": kind} | type_urn


def _with_domain(domain: str | None, old: Json) -> Json:
    domains = [] if domain is None else [domain]
    return old if domains == old.get("domains", []) else old | {"domains": domains}


def _documented(text: str, old: Json) -> Json:
    """Replaces people's documentation. Entries with an attribution came from a tool, and stay."""
    kept = [each for each in old.get("documentations", ()) if "attribution" in each]
    return old | {"documentations": [{"documentation": text}, *kept]}


def _require(state: EntityState, urn: str) -> None:
    if not state.exists(urn):
        raise Refusal(Cause.BROKEN_RULE, f"{quoted(urn)} does not exist")
