"""What one event says about its datasets, in URNs."""

from collections.abc import Iterator

from msgspec import Struct

from streams.model.schema import Json
from streams.translate.openlineage import facets
from streams.translate.openlineage.events import Dataset, Event, InputField, Named
from streams.translate.openlineage.names import Options, is_file, location_urn, table_urn
from streams.translate.openlineage.state import ColumnEdge, Lineage

OPERATION = "operation:"
PROFILE = "datasetProfile:"


class Report(Struct, frozen=True):
    event: Event
    lineage: Lineage
    # Values for the state of each dataset. A folder's may be only the `table` that it holds.
    datasets: dict[str, Json]
    # Folders named without a table. Another event may yet say that they hold one.
    folders: set[str]
    # Timeseries values for the run's datasets, by aspect and URN.
    measures: Json


def report(event: Event, options: Options) -> Report:
    inputs, outputs = event.inputs or [], event.outputs or []
    described = [*inputs, *outputs, *([event.dataset] if event.dataset else [])]
    names = _Names(described, options)
    datasets: dict[str, Json] = {folder: {"table": table} for folder, table in names.tables.items()}
    for position, dataset in enumerate(described):
        values = facets.of_dataset(dataset, is_input=position < len(inputs))
        datasets.setdefault(names.urn(dataset), {}).update(_stated(values))
    edges = {edge for output in outputs for edge in _edges(output, names)} if options.columns else set()
    lineage = Lineage(
        inputs=frozenset(map(names.urn, inputs)),
        outputs=frozenset(map(names.urn, outputs)),
        columns=frozenset(edge for edge in edges if edge[1]),
        indirect=frozenset(edge for edge in edges if not edge[1]),
    )
    measures = _stated({OPERATION + names.urn(output): facets.operation(output) for output in outputs})
    measures |= _stated({PROFILE + names.urn(dataset): facets.profile(dataset) for dataset in inputs})
    return Report(event, lineage, datasets, names.folders, measures)


class _Names:
    """Column inputs carry no symlinks, so the event's own datasets are resolved first."""

    def __init__(self, datasets: list[Dataset], options: Options) -> None:
        self._options = options
        self._known: dict[tuple[str, str], str] = {}
        self.folders: set[str] = set()
        self.tables = {
            location_urn(dataset, options): table
            for dataset in datasets
            if (table := table_urn(dataset, options))
        }

    def urn(self, dataset: Named) -> str:
        key = (dataset.namespace, dataset.name)
        if key not in self._known:
            location = location_urn(dataset, self._options)
            self._known[key] = self.tables.get(location, location)
            if is_file(dataset) and location not in self.tables:
                self.folders.add(location)
        return self._known[key]


def _edges(output: Dataset, names: _Names) -> Iterator[ColumnEdge]:
    facet = output.facets.column_lineage if output.facets else None
    if facet is None:
        return
    sources = [
        (column, source, field.transformation_type)
        for column, field in (facet.fields or {}).items()
        if column
        for source in field.input_fields or []
    ]
    sources += [("", source, None) for source in facet.dataset or []]
    for column, source, older_label in sources:
        if source.field:
            for label in _labels(source) or [older_label or ""]:
                yield names.urn(output), column, names.urn(source), source.field, label


def _labels(source: InputField) -> list[str]:
    return [":".join(filter(None, (each.type, each.subtype))) for each in source.transformations or []]


def _stated(values: Json) -> Json:
    return {name: value for name, value in values.items() if value not in (None, "")}
