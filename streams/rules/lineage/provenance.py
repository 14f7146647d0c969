"""One lineage aspect together with what `lineageProvenance` says of it."""

from dataclasses import dataclass

from streams.errors import Refusal
from streams.model.metamodel.registry import Model
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import StoredAspect
from streams.model.validation.validator import canonical_json, parse_payload, validate
from streams.rules.entity_state import EntityState
from streams.rules.lineage.claims import Claims, pipeline_of, read_claims, with_last_writer, write_claims
from streams.rules.lineage.edits import Edit, edits_in
from streams.rules.lineage.items import LINEAGE_FIELDS, joined

PROVENANCE = "lineageProvenance"


@dataclass(frozen=True)
class Lineage:
    aspect: str
    shown: Json  # the aspect's value
    withheld: Json  # lists of the column edges that went with a table's edge
    edits: list[Edit]  # of all the entity's aspects
    claims: Claims
    # False where the claims follow from the aspect's system metadata.
    has_record: bool
    # When each pipeline last sent the aspect.
    last_seen: dict[str, int]

    @property
    def whole(self) -> Json:
        return joined(self.shown, self.aspect, self.withheld)

    def recorded_in(self, provenance: Json) -> Json:
        """The provenance with this aspect's part replaced. The same object if that part is as it was."""
        aspect = self.aspect
        withheld = (
            [{"aspect": aspect, "lists": canonical_json(self.withheld).decode()}] if self.withheld else []
        )
        claims = write_claims(self.claims, self.whole, aspect) if self.has_record else []
        for name, entries in (("claims", claims), ("withheld", withheld)):
            if entries != _entries(provenance, name, aspect):
                others = [each for each in provenance.get(name, ()) if each["aspect"] != aspect]
                provenance = provenance | {name: [*others, *entries]}
        return provenance

    def sightings(self, noted: StoredAspect | None) -> Json:
        """The `properties` of the provenance's system metadata.

        `last_seen` is kept there, since in the value it would make a new version at every run.
        """
        prefix = _sighting(self.aspect, "")
        others = {key: text for key, text in sightings_in(noted).items() if not key.startswith(prefix)}
        pipelines = self.claims if self.has_record else ()
        return others | {prefix + name: str(self.last_seen[name]) for name in pipelines}


def lineage_in(state: EntityState, urn: str, aspect: str) -> Lineage:
    return read_lineage(state.model, urn, aspect, state.aspect(urn, aspect), state.aspect(urn, PROVENANCE))


def read_lineage(
    model: Model, urn: str, aspect: str, stored: StoredAspect | None, noted: StoredAspect | None
) -> Lineage:
    """From the stored aspect and the stored provenance."""
    provenance = noted.value() if noted else {}
    edits = edits_in(provenance, urn)
    if stored is None:
        return Lineage(aspect, {}, {}, edits, {}, False, {})
    shown, entries = stored.value(), _entries(provenance, "claims", aspect)
    withheld = _withheld(model, aspect, shown, provenance)
    whole = joined(shown, aspect, withheld)
    claims = with_last_writer(
        read_claims(entries, whole, aspect), pipeline_of(stored.system_metadata), whole, aspect, edits
    )
    seen = {name: sightings_in(noted).get(_sighting(aspect, name), "") for name in claims}
    last_seen = {name: int(text) if _is_time(text) else stored.last_seen for name, text in seen.items()}
    return Lineage(aspect, shown, withheld, edits, claims, bool(entries), last_seen)


def _entries(provenance: Json, name: str, aspect: str) -> list[Json]:
    return [each for each in provenance.get(name, ()) if each["aspect"] == aspect]


def _withheld(model: Model, aspect: str, shown: Json, provenance: Json) -> Json:
    """Anyone can write the provenance, so these lists are checked before they can return to the aspect."""
    for entry in _entries(provenance, "withheld", aspect):
        try:
            sent = parse_payload(entry["lists"].encode())
            lists = {name: sent[name] for name in LINEAGE_FIELDS[aspect] if name in sent}
            value = validate(model, model.aspects[aspect], shown | lists).value
        except (Refusal, TypeError):
            continue
        return {name: value[name] for name in lists if value.get(name)}
    return {}


def sightings_in(noted: StoredAspect | None) -> Json:
    """The properties that `Lineage.sightings` gave the stored provenance."""
    properties = (noted.system_metadata.get("properties") or {}) if noted else {}
    return {key: text for key, text in properties.items() if key.startswith("lastSeen ")}


def _sighting(aspect: str, pipeline: str) -> str:
    return f"lastSeen {aspect} {pipeline}"


def _is_time(text: str) -> bool:
    return text.isdecimal() and len(text) < 19
