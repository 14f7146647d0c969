"""Reads descriptive facets into named values. A facet of an unexpected shape is skipped."""

import re
from collections.abc import Callable
from typing import Any

from streams.model.metamodel.schema import Json
from streams.translate import naming
from streams.translate.openlineage.events import (
    Dataset,
    DatasetFacets,
    Event,
    Job,
    Named,
    dig,
    is_deleted,
    text,
)
from streams.translate.openlineage.facts import DELETED
from streams.translate.openlineage.schemas import schema_fields

PROPERTY = "property:"
OPERATION = "operation:"
PROFILE = "datasetProfile:"
LIFECYCLE = "lifecycle:"

_MAX_PROPERTY_LENGTH = 4000
_SPARK_PROPERTIES = ("spark.master", "spark.app.name")  # users can have secrets captured among the others
_OPERATIONS = {"CREATE": "CREATE", "ALTER": "ALTER", "RENAME": "ALTER", "DROP": "DROP", "TRUNCATE": "DELETE"}


def of_flow(event: Event) -> Json:
    dag = dig(event.run_facets, "airflow", "dag") or dig(event.run_facets, "airflowDagRun", "dag")
    return {
        **_properties(_engine(event.run_facets), dag),
        "description": text(dag, "description"),
        "tags": _airflow_tags(dig(dag, "tags")),
    }


def of_job(event: Event, job: Job) -> Json:
    parent = {"parentJob": text(event.run_facets, "parent", "job", "name")}
    return {
        **_properties(_engine(event.run_facets), dig(event.run_facets, "airflow", "task"), parent),
        **_job_type(dig(job.facets, "jobType")),
        "name": job.name,
        "description": _value(dig(job.facets, "documentation"), text, "description"),
        "query": _value(dig(job.facets, "sql"), text, "query"),
        "owners": _value(dig(job.facets, "ownership"), _owners),
        "tags": _value(dig(job.facets, "tags"), _tags),
    }


def of_run(event: Event, job: Job) -> Json:
    facets = event.run_facets
    error = dig(facets, "errorMessage") or dig(facets, "spark.exception")
    details = {
        "errorMessage": text(error, "message"),
        "stackTrace": text(error, "stackTrace"),
        "nominalStartTime": text(facets, "nominalTime", "nominalStartTime"),
        "nominalEndTime": text(facets, "nominalTime", "nominalEndTime"),
    }
    return {
        **_properties(details),
        "parent": text(facets, "parent", "run", "runId"),
        "streaming": _value(dig(job.facets, "jobType"), text, "processingType") == "STREAMING" or None,
    }


def of_dataset(dataset: Dataset, *, is_input: bool) -> Json:
    facets = dataset.facets or DatasetFacets()
    if is_deleted(facets.schema):
        schemas: Json = {"schema": DELETED, "read_schema": DELETED}
    else:
        fields = schema_fields(facets.schema.fields or []) if facets.schema else []
        # A reader may see only some columns, or Kafka's envelope, so a writer's schema is preferred.
        schemas = {"read_schema" if is_input else "schema": fields or None}
    return {
        **schemas,
        "description": _value(facets.documentation, text, "description"),
        "owners": _value(facets.ownership, _owners),
        "tags": _value(facets.tags, _tags),
        "columns": DELETED if is_deleted(facets.column_lineage) else None,
    }


def lifecycle(dataset: Dataset) -> Any:
    """The name of the change, empty if there is none, or DELETED."""
    return _value((dataset.facets or DatasetFacets()).lifecycle_state_change, text, "lifecycleStateChange")


def previous_name(dataset: Dataset) -> Named | None:
    previous = dig((dataset.facets or DatasetFacets()).lifecycle_state_change, "previousIdentifier")
    name = text(previous, "name")
    return Named(text(previous, "namespace") or dataset.namespace, name) if name else None


