"""Collects the new values of one transaction's edits, so that each aspect gets one new version."""

from collections.abc import Callable, Collection
from functools import cache
from typing import Any

from streams.errors import Cause, Forbidden, Refusal
from streams.model.metamodel.schema import Array, Json, Primitive, Record
from streams.model.pipeline.records import ChangeType, Origin, propose
from streams.model.pipeline.write_set import Slot
from streams.model.privileges import Privilege
from streams.model.text import quoted
from streams.model.urns.columns import same_column
from streams.model.urns.identity import UrnRule, check_mention, identify
from streams.model.urns.urn import parse_urn
from streams.projections.views.curated_items import SHARED_ASPECTS, changed_keys, items_of
from streams.rules.aspects.manual_edits import marks_in, marks_of, with_marks
from streams.rules.decide import apply_or_raise
from streams.rules.entity_state import EntityState


class Changes:
    """The aspects as the edits so far have left them. An empty value is an absent aspect."""

    def __init__(
        self, state: EntityState, origin: Origin, privilege: Privilege, mentioned: Collection[str] = ()
    ) -> None:
        self.state = state
        self.origin = origin
        self.stamp: Json = {"time": state.now, "actor": origin.actor}
        # For each table, `same_column` of its columns that are entities. A batch reads those once.
        self.same_column = cache(lambda table: same_column(state.columns_of(table)))
        self._privilege = privilege
        self._mentioned = mentioned
        self._values: dict[Slot, Json] = {}
        self._unmarked: dict[Slot, set[str]] = {}

    def value(self, urn: str, aspect: str) -> Json:
        slot = (urn, aspect)
        return self._values[slot] if slot in self._values else self.state.value(urn, aspect)

    def change(self, urn: str, aspect: str, new_value: Callable[[Json], Json]) -> None:
        """`new_value` is given the old one, and must not change it."""
        identify(self.state.model, urn)[1].aspect(aspect)
        self._values[urn, aspect] = new_value(self.value(urn, aspect))

    def unmark(self, urn: str, aspect: str, marks: set[str]) -> None:
        """Leaves these items to the next ingestion, although the edits change them."""
        self._unmarked[urn, aspect] = marks

    def require(self, urn: str) -> None:
        _require(self.state, urn)

    def require_named(self, urn: str, *types: str) -> None:
        if urn in self._mentioned:
            check_mention(self.state.model, urn, UrnRule(types))
        else:
            require_named(self.state, self.origin, urn, *types)

    def may_see(self, urn: str) -> bool:
        """Whether a refusal may depend on the entity. It must not tell what lies beyond a token's limit."""
        return self.origin.may_change(urn, Privilege.READ)

    def save(self) -> None:
        """Applies the values that differ from the stored ones. Raises `Refusal` or `Forbidden`."""
        state = self.state
        changed = {slot: new for slot, new in self._values.items() if new != state.value(*slot)}
        if not all(self.origin.may_change(urn, self._privilege) for urn, _ in changed):
            raise Forbidden(
                f"this also changes an entity that the token's {self._privilege} privilege does not cover"
            )
        state.require_locks(urn for urn, _ in changed)
        for (urn, aspect), new in changed.items():
            if new or not any(field.required for field in state.model.aspects[aspect].record.fields.values()):
                value, metadata = self._completed(urn, aspect, new), self._marked(urn, aspect, new)
                proposal = propose(urn, aspect, value, ChangeType.UPSERT, metadata)
            else:
                proposal = propose(urn, aspect, None, ChangeType.DELETE)
            apply_or_raise(state, proposal, self.origin)

    def _marked(self, urn: str, aspect: str, value: Json) -> Json | None:
        """The system metadata that keeps the changed items through an ingestion."""
        if aspect not in SHARED_ASPECTS:
            return None
        stored = self.state.aspect(urn, aspect)
        before = items_of(aspect, self.state.value(urn, aspect))
        marks = marks_of(changed_keys(before, items_of(aspect, value)))
        marks |= marks_in(stored.system_metadata) if stored else set()
        return with_marks({}, marks - self._unmarked.get((urn, aspect), set()))

    def _completed(self, urn: str, aspect: str, value: Json) -> Json:
        """Adds the aspect's times of change and, to a first value, what its schema requires."""
        record = self.state.model.aspects[aspect].record
        now = {
            name: self.state.now if isinstance(record.fields[name].type, Primitive) else self.stamp
            for name in ("created", "lastModified")
            if name in record.fields
        }
        first = {} if self.state.aspect(urn, aspect) else _least_value(record, urn) | now
        return first | value | {name: now[name] for name in now.keys() - {"created"}}


def require_named(state: EntityState, origin: Origin, urn: str, *types: str) -> None:
    """Checks an entity that an edit names and does not change. One beyond a token's limit may be missing."""
    check_mention(state.model, urn, UrnRule(types))
    if origin.may_change(urn, Privilege.READ):
        _require(state, urn)


def _require(state: EntityState, urn: str) -> None:
    if not state.exists(urn):
        raise refusal(f"{quoted(urn)} does not exist")


def refusal(reason: str) -> Refusal:
    return Refusal(Cause.BROKEN_RULE, reason)


def _least_value(record: Record, urn: str) -> Json:
    fillers: dict[str, Any] = {"name": parse_urn(urn).parts[-1], "definition": "", "termSource": "INTERNAL"}
    return {
        name: [] if isinstance(field.type, Array) else fillers[name]
        for name, field in record.fields.items()
        if field.required and (isinstance(field.type, Array) or name in fillers)
    }
