"""Merges what one event says of datasets into their states, and proposes their aspects."""

from collections.abc import Mapping

from streams.model.metamodel.schema import Json
from streams.translate.openlineage import aspects
from streams.translate.openlineage.facts import Facts, deleted_at, fact, facts_at, merge_facts
from streams.translate.openlineage.lifecycle import Change, is_dropped, overrules_others, with_change
from streams.translate.openlineage.lineage import Lineage
from streams.translate.openlineage.names import Options
from streams.translate.openlineage.proposals import Translation
from streams.translate.openlineage.state import StateCache


class Datasets:
    def __init__(self, time: int, states: StateCache, options: Options, result: Translation) -> None:
        self._time, self._states, self._options, self._result = time, states, options, result

    def resolve(self, urn: str) -> str:
        """The table that a folder holds, and any other dataset as it is."""
        return str(fact(self._states.entity(urn).facts, "table", urn))

    def merge(self, urn: str, values: Json) -> bool:
        """Merges an event's values into a dataset's state. Returns whether jobs' lineage must be redone."""
        # It must if a folder now holds another table, or if column lineage is deleted.
        former, columns_deleted = self.resolve(urn), self._columns_deleted_at(urn)
        facts = facts_at(self._time, values)
        own = self._states.entity(urn)
        merge_facts(own.facts, {"table": facts.pop("table")} if "table" in facts else {})
        if (target := self.resolve(urn)) != urn:
            own.note(self._time, facts)
            facts = {name: value for name, value in own.facts.items() if name != "table"}
        self._describe(target, facts, is_new=target != former)
        if former == urn != target:
            self._move_to_table(urn, target)
        return target != former or self._columns_deleted_at(urn) != columns_deleted

    def record(self, source: str, changes: Mapping[str, Change | None]) -> None:
        """Notes what a run or an event did to each dataset. None takes back what was noted."""
        for urn, change in sorted(changes.items()):
            dataset = self._states.entity(urn)
            before, dataset.changes = dataset.changes, with_change(dataset.changes, source, change)
            if dataset.first is None:  # a rename's old name, which no event has described
                dataset.note(self._time, {})
            if not self._options.datasets:
                continue
            removed = is_dropped(dataset.changes)
            if removed != is_dropped(before):
                self._result.set(urn, {"status": {"removed": removed}})
            if change and overrules_others(before, dataset.changes):
                self._result.patch(urn, "status", [{"op": "add", "path": "/removed", "value": removed}])

    def input_output(self, lineage: Lineage) -> Json:
        self._states.need(lineage.datasets())
        deleted = {
            urn: time for urn in lineage.outputs if (time := self._columns_deleted_at(urn)) is not None
        }
        return aspects.input_output(lineage.without_columns(deleted), self.resolve, self._options)

    def _describe(self, urn: str, facts: Facts, *, is_new: bool) -> None:
        dataset = self._states.entity(urn)
        before = dataset.snapshot()
        dataset.note(self._time, facts)
        if (is_new or dataset != before) and self._options.datasets:
            self._result.set(urn, aspects.of_dataset(urn, dataset, self._options))
            self._result.patch_labels(urn, before, dataset)

    def _move_to_table(self, urn: str, table: str) -> None:
        """Moves the jobs and changes that were noted for a folder to its table, now that this is known."""
        folder = self._states.entity(urn)
        self._states.entity(table).jobs |= folder.jobs
        changes, folder.changes = folder.changes, {}
        for source, change in changes.items():
            # A run may have named both, and then the more telling change counts.
            known = self._states.entity(table).changes.get(source, change)
            self.record(source, {table: max(known, change, key=lambda it: (it.kind, it.time))})

    def _columns_deleted_at(self, urn: str) -> int | None:
        return deleted_at(self._states.entity(self.resolve(urn)).facts, "columns")
