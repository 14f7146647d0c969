"""The items of an aspect's lineage lists, and the edges that each of them states."""

from collections.abc import Callable, Iterator, Set
from itertools import compress, product
from typing import Any, NamedTuple

from streams.model.metamodel.schema import Json
from streams.model.queries.graph import MANUAL_PROPERTIES
from streams.model.urns.columns import column_id, node_id

COLUMN_LINEAGE = "fineGrainedLineages"
INPUT_FIELDS = "fields"

# The lists in each aspect that hold lineage.
LINEAGE_FIELDS: dict[str, tuple[str, ...]] = {
    "upstreamLineage": ("upstreams", COLUMN_LINEAGE),
    "dataJobInputOutput": (
        "inputDatasets", "inputDatasetEdges", "outputDatasets", "outputDatasetEdges", "inputDatajobs",
        "inputDatajobEdges", "inputDatasetFields", "outputDatasetFields", COLUMN_LINEAGE,
    ),
    "chartInfo": ("inputs", "inputEdges"),
    "dashboardInfo": ("charts", "chartEdges", "datasets", "datasetEdges", "dashboards"),
    "inputFields": (INPUT_FIELDS,),
    "aiAgentDependencies": ("tools",),
    "apiSignature": ("inputDatasetEdges", "outputDatasetEdges"),
    "applicationLineage": ("inputEdges", "outputEdges"),
    "dataProcessInfo": ("inputs", "outputs"),
    "dataProcessInstanceInput": ("inputs", "inputEdges"),
    "dataProcessInstanceOutput": ("outputs", "outputEdges"),
    "metricRelationships": ("derivedFrom",),
    "metricUpstreams": ("datasetUpstreams", "fieldUpstreams"),
    "mlFeatureProperties": ("sources",),
    "mlModelGroupProperties": ("trainingJobs", "downstreamJobs"),
    "mlModelProperties": ("trainingJobs", "downstreamJobs", "mlFeatures", "groups"),
    "mlPrimaryKeyProperties": ("sources",),
    "serviceProperties": ("apis",),
    "upstreamMetrics": ("metrics",),
}  # fmt: skip
# Those of the lists that join columns.
COLUMN_FIELDS = frozenset(
    {COLUMN_LINEAGE, INPUT_FIELDS, "inputDatasetFields", "outputDatasetFields", "fieldUpstreams"}
)


class Edge(NamedTuple):
    """An edge within one aspect."""

    field: str
    other: str | None  # the URN in the item, or a column edge's upstream
    column: str | None = None  # a column edge's downstream
    query: str | None = None


def edges_of(field: str, item: Any, as_spelled: bool = False) -> list[Edge]:
    """The edges of one item. Columns are named by their identity, unless `as_spelled`."""
    urn, path = (str, str) if as_spelled else (node_id, column_id)
    if field == COLUMN_LINEAGE:
        ends = ([each and urn(each) for each in side] for side in _sides(item))
        return [
            Edge(field, upstream, downstream, item.get("query")) for upstream, downstream in product(*ends)
        ]
    if field == INPUT_FIELDS:
        source, column = item.get("schemaFieldUrn"), item.get("schemaField", {}).get("fieldPath")
        return [Edge(field, source and urn(source), column and path(column))]
    target = target_of(item)
    return [Edge(field, target and urn(target), None, item.get("query") if isinstance(item, dict) else None)]


def items_in(value: Json, aspect: str) -> Iterator[tuple[str, Any]]:
    """Each item of the aspect's lineage lists, with the name of its list."""
    return ((field, item) for field in LINEAGE_FIELDS[aspect] for item in value.get(field, ()))


def edges_in(value: Json, aspect: str, marked: bool = True) -> frozenset[Edge]:
    """The value's edges. Those with DataHub's manual mark are left out unless `marked`."""
    return frozenset(
        edge
        for field, item in items_in(value, aspect)
        if marked or not is_manual(item)
        for edge in edges_of(field, item)
    )


def filtered(value: Json, aspect: str, keep: Callable[[Edge], bool]) -> Json:
    """The value with only these edges. The same object if it has no others."""
    for field in LINEAGE_FIELDS[aspect]:
        items = value.get(field, [])
        if (kept := [part for item in items for part in _narrowed(field, item, keep)]) != items:
            value = value | {field: kept}
    return value


def joined(value: Json, aspect: str, more: Json) -> Json:
    """The value with the items of `more` after its own. The same object if there are none."""
    lists = {
        field: [*value.get(field, ()), *more[field]] for field in LINEAGE_FIELDS[aspect] if more.get(field)
    }
    return value | lists if lists else value


def merged(value: Json, aspect: str, previous: Json, retained: Set[Edge], compact: bool = False) -> Json:
    """The value, with the items of the previous one that state the retained edges.

    Items keep their stored order and grouping, or pipelines that take turns would each make a new version.
    With `compact`, one whose edges the others all state is dropped.
    """
    for field in LINEAGE_FIELDS[aspect] if retained else ():
        before, items = (
            [(frozenset(edges_of(field, item)), item) for item in each.get(field, ())]
            for each in (previous, value)
        )
        stated = {edges for edges, _ in items}
        missing = set(retained).difference(*stated)
        for edges, item in before:
            if edges not in stated and edges <= retained and (not compact or edges & missing):
                items.append((edges, item))
                missing -= edges
        for edges, item in before:  # a patch may have put its edge into another pipeline's entry
            if edges & missing:
                items += [(edges, part) for part in _narrowed(field, item, missing.__contains__)]
                missing -= edges
        order = {edges: position for position, (edges, _) in enumerate(before)}
        items.sort(key=lambda each: order.get(each[0], len(before)))
        if (result := [item for _, item in items]) != value.get(field, []):
            value = value | {field: result}
    return value


def target_of(item: Any) -> str | None:
    """The URN in an item of a lineage list, whichever of DataHub's forms it has."""
    if isinstance(item, str):
        return item
    target: str | None = item.get("destinationUrn") or item.get("dataset") or item.get("string")
    return target


def is_manual(item: Any) -> bool:
    return (
        type(item) is dict
        and "properties" in item
        and MANUAL_PROPERTIES.items() <= item["properties"].items()
    )


def _sides(entry: Json) -> tuple[list[str | None], list[str | None]]:
    return entry.get("upstreams") or [None], entry.get("downstreams") or [None]


def _narrowed(field: str, item: Any, keep: Callable[[Edge], bool]) -> list[Any]:
    """What is left of an item with only the kept edges. A column entry that loses a pair may split."""
    kept = list(map(keep, edges_of(field, item)))
    if all(kept) or not any(kept):
        return [item] if kept[0] else []
    sources: dict[str | None, list[str | None]] = {}
    for upstream, downstream in compress(product(*_sides(item)), kept):
        sources.setdefault(downstream, []).append(upstream)
    groups: dict[tuple[str | None, ...], list[str | None]] = {}
    for downstream, upstreams in sources.items():
        groups.setdefault(tuple(upstreams), []).append(downstream)
    return [
        item
        | {name: list(urns) for name, urns in (("upstreams", up), ("downstreams", down)) if item.get(name)}
        for up, down in groups.items()
    ]
