"""Carries out the plans of a rollback, and leaves nothing behind that was derived from the run."""

from collections.abc import Container, Mapping

from msgspec.structs import replace

from streams.model.pipeline.records import Origin, StoredAspect
from streams.model.pipeline.runs import Writer
from streams.model.pipeline.write_set import Slot
from streams.model.urns.identity import identify
from streams.rules.derived.browse_paths import PATH
from streams.rules.derived.defaults import add_missing_defaults
from streams.rules.derived.dropped_columns import SCHEMA, follow_schema
from streams.rules.derived.values import DEFAULT_ASPECTS
from streams.rules.entity_state import EntityState, for_each
from streams.rules.lifecycle import deletes
from streams.rules.lifecycle.rollback_plans import Plan
from streams.rules.lineage import siblings
from streams.rules.lineage.claims import pipeline_of
from streams.rules.lineage.items import LINEAGE_FIELDS
from streams.rules.lineage.pipelines import return_edges
from streams.rules.lineage.provenance import PROVENANCE, lineage_in

# Among the properties of the system metadata of a status with which a rollback soft-deletes an entity.
_ROLLED_BACK = "rolledBackRun"


class Undo:
    """The changes of one batch of a rollback."""

    def __init__(self, state: EntityState, run: str, origin: Origin) -> None:
        self._state = state
        self._run = run
        self._origin = origin

    def carry_out(
        self, plans: dict[str, Plan], earlier: Mapping[Slot, StoredAspect], heirs: Mapping[str, Writer]
    ) -> None:
        """Changes the entities. The plan of one that cannot be erased is replaced by an empty one.

        `earlier` has the versions to go back to, and `heirs` the writer to whom an entity is handed over.
        """
        state, pairing = self._state, {siblings.SIBLINGS, *siblings.PAIRING_ASPECTS}
        datasets = [urn for urn in plans if urn.startswith("urn:li:dataset:")]
        paired_by_run = {urn for urn in datasets if self._is_by_run(state.aspect(urn, siblings.SIBLINGS))}
        former = {
            urn: siblings.candidates(state, urn)
            for urn in datasets
            if urn in paired_by_run or not pairing.isdisjoint(plans[urn].reverts)
        }

        def erase(urn: str) -> None:
            if deletes.erase_entity(state, urn, self._origin).refusal:
                plans[urn] = Plan()  # a system user stays

        schemas = {urn: state.aspect(urn, SCHEMA) for urn, plan in plans.items() if SCHEMA in plan.reverts}
        for urn, plan in plans.items():
            if not plan.erase:
                self._take_back(urn, plan, earlier, heirs.get(urn))
        for_each([urn for urn, plan in plans.items() if plan.erase], erase)
        for_each(schemas, lambda urn: follow_schema(state, urn, schemas[urn]))
        for_each(
            filter(state.exists, former),
            lambda urn: self._settle_siblings(urn, former[urn], urn in paired_by_run, plans),
        )

    def _settle_siblings(self, urn: str, former: set[str], need_edge: bool, batch: Container[str]) -> None:
        state = self._state
        # A later batch takes back the run's other lineage, and settles those pairs then.
        others = [
            each
            for each in former | siblings.candidates(state, urn)
            if each in batch or not self._is_by_run(state.aspect(each, "upstreamLineage"))
        ]
        siblings.review_pairs(state, urn, others, self._origin, need_edge)
        if (stored := self._derived(urn, siblings.SIBLINGS)) and self._is_by_run(stored):
            self._file_with_key(urn, siblings.SIBLINGS, stored)

    def _take_back(
        self, urn: str, plan: Plan, earlier: Mapping[Slot, StoredAspect], heir: Writer | None
    ) -> None:
        was_removed = self._state.is_removed(urn)
        for name in plan.reverts:
            keeps_owners = name in LINEAGE_FIELDS and PROVENANCE not in plan.reverts
            (self._revert_lineage if keeps_owners else self._revert)(urn, name, earlier.get((urn, name)))
        if plan.hide:
            self._hide(urn)
        if heir:
            self._hand_over(urn, heir)
        if not self._state.exists(urn):  # it was erased while the rollback ran
            return
        if PATH in plan.reverts:
            self._state.writes.outdated_paths.add(urn)
        if self._is_withdrawn(urn):
            self._remove_defaults(urn)
        else:
            is_revived = was_removed and not self._state.is_removed(urn)
            self._settle_defaults(urn, [it for it in DEFAULT_ASPECTS if is_revived or it in plan.reverts])

    def _revert(self, urn: str, name: str, earlier: StoredAspect | None) -> None:
        current = self._state.aspect(urn, name)
        if earlier is None or current is None:
            self._state.remove(urn, name, self._origin)
        else:
            # As in any change, `lastRunId` names the run whose value was replaced.
            metadata = earlier.system_metadata | {"lastRunId": current.run_id}
            self._state.restore(urn, name, replace(earlier, system_metadata=metadata), self._origin)

    def _revert_lineage(self, urn: str, name: str, earlier: StoredAspect | None) -> None:
        """Another pipeline may since have asserted the run's edges too, which changed only the provenance."""
        before, current = lineage_in(self._state, urn, name), self._state.aspect(urn, name)
        self._revert(urn, name, earlier)
        if current and before.has_record:
            own = pipeline_of(current.system_metadata)
            others = {pipeline: edges for pipeline, edges in before.claims.items() if pipeline != own}
            return_edges(self._state, urn, before, others, self._origin)

    def _hide(self, urn: str) -> None:
        """The status is filed under the run, so that a later rollback of it may still erase the entity."""
        key = self._key(urn)[1]
        origin = replace(self._origin, submission=key.submission)
        metadata = {"runId": key.run_id, "properties": {_ROLLED_BACK: self._run}}
        deletes.set_removed(self._state, urn, True, origin, metadata)
        if status := self._state.aspect(urn, "status"):
            self._state.amend(urn, "status", replace(status, rolled_back_by=origin.actor))

    def _hand_over(self, urn: str, heir: Writer) -> None:
        """Makes the next writer the entity's creator, so that the rollback of its run leaves no shell."""
        name, key = self._key(urn)
        key = replace(_filed_under(key, heir.run_id, heir.submission), actor=heir.actor)
        key = replace(key, written_revision=heir.revision)
        stamps = dict.fromkeys(("aspectCreated", "aspectModified"), key.audit_stamp())
        self._state.amend(urn, name, replace(key, system_metadata=key.system_metadata | stamps))

    def _is_withdrawn(self, urn: str) -> bool:
        """Whether the entity is soft-deleted by this rollback, or by an earlier one."""
        status = self._state.aspect(urn, "status")
        if status is None or not self._state.is_removed(urn):
            return False
        return _ROLLED_BACK in status.system_metadata.get("properties", ()) or self._is_by_run(
            self._key(urn)[1]
        )

    def _remove_defaults(self, urn: str) -> None:
        for name in DEFAULT_ASPECTS:
            if self._is_by_run(self._derived(urn, name)):
                self._state.remove(urn, name, self._origin)

    def _settle_defaults(self, urn: str, reverted: list[str]) -> None:
        """Leaves the default aspects as the entity's creator would have caused them."""
        for name in DEFAULT_ASPECTS:
            if (stored := self._derived(urn, name)) and (name in reverted or self._is_by_run(stored)):
                self._file_with_key(urn, name, stored)
        key = self._key(urn)[1]
        origin = replace(self._origin, submission=key.submission)
        add_missing_defaults(self._state, urn, origin, key.system_metadata, reverted)

    def _file_with_key(self, urn: str, name: str, stored: StoredAspect) -> None:
        key = self._key(urn)[1]
        if (stored.run_id, stored.submission) != (key.run_id, key.submission):
            self._state.amend(urn, name, _filed_under(stored, key.run_id, key.submission))

    def _key(self, urn: str) -> tuple[str, StoredAspect]:
        name = identify(self._state.model, urn)[1].key.name
        key = self._state.aspect(urn, name)
        assert key, "an entity that exists has its key"
        return name, key

    def _derived(self, urn: str, name: str) -> StoredAspect | None:
        stored = self._state.aspect(urn, name)
        return stored if stored and stored.is_default else None

    def _is_by_run(self, stored: StoredAspect | None) -> bool:
        return stored is not None and self._run in (stored.run_id, stored.submission)


def _filed_under(stored: StoredAspect, run_id: str, submission: str | None) -> StoredAspect:
    metadata = {name: item for name, item in stored.system_metadata.items() if name != "pipelineName"}
    return replace(stored, system_metadata=metadata | {"runId": run_id}, submission=submission)
