"""Decides what undoing a run means for one entity, from which of its versions the run wrote."""

from enum import StrEnum

from msgspec import Struct, field
from msgspec.structs import replace

from streams.model.metamodel.registry import EntitySpec
from streams.model.pipeline.runs import Footprint, Mark
from streams.rules.derived.values import DEFAULT_ASPECTS
from streams.rules.lineage.items import LINEAGE_FIELDS
from streams.rules.lineage.provenance import PROVENANCE


class Mode(StrEnum):
    """What becomes of an entity that the run created."""

    EXACT = "exact"  # erased, unless others have written to it
    SOFT = "soft"  # soft-deleted
    HARD = "hard"  # erased, whoever has written to it


class Plan(Struct):
    """What a rollback does to one entity."""

    erase: bool = False
    soft_delete: bool = False
    # The run created the entity, and it stays for the sake of other writers.
    change_creator: bool = False
    # The version to go back to, or None where the run added the aspect.
    reverts: dict[str, int | None] = field(default_factory=dict)
    # Aspects of the run that go with an erased or soft-deleted entity.
    deleted_with_entity: list[str] = field(default_factory=list)
    # How many aspects of other writers go with it.
    others_affected: int = 0
    # The run's aspects whose earlier value has been pruned.
    unrecoverable: int = 0


def plan_rollback(entity: EntitySpec, footprint: Footprint, mode: Mode, is_removed: bool) -> Plan:
    plan = _plan(entity, footprint, mode, is_removed)
    if PROVENANCE in plan.reverts and _describes_later_lineage(footprint):
        del plan.reverts[PROVENANCE]
    return plan


def _describes_later_lineage(footprint: Footprint) -> bool:
    """Whether another run has since changed lineage. Without the provenance, it would own every edge."""
    recorded = footprint.versions[PROVENANCE][-1].written
    current = (marks[-1] for name, marks in footprint.versions.items() if name in LINEAGE_FIELDS)
    return any(not mark.by_run and mark.written > recorded for mark in current)


def _plan(entity: EntitySpec, footprint: Footprint, mode: Mode, is_removed: bool) -> Plan:
    versions = footprint.versions
    own = {name: marks for name, marks in versions.items() if marks[-1].by_run}
    created = own.pop(entity.key.name, None) is not None
    if not created:
        return _reverting(own, created)
    others = footprint.others_elsewhere + sum(
        not all(mark.by_run or mark.is_default for mark in marks) for marks in versions.values()
    )
    can_soft_delete = mode is Mode.SOFT and "status" in entity.aspects
    if mode is Mode.HARD or not (others or can_soft_delete):
        return Plan(erase=True, deleted_with_entity=[entity.key.name, *own], others_affected=others)
    if not can_soft_delete or ("status" in versions and "status" not in own):
        return replace(_reverting(own, created), change_creator=True)
    had_status = own.pop("status", None) is not None
    plan = _reverting(own, created)
    if not is_removed:
        plan.soft_delete, plan.others_affected = True, others
        plan.deleted_with_entity = [entity.key.name, "status"] if had_status else [entity.key.name]
        plan.deleted_with_entity += [
            name for name in DEFAULT_ASPECTS if name in own and own[name][-1].is_default
        ]
    return plan


def _reverting(own: dict[str, list[Mark]], created: bool) -> Plan:
    plan = Plan()
    for name, marks in own.items():
        # A derived value is no write of the run. `rollback.py` derives it again once the others are back.
        earlier = next((mark for mark in reversed(marks) if not mark.by_run or mark.is_default), None)
        if earlier is marks[-1]:
            continue
        if earlier or created or marks[0].version == 1:
            plan.reverts[name] = earlier.version if earlier else None
        else:
            plan.unrecoverable += 1
    return plan
