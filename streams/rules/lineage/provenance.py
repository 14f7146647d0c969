"""Reads and writes `lineageProvenance`, our aspect that says who asserts each edge of an entity."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from streams.errors import Refusal
from streams.model.metamodel.registry import Model
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import StoredAspect
from streams.model.validation.validator import canonical_json, parse_payload, validate
from streams.rules.entity_state import EntityState
from streams.rules.lineage.claims import (
    Claims,
    pipeline_of,
    read_claims,
    with_last_writer,
    within,
    write_claims,
)
from streams.rules.lineage.edits import Edit, edits_in, withhold
from streams.rules.lineage.items import LINEAGE_FIELDS, Edge, edges_in, joined

PROVENANCE = "lineageProvenance"


@dataclass(frozen=True)
class Lineage:
    """One lineage aspect, together with what the provenance says of it."""

    aspect: str
    shown: Json  # the aspect's value
    withheld: Json  # lists of the column edges that are left out because a person removed their table's edge
    edits: list[Edit]  # people's additions and removals, in all the entity's aspects
    claims: Claims  # the edges that each pipeline asserts
    stores_claims: bool  # False while the claims follow from the aspect's system metadata
    last_seen: dict[str, int]  # when each pipeline last sent the aspect

    @property
    def whole(self) -> Json:
        """The value with the withheld edges put back."""
        return joined(self.shown, self.aspect, self.withheld)

    def with_value(self, whole: Json, claims: Claims, always_shown: Collection[Edge] = ()) -> "Lineage":
        """Takes a new value: withholds column edges as the edits say, and drops claims of absent edges."""
        shown, withheld = withhold(whole, self.aspect, self.edits, always_shown)
        claims = within(claims, edges_in(whole, self.aspect))
        return replace(self, shown=shown, withheld=withheld, claims=claims)

    def recorded_in(self, provenance: Json) -> Json:
        """The provenance with this aspect's part replaced. The same object if that part is as it was."""
        aspect = self.aspect
        withheld = (
            [{"aspect": aspect, "lists": canonical_json(self.withheld).decode()}] if self.withheld else []
        )
        claims = write_claims(self.claims, self.whole, aspect) if self.stores_claims else []
        for name, entries in (("claims", claims), ("withheld", withheld)):
            if entries != _entries(provenance, name, aspect):
                others = [each for each in provenance.get(name, ()) if each["aspect"] != aspect]
                provenance = provenance | {name: [*others, *entries]}
        return provenance

    def last_seen_properties(self, recorded: StoredAspect | None) -> Json:
        """The `properties` of the provenance's system metadata.

        `last_seen` is kept there, since in the value it would make a new version at every run.
        """
        prefix = _last_seen_key(self.aspect, "")
        others = {
            key: text for key, text in last_seen_properties_of(recorded).items() if not key.startswith(prefix)
        }
        pipelines = self.claims if self.stores_claims else ()
        return others | {prefix + name: str(self.last_seen[name]) for name in pipelines}


def lineage_in(state: EntityState, urn: str, aspect: str) -> Lineage:
    return read_lineage(state.model, urn, aspect, state.aspect(urn, aspect), state.aspect(urn, PROVENANCE))


def read_lineage(
    model: Model, urn: str, aspect: str, stored: StoredAspect | None, recorded: StoredAspect | None
) -> Lineage:
    """Reads the lineage from the stored aspect and the `recorded` provenance."""
    provenance = recorded.value() if recorded else {}
    edits = edits_in(provenance, urn)
    if stored is None:
        return Lineage(aspect, {}, {}, edits, {}, False, {})
    shown, entries = stored.value(), _entries(provenance, "claims", aspect)
    withheld = _withheld(model, aspect, shown, provenance)
    whole = joined(shown, aspect, withheld)
    claims = with_last_writer(
        read_claims(entries, whole, aspect), pipeline_of(stored.system_metadata), whole, aspect, edits
    )
    seen = {name: last_seen_properties_of(recorded).get(_last_seen_key(aspect, name), "") for name in claims}
    last_seen = {name: int(text) if _is_time(text) else stored.last_seen for name, text in seen.items()}
    return Lineage(aspect, shown, withheld, edits, claims, bool(entries), last_seen)


def _entries(provenance: Json, name: str, aspect: str) -> list[Json]:
    return [each for each in provenance.get(name, ()) if each["aspect"] == aspect]


def _withheld(model: Model, aspect: str, shown: Json, provenance: Json) -> Json:
    """Reads the withheld lists, and validates them, since anyone can write the provenance."""
    for entry in _entries(provenance, "withheld", aspect):
        try:
            sent = parse_payload(entry["lists"].encode())
            lists = {name: sent[name] for name in LINEAGE_FIELDS[aspect] if name in sent}
            value = validate(model, model.aspects[aspect], shown | lists).value
        except (Refusal, TypeError):
            continue
        return {name: value[name] for name in lists if value.get(name)}
    return {}


def last_seen_properties_of(recorded: StoredAspect | None) -> Json:
    """The last-seen times among the properties of the stored provenance's system metadata."""
    properties = (recorded.system_metadata.get("properties") or {}) if recorded else {}
    return {key: text for key, text in properties.items() if key.startswith("lastSeen ")}


def _last_seen_key(aspect: str, pipeline: str) -> str:
    return f"lastSeen {aspect} {pipeline}"


def _is_time(text: str) -> bool:
    return text.isdecimal() and len(text) < 19
