"""Carries out the plans of a rollback, and leaves nothing behind that was derived from the run."""

from collections.abc import Container, Mapping

from msgspec.structs import replace

from streams.model.pipeline.records import Origin, StoredAspect
from streams.model.pipeline.runs import Writer
from streams.model.pipeline.write_set import Slot
from streams.model.urns.identity import identify
from streams.rules.derived import health, products
from streams.rules.derived.browse_paths import PATH
from streams.rules.derived.defaults import add_missing_defaults
from streams.rules.derived.dropped_columns import SCHEMA, follow_schema
from streams.rules.derived.values import DEFAULT_ASPECTS
from streams.rules.entity_state import EntityState, for_each
from streams.rules.lifecycle import deletes
from streams.rules.lifecycle.rollback_plans import Plan
from streams.rules.lineage.claims import pipeline_of
from streams.rules.lineage.items import LINEAGE_FIELDS
from streams.rules.lineage.pipelines import return_edges
from streams.rules.lineage.provenance import PROVENANCE, lineage_in
from streams.rules.lineage.siblings import PAIRING_ASPECTS, SIBLINGS, candidates, review_pairs

# The property, in a status's system metadata, which says that a rollback soft-deleted the entity.
_ROLLED_BACK = "rolledBackRun"
_SIBLING_ASPECTS = {SIBLINGS, *PAIRING_ASPECTS}