def operation(output: Dataset) -> Any:
    """What a run did to an output, as fields of the `operation` aspect."""
    change = lifecycle(output)
    counts = _counts(dig(output.output_facets, "outputStatistics"), rowCount="numAffectedRows")
    if change is DELETED:
        return {"operationType": "INSERT", **counts} if counts else DELETED
    if not change and not counts:
        return None
    if change and change not in _OPERATIONS:
        return {"operationType": "CUSTOM", "customOperationType": change, **counts}
    return {"operationType": _OPERATIONS.get(change, "INSERT"), **counts}


def profile(dataset: Dataset) -> Any:
    """Quality metrics, as fields of the `datasetProfile` aspect."""
    metrics = dig(dataset.input_facets, "dataQualityMetrics")
    metrics = metrics or (dataset.facets or DatasetFacets()).data_quality_metrics
    return _value(metrics, _profile)


def _value(facet: Any, read: Callable[..., Any], *path: str) -> Any:
    return DELETED if is_deleted(facet) else read(facet, *path)


def _job_type(facet: Any) -> Json:
    names = ("jobType", "processingType")
    if is_deleted(facet):
        return {PROPERTY + name: DELETED for name in names}
    return _properties({name: dig(facet, name) for name in names})


def _profile(metrics: Any) -> Json | None:
    columns = dig(metrics, "columnMetrics")
    fields = [
        {"fieldPath": name, **_counts(column, nullCount="nullCount", distinctCount="uniqueCount")}
        for name, column in (columns.items() if isinstance(columns, dict) else ())
    ]
    counts = _counts(metrics, rowCount="rowCount", bytes="sizeInBytes")
    return counts | ({"fieldProfiles": fields} if fields else {}) or None


def _counts(facet: Any, **renamed: str) -> Json:
    values = {ours: dig(facet, theirs) for theirs, ours in renamed.items()}
    return {name: value for name, value in values.items() if type(value) is int and 0 <= value < 2**63}


def _engine(facets: Any) -> Json:
    engine = dig(facets, "processing_engine")
    return {
        "processingEngine": text(engine, "name"),
        "processingEngineVersion": text(engine, "version"),
        "openlineageAdapterVersion": text(engine, "openlineageAdapterVersion"),
        **{name: text(facets, "spark_properties", "properties", name) for name in _SPARK_PROPERTIES},
    }


def _properties(*sources: Any) -> Json:
    """The sources' plain values as text, which is all that custom properties hold."""
    return {
        PROPERTY + name: (value if isinstance(value, str) else str(value).lower())[:_MAX_PROPERTY_LENGTH]
        for source in sources
        if isinstance(source, dict)
        for name, value in source.items()
        if isinstance(value, str | int | float)
    }


def _owners(facet: Any) -> list[str] | None:
    owners = dig(facet, "owners")
    if not isinstance(owners, list):
        return None
    return sorted({_owner_urn(name) for owner in owners if (name := text(owner, "name").strip())})


def _owner_urn(name: str) -> str:
    kind, _, rest = name.removeprefix("urn:li:").partition(":")
    if rest and kind in ("team", "group", "corpGroup"):
        return naming.simple_urn("corpGroup", rest)
    return naming.simple_urn("corpuser", rest if rest and kind in ("user", "corpuser") else name)


def _tags(facet: Any) -> list[str] | None:
    tags = dig(facet, "tags")
    if not isinstance(tags, list):
        return None
    pairs = [(text(tag, "key"), text(tag, "value")) for tag in tags if not text(tag, "field")]
    return _tag_urns([key if value in ("", key, "true") else f"{key}:{value}" for key, value in pairs if key])


def _airflow_tags(tags: Any) -> list[str] | None:
    """The URNs of a DAG's tags. Older providers send the list as Python would print it."""
    if isinstance(tags, str):
        return _tag_urns([name for _, name in re.findall(r"""(['"])(.*?)\1""", tags)])
    return _tag_urns([tag for tag in tags if isinstance(tag, str)]) if isinstance(tags, list) else None


def _tag_urns(names: list[str]) -> list[str]:
    return sorted({naming.simple_urn("tag", name.strip()) for name in names if name.strip()})
