"""Applies one proposal to the entity state. A refusal comes before any change, so it leaves no trace."""

from collections.abc import Sequence

import orjson
from msgspec.structs import replace

from streams.errors import Cause, Refusal
from streams.model.metamodel.schema import Json
from streams.model.patching import apply_patch
from streams.model.pipeline.records import (
    NO_RUN,
    ChangeType,
    Origin,
    Outcome,
    Proposal,
    Status,
    StoredAspect,
    is_removed,
)
from streams.model.urns.urn import ROOT_USER, SYSTEM_ACTOR
from streams.model.validation.counts import check_values, has_more_values
from streams.model.validation.equivalence import equivalent
from streams.model.validation.validator import canonical_json, validate
from streams.projections.health.subjects import SUBJECTS_IN
from streams.projections.health.summaries import RUN_EVENT
from streams.projections.views.curated_items import SHARED_ASPECTS
from streams.rules.aspects.manual_edits import is_marked, keep_edits
from streams.rules.aspects.rule_table import RULES
from streams.rules.derived import health, hooks, products
from streams.rules.derived.defaults import add_missing_defaults, create_entity
from streams.rules.derived.dropped_columns import SCHEMA, follow_schema
from streams.rules.derived.values import DERIVED_ASPECTS, derive, without_export_mark
from streams.rules.entity_state import EntityState
from streams.rules.lineage import siblings
from streams.rules.lineage.claims import is_in_a_run
from streams.rules.proposals.checks import Request, check
from streams.rules.proposals.draft import Draft
from streams.rules.proposals.points import point_slot
from streams.rules.proposals.side_effects import note_refused
from streams.rules.proposals.system_metadata import check_sendable, run_of

APPLIED = Outcome(Status.APPLIED)
UNCHANGED = Outcome(Status.UNCHANGED)

_SETTING = (ChangeType.UPSERT, ChangeType.PATCH)
_CREATING = (ChangeType.CREATE, ChangeType.CREATE_ENTITY)
_PROTECTED = (SYSTEM_ACTOR, ROOT_USER)


def apply(state: EntityState, proposal: Proposal, origin: Origin) -> Outcome:
    """Checks and applies a proposal. A refusal is returned in the outcome; `NeedsLocks` is raised."""
    try:
        request = check(state.model, proposal)
    except Refusal as refusal:
        return Outcome(Status.FAILED, refusal)
    state.require_locks([request.urn])
    return apply_request(state, request, origin)


def apply_or_raise(state: EntityState, proposal: Proposal, origin: Origin) -> None:
    if refusal := apply(state, proposal, origin).refusal:
        raise refusal


def prefetch(state: EntityState, requests: Sequence[Request]) -> None:
    """Reads the stored values that these requests will replace, in one query for the whole batch."""
    state.prefetch(
        [(it.urn, it.aspect.name) for it in requests if not it.aspect.is_timeseries],
        [point_slot(it.urn, it.aspect.name, it.value()) for it in requests if it.aspect.is_timeseries],
    )


def apply_request(state: EntityState, request: Request, origin: Origin) -> Outcome:
    """Applies a checked proposal, then what follows: dropped columns, hooks, health, assets, siblings."""
    urn, name = request.urn, request.aspect.name
    if name == SCHEMA:
        schema = state.aspect(urn, SCHEMA)
        outcome = _change(state, request, origin)
        follow_schema(state, urn, schema)
        return outcome
    if name in hooks.CAUSING_ASPECTS:
        outcome = _change(state, request, origin)
        hooks.note_hook(state, request, origin, outcome)
        return outcome
    if name in health.SUMMARIES or (request.entity.name in SUBJECTS_IN and name in health.FOLLOWED):
        return _change_health(state, request, origin)
    if name in products.FOLLOWED:
        return _change_product(state, request, origin)
    if name not in siblings.PAIRING_ASPECTS or not siblings.can_pair(urn, name):
        return _change(state, request, origin)
    before = siblings.paired_upstreams(state, urn)
    outcome = _change(state, request, origin)
    if outcome.refusal or not siblings.update_after_write(
        state, urn, before, origin, request.system_metadata
    ):
        return outcome
    return replace(outcome, status=Status.APPLIED)


def _change_product(state: EntityState, request: Request, origin: Origin) -> Outcome:
    """Changes a data product, and the `dataProducts` of the assets that join or leave it."""
    before = products.assets_of(state, request.urn)
    try:
        if request.proposal.change_type is ChangeType.DELETE:
            products.require_covered(before, origin)
    except Refusal as refusal:
        return Outcome(Status.FAILED, refusal)
    outcome = _change(state, request, origin)
    products.follow(state, request.urn, before)
    return outcome


