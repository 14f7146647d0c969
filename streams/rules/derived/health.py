"""Keeps the summaries that health is read from: of an assertion's runs, and of an entity's assertions and
incidents.

Each follows from what is stored, whatever the order of the writes. A summary is written under the lock of
both the entity and the assertion or incident. It belongs to no run, and its own change causes no other.
"""

from collections.abc import Iterable, Mapping
from functools import reduce

from streams.errors import Cause, Refusal
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import Origin
from streams.model.privileges import Privilege
from streams.model.urns.identity import can_have
from streams.model.urns.urn import entity_type_of
from streams.model.validation.validator import canonical_json
from streams.projections.health import summaries
from streams.projections.health.subjects import INCIDENT_INFO, SUBJECTS_IN, subjects_in
from streams.projections.health.summaries import (
    ASSERTION_HEALTH,
    INCIDENTS_SUMMARY,
    RUN_EVENT,
    RUN_SUMMARY,
    Entry,
)
from streams.rules.derived.values import derived_proposal, put_checked
from streams.rules.entity_state import EntityState
from streams.rules.proposals.draft import Draft
from streams.rules.proposals.side_effects import note_refused

SUMMARIES = frozenset({ASSERTION_HEALTH, INCIDENTS_SUMMARY, RUN_SUMMARY})
# The aspects that decide what an assertion, an incident or a contract says of its subjects.
FOLLOWED = frozenset(
    {RUN_EVENT, "dataContractStatus", "status", *SUBJECTS_IN.values(), *(f"{it}Key" for it in SUBJECTS_IN)}
)
# For each of two types, its subjects' aspect that lists it.
_SUMMARY_OF = {"assertion": ASSERTION_HEALTH, "incident": INCIDENTS_SUMMARY}

# An assertion's runs


def add_run(state: EntityState, urn: str, run: Json, is_repeat: bool) -> None:
    """Counts a run that has just been stored. `is_repeat` says that it replaced another."""
    summary = state.value(urn, RUN_SUMMARY)
    if is_repeat or run["timestampMillis"] == summaries.last_run_time(summary):
        _review_runs(state, urn)
    else:
        _store(state, urn, RUN_SUMMARY, summaries.with_run(summary, run))


def _review_runs(state: EntityState, urn: str) -> None:
    """Derives an assertion's summary afresh, which takes a scan of its runs."""
    runs = state.newest_points(urn, RUN_EVENT, ("result", "type"))
    empty: Json = {}
    _store(state, urn, RUN_SUMMARY, reduce(summaries.with_run, (it.value() for it in runs), empty))


# An entity's assertions and incidents


def entries_of(state: EntityState, urn: str) -> dict[str, Entry]:
    """What an assertion or an incident adds to the summary of each subject. Another entity adds nothing."""
    if (summary := _SUMMARY_OF.get(kind := entity_type_of(urn))) is None:
        return {}
    name = SUBJECTS_IN[kind]
    if not (info := state.value(urn, name)) or state.is_removed(urn):
        return {}
    entry = (
        summaries.incident_entry(urn, info)
        if name == INCIDENT_INFO
        else summaries.assertion_entry(urn, state.value(urn, RUN_SUMMARY))
    )
    return {it: entry for it in subjects_in(name, info) if entry and can_have(state.model, it, summary)}


def follow(state: EntityState, urn: str, before: dict[str, Entry]) -> None:
    """Updates the subjects' summaries, given the `entries_of` an entity before it changed."""
    now = entries_of(state, urn)
    _set_entries(state, urn, {it: now.get(it) for it in before | now if before.get(it) != now.get(it)})


def follow_deleted_runs(state: EntityState, urn: str, origin: Origin) -> None:
    """Updates the summaries after a delete of runs. Raises `Refusal` beyond a token's limit."""
    check_stored_subjects(state, urn, origin)
    review(state, urn)


def summarise(state: EntityState, subject: str) -> None:
    """Derives an entity's summaries afresh, from all the assertions and incidents that are about it."""
    wanted = {kind: name for kind, name in _SUMMARY_OF.items() if can_have(state.model, subject, name)}
    about = state.entities_about(subject) if wanted else []
    state.prefetch_unlocked(about, (*SUBJECTS_IN.values(), RUN_SUMMARY, "status"))
    for kind, name in wanted.items():
        entries = (entries_of(state, it).get(subject) for it in about if entity_type_of(it) == kind)
        _store(state, subject, name, summaries.summary_of(filter(None, entries)))


def review(state: EntityState, urn: str) -> None:
    """Derives afresh an entity's own summaries, and its entries in those of others."""
    if state.exists(urn):
        before = entries_of(state, urn)
        if entity_type_of(urn) == "assertion":
            _review_runs(state, urn)
        _set_entries(state, urn, dict.fromkeys(before) | entries_of(state, urn))
        summarise(state, urn)


def _set_entries(state: EntityState, urn: str, entries: Mapping[str, Entry | None]) -> None:
    """Puts in each subject's summary the entry of this assertion or incident. None takes it out."""
    # A subject that does not exist is locked too, so that whoever creates it sees this change.
    state.require_locks(entries)
    for subject, entry in entries.items():
        state.writes.subjects.setdefault(subject, set()).add(urn)
        if not state.exists(subject):
            continue
        name = _SUMMARY_OF[entity_type_of(urn)]
        stored = state.aspect(subject, name)
        is_sent = stored and not stored.is_default  # by a producer, and the upgrade has yet to reach it
        if is_sent or (summary := summaries.with_entry(state.value(subject, name), urn, entry)) is None:
            summarise(state, subject)
        else:
            _store(state, subject, name, summary)


def _store(state: EntityState, urn: str, name: str, value: Json) -> None:
    stored, json = state.aspect(urn, name), canonical_json(value)
    if not value:
        state.remove(urn, name, Origin())
    elif not (stored and stored.is_default and stored.json == json):
        try:
            put_checked(state, urn, name, json, Origin(), {}, is_default=True)
        except Refusal as refusal:  # it has grown too long
            proposal = derived_proposal(state, urn, name, {}, {})
            note_refused(state, proposal, Origin(), refusal, "an assertion or an incident")


# A token's limit. The whole change is refused: without its side effect, an entity's health would be wrong.


def check_subjects(draft: Draft) -> None:
    """The rule for the aspects that name subjects. It checks those that the write adds."""
    if draft.origin.grants is not None:
        before = subjects_in(draft.aspect, draft.previous() or {})
        added = set(subjects_in(draft.aspect, draft.value)).difference(before)
        _require_covered(added, draft.origin, Privilege.WRITE)


def check_stored_subjects(state: EntityState, urn: str, origin: Origin) -> None:
    if origin.grants is not None and (name := SUBJECTS_IN.get(entity_type_of(urn))):
        _require_covered(subjects_in(name, state.value(urn, name)), origin, Privilege.DELETE)


def _require_covered(subjects: Iterable[str], origin: Origin, privilege: Privilege) -> None:
    if not all(origin.may_change(it, privilege) for it in subjects):
        raise Refusal(Cause.BROKEN_RULE, "entityUrn: it is about an entity that this token does not cover")
