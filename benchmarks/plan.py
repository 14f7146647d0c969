"""`streams plan` through the API, against `streams ingest --wait` of the same file."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import orjson
from msgspec.structs import replace

from benchmarks.peers import write_file
from benchmarks.rig import Rig, RunDoesNotCount, query
from benchmarks.sides import SideStack
from benchmarks.workload import run_metadata
from streams.model.pipeline.records import Proposal
from streams.model.urns.columns import entity_of
from streams.model.urns.urn import column_urn


class Night(NamedTuple):
    """The next run of the connector that made a catalogue."""

    file: Path
    stored: Sequence[Proposal]
    # For each table that loses a column, the tables whose column lineage reads it.
    readers: dict[str, set[str]]
    removed: set[str]


def next_night(proposals: Sequence[Proposal], file: Path) -> Night:
    """A tenth is new. A tenth of the descriptions change and of the schemas lose a column; some tables go."""
    stored = proposals[: len(proposals) * 9 // 10]
    dropped, removed, sent = dict[str, str](), set[str](), []
    for number, it in enumerate(proposals):
        value, urn = orjson.loads(it.payload or b""), it.urn or ""
        if number < len(stored) and number % 10 == 0:
            if it.aspect == "datasetProperties":
                value["description"] += " again"
            elif it.aspect == "schemaMetadata" and urn not in removed:
                dropped[column_urn(urn, value["fields"].pop(0)["fieldPath"])] = urn
            elif it.aspect == "status" and it.entity_type == "dataset" and number % 100 == 0:
                value["removed"] = True
                removed.add(urn)
        sent.append(replace(it, payload=orjson.dumps(value), system_metadata=run_metadata(2, number)))
    readers: dict[str, set[str]] = {table: set() for table in dropped.values()}
    for it in (it for it in sent if it.aspect == "upstreamLineage" and it.urn not in removed):
        for entry in orjson.loads(it.payload or b"")["fineGrainedLineages"]:
            (upstream,), (downstream,) = entry["upstreams"], entry["downstreams"]
            if upstream in dropped and downstream not in dropped:
                readers[dropped[upstream]].add(entity_of(downstream))
    return Night(write_file(sent, file), stored, readers, removed)


def plan_and_ingest_seconds(rig: Rig, stack: SideStack, night: Night) -> tuple[float, float]:
    """Each is a whole command, start-up included, on a stack that holds `night.stored`."""
    query(stack.backend, "vacuum analyze")
    rig.settle(stack.backend)
    [(revision,)] = query(stack.backend, "select max(revision) from entity")
    started = time.perf_counter()
    planned = stack.cli("plan", night.file, "--server", stack.url, "--json")
    between = time.perf_counter()
    stack.cli("ingest", night.file, "--wait")
    ended = time.perf_counter()
    changed = query(stack.backend, f"select urn from entity where revision > {revision}")
    _check(planned.json(), night, {urn for (urn,) in changed})
    return between - started, ended - between


def _check(plan: Any, night: Night, changed: set[str]) -> None:
    if {it["urn"] for it in plan["changes"]} != changed:
        raise RunDoesNotCount("the ingestion changed other entities than the plan said")
    found = {it["asset"]["urn"]: it for it in plan["findings"]}
    if found.keys() != night.readers.keys() | night.removed:
        raise RunDoesNotCount("the plan's findings are not the dropped columns and the removed tables")
    for table, readers in night.readers.items():
        if readers - {it["asset"]["urn"] for it in found[table]["affected"] if it["certainty"] == "certain"}:
            raise RunDoesNotCount(f"the plan lacks a reader of the column that {table} drops")