def _change_health(state: EntityState, request: Request, origin: Origin) -> Outcome:
    """Changes an assertion, an incident or a contract, and the summaries that list it.

    A summary follows from other aspects. What is sent for one is dropped, and it is derived afresh.
    """
    urn, change_type, changes = request.urn, request.proposal.change_type, len(state.writes.changes)
    try:
        health.check_stored_subjects(state, urn, origin)
        if request.aspect.name not in health.SUMMARIES:
            before = health.entries_of(state, urn)
            outcome = _change(state, request, origin)
            health.follow(state, urn, before)
            return outcome
        if change_type is ChangeType.RESTATE:
            return _change(state, replace(request, json=None), origin)
        if change_type is not ChangeType.DELETE:
            _ensure_entity(state, request, origin)
    except Refusal as refusal:
        return Outcome(Status.FAILED, refusal)
    health.review(state, urn)
    return APPLIED if len(state.writes.changes) > changes else UNCHANGED


def _change(state: EntityState, request: Request, origin: Origin) -> Outcome:
    """Checks the proposal's conditions, and acts on its change type."""
    try:
        if request.aspect.is_timeseries:
            return _add_point(state, request, origin)
        stored = state.aspect(request.urn, request.aspect.name)
        change_type = request.proposal.change_type
        if change_type in _SETTING and not request.conditions:
            return _set(state, request, stored, origin)
        if change_type in _CREATING and _conflicts(state, request, stored):
            return UNCHANGED
        if request.conditions:
            request.conditions.check(stored, creating=change_type in _CREATING)
        if change_type is ChangeType.DELETE:
            return _delete(state, request, stored, origin)
        if change_type is ChangeType.RESTATE:
            return _restate(state, request, stored, origin)
        return _set(state, request, stored, origin)
    except Refusal as refusal:
        return Outcome(Status.FAILED, refusal)


def _conflicts(state: EntityState, request: Request, stored: StoredAspect | None) -> bool:
    """Whether what a CREATE names exists. Raises if so, unless the sender asked for it to be dropped."""
    if request.proposal.change_type is ChangeType.CREATE_ENTITY:
        existing = "the entity" if state.exists(request.urn) else None
    else:
        # The SDKs create an entity and then CREATE aspects that it has just been given by default.
        existing = f"the aspect {request.aspect.name}" if stored and not stored.is_default else None
    if existing and not (request.conditions and request.conditions.only_if_absent):
        raise Refusal(
            Cause.ALREADY_EXISTS, f"changeType: {request.proposal.change_type}, but {existing} already exists"
        )
    return existing is not None


def _set(state: EntityState, request: Request, stored: StoredAspect | None, origin: Origin) -> Outcome:
    """Works out the new value, from the payload or the patch and then the aspect's rule, and stores it."""
    if request.aspect.is_key:
        if stored:  # some producers send nothing else of an entity
            observed_at = request.system_metadata.get("lastObserved") or state.now
            state.see_again(request.urn, request.aspect.name, stored, observed_at)
        return _ensure_entity(state, request, origin)
    json, name = request.json, request.aspect.name
    if (
        name in DERIVED_ASPECTS
        and json
        and (sent := without_export_mark(request.system_metadata)) is not None
    ):
        return _load_derived(state, replace(request, system_metadata=sent), origin)
    rule = RULES.get(name)
    # A write that has marks of its own, such as an edit or an export, states the whole value.
    is_edited = (
        stored is not None
        and name in SHARED_ASPECTS
        and is_marked(stored.system_metadata)
        and not is_marked(request.system_metadata)
    )
    if json and not (rule or is_edited):
        return _store(state, request, json, stored, origin)
    value, patched = request.value() if json else _patched(state, request, stored, origin), json is None
    if stored and is_edited:
        keeps = state.policy.keep_manual_edits and (origin.is_load or is_in_a_run(request.system_metadata))
        value, metadata = keep_edits(name, value, request.system_metadata, stored, keeps)
        request, json = replace(request, system_metadata=metadata), None
    draft = Draft(request.urn, name, value, patched, stored, request.proposal, origin, state)
    if rule and (replacement := rule(draft)) is not None:
        value, json = replacement, None
    outcome = _store(state, request, json or _computed(value, stored), stored, origin)
    if not draft.side_effects and not draft.unresolved:
        return outcome
    status = outcome.status
    for proposal in draft.side_effects:
        side = apply(state, proposal, origin)
        if side.refusal:
            note_refused(state, proposal, origin, side.refusal, f"a write of {name}")
        elif side.status is Status.APPLIED:
            status = Status.APPLIED
    return Outcome(status, unresolved=tuple(draft.unresolved))


def _computed(value: Json, stored: StoredAspect | None) -> bytes:
    """Serialises the result of a patch or a rule. One that is stored over the limit may still shrink."""
    json = canonical_json(value)
    if not (stored and has_more_values(stored.json) and len(json) <= len(stored.json)):
        check_values(json, "aspect: the new value")
    return json


def _patched(state: EntityState, request: Request, stored: StoredAspect | None, origin: Origin) -> Json:
    model, stamp = state.model, {"time": state.now, "actor": origin.actor}
    current = stored.value() if stored else None
    result = apply_patch(model, request.aspect, request.urn, current, request.proposal.payload or b"", stamp)
    return validate(model, request.aspect, result).value


