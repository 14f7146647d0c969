"""Turns one event into a report: what it says about its datasets, by URN."""

from collections.abc import Iterator

from msgspec import Struct

from streams.model.metamodel.schema import Json
from streams.translate.openlineage import facets
from streams.translate.openlineage.events import Dataset, Event, InputField, Named, is_deleted
from streams.translate.openlineage.facets import LIFECYCLE, OPERATION, PROFILE
from streams.translate.openlineage.facts import DELETED, stated
from streams.translate.openlineage.lifecycle import Kind
from streams.translate.openlineage.lineage import ColumnEdge, Lineage
from streams.translate.openlineage.names import Options, is_file, is_partition, location_urn, table_urn

_KINDS = {"CREATE": Kind.CREATE, "OVERWRITE": Kind.CREATE, "DROP": Kind.DROP, "RENAME": Kind.RENAME}


class Report(Struct, frozen=True):
    event: Event
    lineage: Lineage
    # Values for the state of each dataset. A folder's may be only the `table` that it holds.
    datasets: dict[str, Json]
    # Folders named without a table. Another event may yet say that they hold one.
    folders: set[str]
    # Timeseries values for the run's datasets, by aspect and URN.
    measures: Json
    # By the dataset whose facet states it: its position in the event, the kind of change, and any old name.
    lifecycle: Json

    @property
    def old_names(self) -> set[str]:
        return {value[2] for value in self.lifecycle.values() if value is not DELETED and value[2]}


def report(event: Event, options: Options) -> Report:
    inputs, outputs = event.inputs or [], event.outputs or []
    described = [*inputs, *outputs, *([event.dataset] if event.dataset else [])]
    names = _Names(described, options)
    datasets: dict[str, Json] = {folder: {"table": table} for folder, table in names.tables.items()}
    lifecycle: Json = {}
    for position, dataset in enumerate(described):
        urn, is_input = names.urn(dataset), position < len(inputs)
        datasets.setdefault(urn, {}).update(stated(facets.of_dataset(dataset, is_input=is_input)))
        if urn in names.folders and dataset.facets and is_deleted(dataset.facets.symlinks):
            datasets[urn]["table"] = DELETED
        # Airflow gives the objects that it deletes as inputs. Any other change of an input is only read.
        if (change := facets.lifecycle(dataset)) is DELETED:
            lifecycle[LIFECYCLE + urn] = DELETED
        elif change == "DROP" or (change and not is_input):
            lifecycle[LIFECYCLE + urn] = (position, *_change(dataset, change, options))
    edges = {edge for output in outputs for edge in _edges(output, names)} if options.columns else set()
    lineage = Lineage(frozenset(map(names.urn, inputs)), frozenset(map(names.urn, outputs)))
    measures = stated({OPERATION + names.urn(output): facets.operation(output) for output in outputs})
    measures |= stated({PROFILE + names.urn(dataset): facets.profile(dataset) for dataset in inputs})
    return Report(
        event, lineage.with_columns(edges, event.time), datasets, names.folders, measures, lifecycle
    )


def _change(dataset: Dataset, change: str, options: Options) -> tuple[Kind, str | None]:
    """The kind of a change, and the URN that a rename ends. Losing a partition does not end a dataset."""
    kind = Kind.WRITE if is_partition(dataset, options) else _KINDS.get(change, Kind.WRITE)
    previous = facets.previous_name(dataset) if kind is Kind.RENAME else None
    return kind, location_urn(previous, options) if previous and not is_partition(previous, options) else None


class _Names:
    """Gives one event's datasets their URNs. Its own come first, as column inputs carry no symlinks."""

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
    if facet is None or is_deleted(facet):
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
