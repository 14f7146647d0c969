"""Entity reads and synchronous writes a second, over HTTP to one API process of a side."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, cycle
from urllib.parse import quote

import httpx
import orjson

from benchmarks import http_load
from benchmarks.rig import RunDoesNotCount, records_in
from benchmarks.sides import SideStack
from streams.model.pipeline.records import Proposal

_RESTLI, _OPENAPI = "/entitiesV2/", "/openapi/v3/entity/dataset/"


class Traffic:
    """Requests about the datasets among `stored`, which the stack has loaded."""

    def __init__(self, stack: SideStack, stored: Sequence[Proposal]) -> None:
        self._stack = stack
        self._port = stack.backend.settings.api_port
        self._aspects: dict[str, set[str]] = defaultdict(set)
        self._descriptions: dict[str, str] = {}
        for it in stored:
            if it.entity_type == "dataset" and it.aspect != "operation":  # which is a timeseries
                self._aspects[it.urn].add(it.aspect)
                if it.aspect == "datasetProperties":
                    self._descriptions[it.urn] = orjson.loads(it.payload)["description"]
        routes = zip(cycle([_RESTLI, _OPENAPI]), self._aspects)
        self._reads = cycle([http_load.get(route + quote(urn, ""), (route, urn)) for route, urn in routes])
        self._writes = self._new_descriptions()

    def read_rate(self, seconds: float) -> float:
        started = time.perf_counter()
        answers = http_load.exchange(self._port, self._reads, seconds)
        rate = len(answers) / (time.perf_counter() - started)
        for (route, urn), body in answers:
            self._check_entity(route, urn, body)
        return rate

    def write_rate(self, seconds: float) -> float:
        """The clock runs until the changes are in Kafka."""
        backend = self._stack.backend
        before = records_in(backend, backend.topics.changes)
        started = time.perf_counter()
        answers = http_load.exchange(self._port, self._writes, seconds)
        self._stack.wait()
        rate = len(answers) / (time.perf_counter() - started)
        if (logged := records_in(backend, backend.topics.changes) - before) < len(answers):
            raise RunDoesNotCount(f"{len(answers)} writes put {logged} changes in the log")
        for (urn, description), _ in answers:
            self._descriptions[urn] = description
            self._aspects[urn].add("datasetProperties")
        self._check_stored([urn for (urn, _), _ in answers])
        return rate

    def _new_descriptions(self) -> Iterator[http_load.Request]:
        for number, urn in zip(count(), cycle(self._aspects)):
            description = f"The orders of each day, by region and channel. Edit {number}."
            value = {"name": "orders", "description": description, "customProperties": {"team": "sales"}}
            aspect = {"value": orjson.dumps(value).decode(), "contentType": "application/json"}
            proposal = {"entityType": "dataset", "entityUrn": urn, "changeType": "UPSERT"}
            proposal |= {"aspectName": "datasetProperties", "aspect": aspect}
            body = orjson.dumps({"proposal": proposal, "async": "false"})
            yield http_load.post("/aspects?action=ingestProposal", body, (urn, description))

    def _check_stored(self, urns: list[str]) -> None:
        wanted = [{"urn": urn, "datasetProperties": {}} for urn in set(urns)]
        stored = {}
        for start in range(0, len(wanted), 500):
            reply = httpx.post(
                f"{self._stack.url}{_OPENAPI}batchGet", json=wanted[start : start + 500], timeout=60
            )
            for entity in reply.raise_for_status().json():
                stored[entity["urn"]] = entity["datasetProperties"]["value"]["description"]
        if stored != {urn: self._descriptions[urn] for urn in urns}:
            raise RunDoesNotCount("what was read back is not what was written")

    def _check_entity(self, route: str, urn: str, body: bytes) -> None:
        entity = orjson.loads(body)
        aspects = entity["aspects"] if route == _RESTLI else entity
        description = aspects.get("datasetProperties", {}).get("value", {}).get("description")
        if (
            entity["urn"] != urn
            or self._aspects[urn] - aspects.keys()
            or description != self._descriptions.get(urn)
        ):
            raise RunDoesNotCount(f"{route}{urn} was answered {body[:1000]!r}")
