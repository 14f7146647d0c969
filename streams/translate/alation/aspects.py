"""The proposals that show dataflows and their paths in the catalogue."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from streams.model.alation import Dataflow, Path, dataflows_in
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import ChangeType, Proposal, propose
from streams.model.urns.urn import SYSTEM_ACTOR, make_urn, parse_urn
from streams.translate.alation.keys import FLOW, PLATFORM, Data, job_urn
from streams.translate.alation.links import JobLinks, Links, columns_of
from streams.translate.naming import platform_urn, pointer

_METADATA = {"pipelineName": PLATFORM}
# These two mark our entries in a dataset's lineage, which other writers share.
_MARK = {"source": PLATFORM}
_OPERATION = "ALATION_PATH"
_PRESENT = {"removed": False}


def of_dataflows(dataflows: Sequence[Dataflow], paths: Sequence[Path], links: Links) -> list[Proposal]:
    """The proposals for dataflows, their flow and their groups. `paths` must hold all their paths."""
    own: dict[str, list[Path]] = defaultdict(list)
    for path in paths:
        for key in dataflows_in(path):
            own[key].append(path)
    proposals = (
        _upserts(FLOW, dataFlowInfo={"name": "Alation dataflows"}, status=_PRESENT) if dataflows else []
    )
    for group in sorted({dataflow.group_name for dataflow in dataflows if dataflow.group_name}):
        proposals += _of_group(group)
    for dataflow in dataflows:
        proposals += _of_dataflow(dataflow, own[dataflow.key], links.jobs[dataflow.key])
    return proposals


def container_urn(group_name: str) -> str:
    return make_urn("container", hashlib.sha256(f"{PLATFORM}:{group_name}".encode()).hexdigest()[:32])


def _of_group(name: str) -> list[Proposal]:
    return _upserts(
        container_urn(name),
        containerProperties={"name": name},
        dataPlatformInstance={"platform": platform_urn(PLATFORM)},
        subTypes={"typeNames": ["Dataflow Group"]},
        status=_PRESENT,
    )


def _of_dataflow(dataflow: Dataflow, paths: list[Path], links: JobLinks) -> list[Proposal]:
    urn = job_urn(dataflow.key)
    statement = {"queryStatement": {"value": dataflow.content, "language": "UNKNOWN"}}
    return _upserts(
        urn,
        dataJobInfo=_info(dataflow, paths),
        dataJobInputOutput=_input_output(links),
        status=_PRESENT,
        dataTransformLogic={"transforms": [statement]} if dataflow.content else None,
        container={"container": container_urn(dataflow.group_name)} if dataflow.group_name else None,
    )


def of_deleted(dataflow: Dataflow) -> list[Proposal]:
    return _upserts(
        job_urn(dataflow.key), dataJobInputOutput=_input_output(JobLinks()), status={"removed": True}
    )


def of_new_dataset(data: Data) -> list[Proposal]:
    """The least that makes a dataset show in lineage. A connector's dataset is left for it to describe."""
    if parse_urn(data.dataset).parts[0] != platform_urn(PLATFORM):
        return _upserts(data.dataset, status=_PRESENT)
    subtypes = {"typeNames": [data.subtype]}
    return _upserts(data.dataset, status=_PRESENT, subTypes=subtypes, datasetProperties={"name": data.name})


def of_direct_links(dataset: str, links: set[tuple[Data, Data]], stored: Json) -> list[Proposal]:
    """A patch that brings our entries in the `stored` upstreamLineage up to date, and no others."""
    patch = [*_table_changes(dataset, links, stored), *_column_changes(links, stored)]
    return [propose(dataset, "upstreamLineage", patch, ChangeType.PATCH, _METADATA)] if patch else []


def _table_changes(dataset: str, links: set[tuple[Data, Data]], stored: Json) -> Iterator[Json]:
    wanted = {source.dataset for source, _ in links} - {dataset}
    is_ours = {entry["dataset"]: entry.get("properties") == _MARK for entry in stored.get("upstreams", [])}
    for source in sorted(is_ours.keys() - wanted):
        if is_ours[source]:
            yield {"op": "remove", "path": pointer("upstreams", source)}
    for source in sorted(wanted - is_ours.keys()):
        stamp = {"time": 0, "actor": SYSTEM_ACTOR}
        value = {"dataset": source, "type": "TRANSFORMED", "auditStamp": stamp, "properties": _MARK}
        yield {"op": "add", "path": pointer("upstreams", source), "value": value}


def _column_changes(links: set[tuple[Data, Data]], stored: Json) -> Iterator[Json]:
    wanted = {(target.column, source.column) for source, target in links if source.column and target.column}
    ours = {
        (target, source)
        for entry in stored.get("fineGrainedLineages", [])
        if entry.get("transformOperation") == _OPERATION
        for target in entry.get("downstreams", [])
        for source in entry.get("upstreams", [])
    }
    for target, source in sorted(ours ^ wanted):
        change = (
            {"op": "remove"} if (target, source) in ours else {"op": "add", "value": {"confidenceScore": 1.0}}
        )
        yield {"path": pointer("fineGrainedLineages", _OPERATION, target, "NONE", source), **change}


def _info(dataflow: Dataflow, paths: list[Path]) -> Json:
    properties = {
        "alation.id": str(dataflow.id),
        "alation.external_id": dataflow.external_id,
        "alation.group_name": dataflow.group_name,
        "alation.paths": msgspec.json.encode(paths).decode(),
    }
    return {
        "name": dataflow.title or dataflow.external_id,
        "type": {"string": PLATFORM},
        "flowUrn": FLOW,
        "customProperties": {name: value for name, value in properties.items() if value},
        **({"description": dataflow.description} if dataflow.description else {}),
    }


def _input_output(links: JobLinks) -> Json:
    return {
        "inputDatasets": [],
        "outputDatasets": [],
        "inputDatasetEdges": _edges(each.dataset for each in links.inputs),
        "outputDatasetEdges": _edges(each.dataset for each in links.outputs),
        "inputDatajobEdges": _edges(map(job_urn, links.after)),
        "inputDatasetFields": sorted(columns_of(links.inputs)),
        "outputDatasetFields": sorted(columns_of(links.outputs)),
        "fineGrainedLineages": [
            {
                "upstreamType": "FIELD_SET",
                "upstreams": sorted(sources),
                "downstreamType": "FIELD",
                "downstreams": [to],
            }
            for to, sources in sorted(links.columns.items())
        ],
    }


def _edges(urns: Iterable[str]) -> list[Json]:
    return [{"destinationUrn": urn} for urn in sorted(set(urns))]


def _upserts(urn: str, **aspects: Json | None) -> list[Proposal]:
    """An UPSERT of each aspect, or a DELETE where its value is None."""
    return [
        propose(urn, name, value, ChangeType.DELETE if value is None else ChangeType.UPSERT, _METADATA)
        for name, value in aspects.items()
    ]