class Undo:
    """Undoes a run in one batch of entities. The run of an entity's key aspect counts as its creator."""

    def __init__(self, state: EntityState, run: str, origin: Origin) -> None:
        self._state = state
        self._run = run
        self._origin = origin

    def carry_out(
        self, plans: dict[str, Plan], earlier: Mapping[Slot, StoredAspect], next_writers: Mapping[str, Writer]
    ) -> None:
        """Changes the entities. The plan of one that cannot be erased is replaced by an empty one.

        `earlier` has the versions to go back to, and `next_writers` the new creator of an entity that stays.
        """
        state = self._state
        # 1. Note the sibling pairs, the schemas, the health and the assets that are about to change.
        datasets = [urn for urn in plans if urn.startswith("urn:li:dataset:")]
        paired_by_run = {urn for urn in datasets if self._is_by_run(state.aspect(urn, SIBLINGS))}
        siblings = {
            urn: candidates(state, urn)
            for urn in datasets
            if urn in paired_by_run or not _SIBLING_ASPECTS.isdisjoint(plans[urn].reverts)
        }
        schemas = {urn: state.aspect(urn, SCHEMA) for urn, plan in plans.items() if SCHEMA in plan.reverts}
        entries = {urn: health.entries_of(state, urn) for urn in plans}
        state.require_locks(subject for each in entries.values() for subject in each)
        assets = {urn: products.assets_of(state, urn) for urn in plans}
        # 2. Revert the entities that stay, and erase the others.
        for urn, plan in plans.items():
            if not plan.erase:
                self._revert_entity(urn, plan, earlier, next_writers.get(urn))
        for_each([urn for urn, plan in plans.items() if plan.erase], lambda urn: self._erase(urn, plans))
        # 3. Derive again what is kept on other entities: health, products, dropped columns and siblings.
        for_each(entries, lambda urn: health.follow(state, urn, entries[urn]))
        for_each(assets, lambda urn: products.follow(state, urn, assets[urn]))
        for_each(schemas, lambda urn: follow_schema(state, urn, schemas[urn]))
        for_each(
            filter(state.exists, siblings),
            lambda urn: self._update_siblings(urn, siblings[urn], urn in paired_by_run, plans),
        )

    def _revert_entity(
        self, urn: str, plan: Plan, earlier: Mapping[Slot, StoredAspect], next_writer: Writer | None
    ) -> None:
        was_removed = self._state.is_removed(urn)
        for name in plan.reverts:
            keeps_provenance = name in LINEAGE_FIELDS and PROVENANCE not in plan.reverts
            revert = self._revert_shared_lineage if keeps_provenance else self._revert_aspect
            revert(urn, name, earlier.get((urn, name)))
        if plan.soft_delete:
            self._soft_delete(urn)
        if next_writer:
            self._make_creator(urn, next_writer)
        if not self._state.exists(urn):  # it was erased while the rollback ran
            return
        if PATH in plan.reverts:
            self._state.writes.outdated_paths.add(urn)
        if self._is_soft_deleted_by_rollback(urn):
            self._remove_defaults(urn)
        else:
            is_back = was_removed and not self._state.is_removed(urn)
            self._restore_defaults(urn, [it for it in DEFAULT_ASPECTS if is_back or it in plan.reverts])

    def _revert_aspect(self, urn: str, name: str, earlier: StoredAspect | None) -> None:
        current = self._state.aspect(urn, name)
        if earlier is None or current is None:
            self._state.remove(urn, name, self._origin)
        else:
            # As in any change, `lastRunId` names the run whose value was replaced.
            metadata = earlier.system_metadata | {"lastRunId": current.run_id}
            self._state.restore(urn, name, replace(earlier, system_metadata=metadata), self._origin)

    def _revert_shared_lineage(self, urn: str, name: str, earlier: StoredAspect | None) -> None:
        """Reverts a lineage aspect, but keeps the run's edges that another pipeline has asserted since."""
        before, current = lineage_in(self._state, urn, name), self._state.aspect(urn, name)
        self._revert_aspect(urn, name, earlier)
        if current and before.stores_claims:
            own = pipeline_of(current.system_metadata)
            others = {pipeline: edges for pipeline, edges in before.claims.items() if pipeline != own}
            return_edges(self._state, urn, before, others, self._origin)

    def _erase(self, urn: str, plans: dict[str, Plan]) -> None:
        if deletes.erase_entity(self._state, urn, self._origin).refusal:
            plans[urn] = Plan()  # a system user stays

    def _soft_delete(self, urn: str) -> None:
        """Soft-deletes the entity under the run's own id, so that a later rollback may still erase it."""
        key = self._key(urn)
        metadata = {"runId": key.run_id, "properties": {_ROLLED_BACK: self._run}}
        deletes.set_removed(
            self._state, urn, True, replace(self._origin, submission=key.submission), metadata
        )
        if status := self._state.aspect(urn, "status"):
            self._state.amend(urn, "status", replace(status, rolled_back_by=self._origin.actor))

    def _make_creator(self, urn: str, writer: Writer) -> None:
        """Makes the next writer the entity's creator, so that a rollback of its run erases the entity."""
        key = _with_run(self._key(urn), writer.run_id, writer.submission)
        key = replace(key, actor=writer.actor, written_revision=writer.revision)
        metadata = key.system_metadata | dict.fromkeys(("aspectCreated", "aspectModified"), key.audit_stamp())
        self._state.amend(urn, self._key_name(urn), replace(key, system_metadata=metadata))

    def _is_soft_deleted_by_rollback(self, urn: str) -> bool:
        """Whether this rollback, or an earlier one, is why the entity is soft-deleted."""
        status = self._state.aspect(urn, "status")
        if status is None or not self._state.is_removed(urn):
            return False
        return _ROLLED_BACK in status.system_metadata.get("properties", ()) or self._is_by_run(self._key(urn))

    # Derived aspects

    def _remove_defaults(self, urn: str) -> None:
        for name in DEFAULT_ASPECTS:
            if self._is_by_run(self._derived(urn, name)):
                self._state.remove(urn, name, self._origin)

    def _restore_defaults(self, urn: str, reverted: list[str]) -> None:
        """Leaves the default aspects as the entity's creator would have caused them."""
        key = self._key(urn)
        for name in DEFAULT_ASPECTS:
            if (stored := self._derived(urn, name)) and (name in reverted or self._is_by_run(stored)):
                self._give_to_creator(urn, name, stored)
        origin = replace(self._origin, submission=key.submission)
        add_missing_defaults(self._state, urn, origin, key.system_metadata, reverted)

    def _update_siblings(self, urn: str, before: set[str], need_edge: bool, batch: Container[str]) -> None:
        # A later batch reverts the run's other lineage, and updates those pairs then.
        others = [
            each
            for each in before | candidates(self._state, urn)
            if each in batch or not self._is_by_run(self._state.aspect(each, "upstreamLineage"))
        ]
        review_pairs(self._state, urn, others, self._origin, need_edge)
        if (stored := self._derived(urn, SIBLINGS)) and self._is_by_run(stored):
            self._give_to_creator(urn, SIBLINGS, stored)

    def _give_to_creator(self, urn: str, name: str, stored: StoredAspect) -> None:
        """Records a derived value under the run that created the entity."""
        key = self._key(urn)
        if (stored.run_id, stored.submission) != (key.run_id, key.submission):
            self._state.amend(urn, name, _with_run(stored, key.run_id, key.submission))

    def _derived(self, urn: str, name: str) -> StoredAspect | None:
        stored = self._state.aspect(urn, name)
        return stored if stored and stored.is_default else None

    def _key(self, urn: str) -> StoredAspect:
        key = self._state.aspect(urn, self._key_name(urn))
        assert key, "an entity that exists has its key"
        return key

    def _key_name(self, urn: str) -> str:
        return identify(self._state.model, urn)[1].key.name

    def _is_by_run(self, stored: StoredAspect | None) -> bool:
        return stored is not None and self._run in (stored.run_id, stored.submission)


def _with_run(stored: StoredAspect, run_id: str, submission: str | None) -> StoredAspect:
    metadata = {name: item for name, item in stored.system_metadata.items() if name != "pipelineName"}
    return replace(stored, system_metadata=metadata | {"runId": run_id}, submission=submission)