def _store(
    state: EntityState, request: Request, json: bytes, stored: StoredAspect | None, origin: Origin
) -> Outcome:
    """Stores a final value as a new version, unless it equals the stored one. Creates a missing entity."""
    urn, name, given = request.urn, request.aspect.name, request.system_metadata
    if stored and _equals_stored(request, stored, json):
        if stored.is_default:
            stored = _take_over(state, request, stored, origin)
        state.see_again(urn, name, stored, given.get("lastObserved") or state.now)
        return UNCHANGED
    check_sendable(json, given, request.proposal, state.policy)
    is_new = not state.exists(urn)
    was_erased = is_new and state.is_erased(urn)
    was_removed = stored and name == "status" and state.is_removed(urn)
    state.put(urn, name, json, given, origin, request.proposal)
    if is_new:
        _create(state, request, origin, was_erased)
    elif was_removed and not state.is_removed(urn):  # a soft rollback takes the default aspects away
        add_missing_defaults(state, urn, origin, given)
    return APPLIED


def _take_over(state: EntityState, request: Request, derived: StoredAspect, origin: Origin) -> StoredAspect:
    """Records a derived value under the first writer to send it, whose rollback makes it derived again."""
    run_id = request.system_metadata.get("runId", NO_RUN)
    if (run_id, origin.submission, origin.actor) == (derived.run_id, derived.submission, derived.actor):
        return derived
    metadata = derived.system_metadata | {"runId": run_id}
    taken = replace(derived, system_metadata=metadata, submission=origin.submission, actor=origin.actor)
    state.amend(request.urn, request.aspect.name, taken)
    return taken


def _load_derived(state: EntityState, request: Request, origin: Origin) -> Outcome:
    """Stores an exported value that was a derived one, so that it goes on following its sources."""
    urn, name, given = request.urn, request.aspect.name, request.system_metadata
    check_sendable(request.json or b"", given, request.proposal, state.policy)
    outcome = _ensure_entity(state, request, origin)
    if not derive(state, urn, name, request.value(), origin, given):
        return outcome
    state.writes.outdated_paths.add(urn)
    return APPLIED


def _equals_stored(request: Request, stored: StoredAspect, json: bytes) -> bool:
    return stored.json == json or equivalent(request.aspect.record, stored.value(), orjson.loads(json))


def _ensure_entity(state: EntityState, request: Request, origin: Origin) -> Outcome:
    if state.exists(request.urn):
        return UNCHANGED
    check_sendable(b"", request.system_metadata, request.proposal, state.policy)
    _create(state, request, origin, state.is_erased(request.urn))
    return APPLIED


def _create(state: EntityState, request: Request, origin: Origin, was_erased: bool) -> None:
    urn, given = request.urn, request.system_metadata
    create_entity(state, urn, request.entity, origin, given)
    if was_erased and request.entity.name == "dataset":
        siblings.update_pairs(state, urn, state.awaiting(urn), origin, run_of(given))
    if was_erased and request.entity.name == "container":
        state.writes.outdated_paths.add(urn)


def _add_point(state: EntityState, request: Request, origin: Origin) -> Outcome:
    slot, json = point_slot(request.urn, request.aspect.name, request.value()), request.json or b""
    stored = state.point(slot)
    if stored and _equals_stored(request, stored, json):
        return UNCHANGED
    check_sendable(json, request.system_metadata, request.proposal, state.policy)
    _ensure_entity(state, request, origin)
    state.put_point(slot, json, request.system_metadata, origin, request.proposal)
    if request.aspect.name == RUN_EVENT:
        health.add_run(state, request.urn, request.value(), is_repeat=stored is not None)
    return APPLIED


def _restate(state: EntityState, request: Request, stored: StoredAspect | None, origin: Origin) -> Outcome:
    """Logs the stored value as a change again. A different value in the proposal is stored, and not lost."""
    if request.json and (outcome := _set(state, request, stored, origin)).status is Status.APPLIED:
        return outcome
    if stored is None:
        return UNCHANGED
    check_sendable(stored.json, stored.system_metadata, request.proposal, state.policy)
    state.restate(request.urn, request.aspect.name, origin, request.proposal)
    return APPLIED


def _delete(state: EntityState, request: Request, stored: StoredAspect | None, origin: Origin) -> Outcome:
    check_sendable(b"", {}, request.proposal, state.policy)
    if stored is None:
        return UNCHANGED
    if not request.aspect.is_key:
        state.remove(request.urn, request.aspect.name, origin, request.proposal)
        if request.aspect.name == "status" and is_removed(stored.json):
            add_missing_defaults(state, request.urn, origin, request.system_metadata)
        return APPLIED
    if request.urn in _PROTECTED:
        raise Refusal(Cause.BROKEN_RULE, f"entityUrn: {request.urn} is a system user, and cannot be deleted")
    columns = state.columns_of(request.urn)
    state.require_locks(columns)
    siblings.leave_pairs(state, request.urn, origin)
    state.erase(request.urn, origin, request.proposal)
    for column in columns:
        state.erase(column, origin)
    return APPLIED
