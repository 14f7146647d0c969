"""Builds DataHub's aspects from the state of a run, a job, a flow or a dataset."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from streams.model.metamodel.schema import Json
from streams.model.urns.urn import SYSTEM_ACTOR, parse_urn
from streams.model.validation.validator import canonical_json
from streams.translate import naming
from streams.translate.openlineage.facets import OPERATION, PROFILE, PROPERTY
from streams.translate.openlineage.facts import deleted_at, fact, facts_under
from streams.translate.openlineage.lifecycle import is_dropped
from streams.translate.openlineage.lineage import Lineage
from streams.translate.openlineage.names import Options, run_urn, split_job_name
from streams.translate.openlineage.state import AssetState, Point, RunState

# Gives the table that a folder holds, and any other dataset as it is.
Resolve = Callable[[str], str]
# None for an aspect whose facet was deleted.
Aspects = dict[str, Json | None]
Describe = Callable[[str, AssetState], Aspects]

_CONFIDENCE = 0.5  # what DataHub gives OpenLineage's column lineage


def of_flow(urn: str, flow: AssetState) -> Aspects:
    name = fact(flow.facts, "name", parse_urn(urn).parts[1])
    return {"dataFlowInfo": {"name": name, **_described(flow)}, "status": {"removed": False}}


def of_job(urn: str, job: AssetState) -> Aspects:
    flow = parse_urn(urn).parts[0]
    info = {
        "name": split_job_name(fact(job.facts, "name"))[1],
        "type": {"string": parse_urn(flow).parts[0]},
        "flowUrn": flow,
        "created": {"time": _ms(job.first)},
        **_described(job),
    }
    aspects: Aspects = {"dataJobInfo": info, "status": {"removed": False}}
    if query := fact(job.facts, "query"):
        aspects["dataTransformLogic"] = {
            "transforms": [{"queryStatement": {"value": query, "language": "SQL"}}]
        }
    elif deleted_at(job.facts, "query") is not None:
        aspects["dataTransformLogic"] = None
    return aspects


def input_output(lineage: Lineage, resolve: Resolve, options: Options) -> Json:
    """A job's `dataJobInputOutput`. Edges carry no time, so a run that repeats them adds no version."""
    edges = set(lineage.columns)
    if options.indirect_columns:
        columns = {edge[:2] for edge in edges}
        edges |= {
            (*column, *edge[2:]) for edge in lineage.indirect for column in columns if column[0] == edge[0]
        }
    sources: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for output, column, source, field, label in edges:
        sources[naming.field_urn(resolve(output), column)].add(
            (naming.field_urn(resolve(source), field), label)
        )
    indirect = sorted(
        {naming.field_urn(resolve(source), field) for _, _, source, field, _ in lineage.indirect}
    )
    return {
        "inputDatasets": [],
        "outputDatasets": [],
        "inputDatasetEdges": [{"destinationUrn": urn} for urn in _resolved(lineage.inputs, resolve)],
        "outputDatasetEdges": [{"destinationUrn": urn} for urn in _resolved(lineage.outputs, resolve)],
        "fineGrainedLineages": [_column_entry(column, sources[column]) for column in sorted(sources)],
        **({"inputDatasetFields": indirect} if indirect else {}),
    }


def of_dataset(urn: str, dataset: AssetState, options: Options) -> Aspects:
    aspects: Aspects = {"status": {"removed": is_dropped(dataset.changes)}}
    if options.schemas and (fields := fact(dataset.facts, "schema") or fact(dataset.facts, "read_schema")):
        aspects["schemaMetadata"] = {
            "schemaName": "",
            "platform": parse_urn(urn).parts[0],
            "version": 0,
            "hash": "",
            "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
            "fields": fields,
        }
    elif options.schemas and deleted_at(dataset.facts, "schema") is not None:
        aspects["schemaMetadata"] = None
    if description := fact(dataset.facts, "description"):
        aspects["datasetProperties"] = {"description": description}
    elif deleted_at(dataset.facts, "description") is not None:
        aspects["datasetProperties"] = None
    return aspects


def of_run(urn: str, run: RunState, resolve: Resolve) -> Aspects:
    parent = fact(run.facts, "parent")
    aspects: Aspects = {
        "dataProcessInstanceProperties": {
            "name": parse_urn(urn).parts[0],
            "created": {"time": _ms(run.first), "actor": SYSTEM_ACTOR},
            "customProperties": facts_under(run.facts, PROPERTY),
            **({"type": "STREAMING"} if fact(run.facts, "streaming") else {}),
        },
        "dataProcessInstanceRelationships": {
            "parentTemplate": run.job,
            "upstreamInstances": [],
            **({"parentInstance": run_urn(parent)} if parent else {}),
        },
    }
    if run.lineage.inputs:
        aspects["dataProcessInstanceInput"] = {"inputs": _resolved(run.lineage.inputs, resolve)}
    if run.lineage.outputs:
        aspects["dataProcessInstanceOutput"] = {"outputs": _resolved(run.lineage.outputs, resolve)}
    return aspects


def run_events(urn: str, run: RunState) -> Iterator[Point]:
    """The run's timeseries events: at most one start and one end, however many events reported them."""
    end = None if run.ending is None else _ms(-run.ending[1])
    if run.started is not None:
        # The latest point is the run's state, so the start must come strictly first.
        start = _ms(run.started) if end is None else min(_ms(run.started), end - 1)
        yield _point(urn, "dataProcessInstanceRunEvent", start, {"status": "STARTED"})
    if run.ending is not None and end is not None:
        kind = run.ending[2]
        result = {"type": "SUCCESS" if kind == "COMPLETE" else "FAILURE", "nativeResultType": kind}
        duration = {} if run.started is None else {"durationMillis": max(0, end - _ms(run.started))}
        yield _point(
            urn, "dataProcessInstanceRunEvent", end, {"status": "COMPLETE", "result": result, **duration}
        )


def measures(urn: str, run: RunState, resolve: Resolve) -> Iterator[Point]:
    """The profiles of an ended run's inputs and, if it succeeded, the operations on its outputs."""
    if run.ending is None:
        return
    end = _ms(-run.ending[1])
    for dataset, value in sorted(facts_under(run.facts, PROFILE).items()):
        yield _point(resolve(dataset), "datasetProfile", end, {**value, "messageId": urn})
    if run.ending[2] == "COMPLETE":
        stamp = {"messageId": urn, "lastUpdatedTimestamp": end, "sourceType": "DATA_PROCESS"}
        for dataset, value in sorted(facts_under(run.facts, OPERATION).items()):
            yield _point(resolve(dataset), "operation", end, value | stamp)


def _described(state: AssetState) -> Json:
    description = fact(state.facts, "description")
    return {
        "customProperties": facts_under(state.facts, PROPERTY),
        **({"description": description} if description else {}),
    }


def _column_entry(column: str, sources: set[tuple[str, str]]) -> Json:
    operation = ",".join(sorted({label for _, label in sources if label}))
    return {
        "upstreamType": "FIELD_SET",
        "upstreams": sorted({source for source, _ in sources}),
        "downstreamType": "FIELD",
        "downstreams": [column],
        "confidenceScore": _CONFIDENCE,
        **({"transformOperation": operation} if operation else {}),
    }


def _resolved(datasets: frozenset[str], resolve: Resolve) -> list[str]:
    return sorted(set(map(resolve, datasets)))


def _point(urn: str, aspect: str, time: int, value: Json) -> Point:
    return Point(urn, aspect, time, canonical_json({"timestampMillis": time, **value}).decode())


def _ms(microseconds: int | None) -> int:
    return (microseconds or 0) // 1000
