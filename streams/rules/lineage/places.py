"""Where in DataHub's aspects an edge between two URNs is written."""

from dataclasses import dataclass
from typing import Any

from streams.errors import Cause, Refusal
from streams.model.columns import entity_of
from streams.model.graph import MANUAL_PROPERTIES
from streams.model.lineage import Link
from streams.model.schema import Json
from streams.model.urn import entity_type_of

COLUMN_LINEAGE = "fineGrainedLineages"

# By the types of the downstream and the upstream: the aspect, the list that takes a new edge, and an older
# list of bare URNs that can hold one too.
_LISTS: dict[tuple[str, str], tuple[str, str, str | None]] = {
    ("dataset", "dataset"): ("upstreamLineage", "upstreams", None),
    ("dataset", "dataJob"): ("dataJobInputOutput", "outputDatasetEdges", "outputDatasets"),
    ("dataJob", "dataset"): ("dataJobInputOutput", "inputDatasetEdges", "inputDatasets"),
    ("dataJob", "dataJob"): ("dataJobInputOutput", "inputDatajobEdges", "inputDatajobs"),
    ("chart", "dataset"): ("chartInfo", "inputEdges", "inputs"),
    ("chart", "chart"): ("chartInfo", "inputEdges", "inputs"),
    ("dashboard", "chart"): ("dashboardInfo", "chartEdges", "charts"),
    ("dashboard", "dataset"): ("dashboardInfo", "datasetEdges", "datasets"),
}
# As pairs of an upstream and a downstream type.
JOINABLE_TYPES = [(upstream, downstream) for downstream, upstream in _LISTS]
# What an aspect starts from. A chart's or a dashboard's needs a title, so it must be there already.
EMPTY: dict[str, Json] = {
    "upstreamLineage": {"upstreams": []},
    "dataJobInputOutput": {"inputDatasets": [], "outputDatasets": []},
}


@dataclass(frozen=True)
class EntityEdge:
    owner: str
    aspect: str
    other: str
    field: str
    older_field: str | None

    def is_in(self, value: Json) -> bool:
        return any(target_of(item) == self.other for name in self._fields(value) for item in value[name])

    def added_to(self, value: Json, stamp: Json) -> Json:
        item = (
            {"auditStamp": stamp, "created": stamp, "dataset": self.other, "type": "TRANSFORMED"}
            if self.field == "upstreams"
            else {
                "sourceUrn": self.owner,
                "destinationUrn": self.other,
                "created": stamp,
                "lastModified": stamp,
            }
        )
        return value | {self.field: [*value.get(self.field, ()), item | {"properties": MANUAL_PROPERTIES}]}

    def removed_from(self, value: Json) -> Json:
        return value | {
            name: [item for item in value[name] if target_of(item) != self.other]
            for name in self._fields(value)
        }

    def _fields(self, value: Json) -> list[str]:
        return [name for name in (self.field, self.older_field) if name is not None and name in value]


@dataclass(frozen=True)
class ColumnEdge:
    owner: str
    link: Link
    aspect = "upstreamLineage"

    def is_in(self, value: Json) -> bool:
        return any(map(self._states, value.get(COLUMN_LINEAGE, ())))

    def added_to(self, value: Json, stamp: Json) -> Json:
        entry = {
            "upstreamType": "FIELD_SET",
            "upstreams": [self.link.upstream],
            "downstreamType": "FIELD",
            "downstreams": [self.link.downstream],
        }
        return value | {COLUMN_LINEAGE: [*value.get(COLUMN_LINEAGE, ()), entry]}

    def removed_from(self, value: Json) -> Json:
        return value | {
            COLUMN_LINEAGE: [part for entry in value[COLUMN_LINEAGE] for part in self._without(entry)]
        }

    def _states(self, entry: Json) -> bool:
        return self.link.upstream in entry.get("upstreams", ()) and self.link.downstream in entry.get(
            "downstreams", ()
        )

    def _without(self, entry: Json) -> list[Json]:
        """An entry joins all its upstreams to all its downstreams, so losing one pair can split it in two."""
        if not self._states(entry):
            return [entry]
        upstreams = [urn for urn in entry["upstreams"] if urn != self.link.upstream]
        downstreams = [urn for urn in entry["downstreams"] if urn != self.link.downstream]
        parts = [
            entry | {"downstreams": downstreams},
            entry | {"upstreams": upstreams, "downstreams": [self.link.downstream]},
        ]
        return [part for part in parts if part["upstreams"] and part["downstreams"]]


def place_of(link: Link) -> EntityEdge | ColumnEdge:
    """Raises `Refusal` for a pair of types that cannot be joined by hand. The URNs must be valid."""
    downstream, upstream = types = entity_type_of(link.downstream), entity_type_of(link.upstream)
    if (
        types == ("schemaField", "schemaField")
        and entity_type_of(owner := entity_of(link.downstream)) == "dataset"
    ):
        return ColumnEdge(owner, link)
    if types not in _LISTS:
        raise Refusal(
            Cause.BROKEN_RULE,
            f"lineage from a {upstream} to a {downstream} cannot be edited by hand; these can: "
            + ", ".join(f"{up} to {down}" for down, up in _LISTS)
            + ", and a column to a dataset's column",
        )
    aspect, field, older_field = _LISTS[types]
    ends = (
        (link.upstream, link.downstream)
        if types == ("dataset", "dataJob")
        else (link.downstream, link.upstream)
    )
    return EntityEdge(ends[0], aspect, ends[1], field, older_field)


def target_of(item: Any) -> str | None:
    """The URN in an item of a lineage list, whichever of DataHub's forms it has."""
    if isinstance(item, str):
        return item
    return next((item[key] for key in ("destinationUrn", "dataset", "string") if key in item), None)


def is_manual(item: Any) -> bool:
    return isinstance(item, dict) and MANUAL_PROPERTIES.items() <= item.get("properties", {}).items()
