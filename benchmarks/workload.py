"""A seeded warehouse catalogue, with the mix and sizes of aspects that DataHub's connectors send."""

import random
from collections.abc import Iterator
from itertools import count, islice

from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import ChangeType, Proposal, propose
from streams.model.urns.urn import column_urn

PLATFORM = "urn:li:dataPlatform:snowflake"
STAMP = {"time": 0, "actor": "urn:li:corpuser:unknown"}

_VOCABULARY = """
    account address amount balance batch campaign category channel city click code country created
    currency customer daily date device discount email event invoice item ledger margin member monthly
    name order payment price product quantity refund region revenue session shipment source status store
    supplier total updated user visit
"""
_WORDS = _VOCABULARY.split()
_COLUMN_TYPES = [
    ("NumberType", "NUMBER(38,0)"),
    ("StringType", "VARCHAR(255)"),
    ("TimeType", "TIMESTAMP_NTZ"),
]

Aspects = Iterator[tuple[str, object]]


def catalogue(size: int, seed: int = 1) -> list[Proposal]:
    """An entity's proposals follow each other, as a connector sends them."""
    return list(islice(_Warehouse(seed).proposals(), size))


def run_metadata(night: int, number: int) -> Json:
    """A connector stamps each record with the time at which it made it."""
    observed_at = 1_760_000_000_000 + night * 86_400_000 + number
    return {"lastObserved": observed_at, "runId": f"nightly-{night}", "pipelineName": "warehouse"}


class _Warehouse:
    def __init__(self, seed: int) -> None:
        self._rng = random.Random(seed)
        self._tables: list[tuple[str, list[str]]] = []
        self._containers = [self._container_urn(), self._container_urn()]

    def proposals(self) -> Iterator[Proposal]:
        kinds = [self._table, self._container, self._job, self._query, self._tag]
        for number in count():
            make = self._rng.choices(kinds, [50, 19, 13, 10, 8])[0] if self._tables else self._table
            urn, aspects = make(number)
            for name, value in aspects:
                change_type = ChangeType.PATCH if isinstance(value, list) else ChangeType.UPSERT
                yield propose(urn, name, value, change_type, run_metadata(1, number))

    def _table(self, number: int) -> tuple[str, Aspects]:
        name = f"analytics.schema_{number // 400}.{self._words(2, '_')}_{number}"
        urn = f"urn:li:dataset:({PLATFORM},{name},PROD)"
        # Most tables are narrow, and a few have hundreds of columns.
        width = min(int(self._rng.lognormvariate(1.8, 0.9)) + 1, 400)
        return urn, self._table_aspects(urn, name, [f"{self._words(2, '_')}_{n}" for n in range(width)])

    def _table_aspects(self, urn: str, name: str, columns: list[str]) -> Aspects:
        chance = self._rng.random
        yield from self._common("Table", in_container=chance() < 0.5)
        if chance() < 0.6:
            custom = {word: self._words(2) for word in self._rng.sample(_WORDS, 4)}
            text = {"name": name.rpartition(".")[2], "qualifiedName": name, "description": self._words(8)}
            yield "datasetProperties", {"customProperties": custom, "tags": [], **text}
        if chance() < 0.5:
            yield "schemaMetadata", self._schema(name, columns)
        if self._tables and chance() < 0.32:
            yield "upstreamLineage", self._lineage(urn, columns)
        if chance() < 0.27:
            logic = f"select {', '.join(columns[:20])} from {name}_raw where {self._words(20)}"
            yield "viewProperties", {"materialized": False, "viewLogic": logic, "viewLanguage": "SQL"}
        if chance() < 0.15:
            owner = {"owner": f"urn:li:corpGroup:{self._words(1)}", "type": "TECHNICAL_OWNER"}
            yield "ownership", {"owners": [owner], "ownerTypes": {}, "lastModified": STAMP}
        if chance() < 0.3:
            time = 1_750_000_000_000 + self._rng.randrange(10**9)
            yield (
                "operation",
                {"timestampMillis": time, "lastUpdatedTimestamp": time, "operationType": "INSERT"},
            )
        if chance() < 0.5:
            tag = f"urn:li:tag:{self._words(1)}"
            yield "globalTags", [{"op": "add", "path": f"/tags/{tag}", "value": {"tag": tag}}]
        self._tables.append((urn, columns))

    def _schema(self, name: str, columns: list[str]) -> Json:
        fields = []
        for column in columns:
            kind, native = self._rng.choice(_COLUMN_TYPES)
            field: Json = {
                "fieldPath": column,
                "nullable": True,
                "nativeDataType": native,
                "recursive": False,
            }
            field |= {"type": {"type": {f"com.linkedin.schema.{kind}": {}}}, "isPartOfKey": False}
            fields.append(field | {"description": self._words(5)} if self._rng.random() < 0.25 else field)
        head = {
            "schemaName": name,
            "platform": PLATFORM,
            "version": 0,
            "created": STAMP,
            "lastModified": STAMP,
        }
        source = {"com.linkedin.schema.MySqlDDL": {"tableSchema": ""}}
        return {**head, "hash": "", "platformSchema": source, "fields": fields}

    def _lineage(self, urn: str, columns: list[str]) -> Json:
        sources = dict(self._recent_table() for _ in range(self._rng.randint(1, 2)))
        fine_grained = []
        for column in columns[:12] if self._rng.random() < 0.65 else ():
            source = self._rng.choice(list(sources))
            fine_grained.append(
                {
                    "upstreamType": "FIELD_SET",
                    "upstreams": [column_urn(source, self._rng.choice(sources[source]))],
                    "downstreamType": "FIELD",
                    "downstreams": [column_urn(urn, column)],
                    "confidenceScore": 0.9,
                }
            )
        upstreams = [{"auditStamp": STAMP, "dataset": source, "type": "TRANSFORMED"} for source in sources]
        return {"upstreams": upstreams, "fineGrainedLineages": fine_grained}

    def _container(self, number: int) -> tuple[str, Aspects]:
        def aspects() -> Aspects:
            custom = {
                "platform": "snowflake",
                "env": "PROD",
                "database": "analytics",
                "schema": f"schema_{number}",
            }
            yield (
                "containerProperties",
                {"customProperties": custom, "name": f"schema_{number}", "env": "PROD"},
            )
            yield from self._common("Schema", in_container=True)
            self._containers.append(urn)

        urn = self._container_urn()
        return urn, aspects()

    def _job(self, number: int) -> tuple[str, Aspects]:
        def aspects() -> Aspects:
            custom = {word: self._words(3) for word in self._rng.sample(_WORDS, 9)}
            yield (
                "dataJobInfo",
                {"customProperties": custom, "name": self._words(2, "_"), "type": {"string": "COMMAND"}},
            )
            ends = {"inputDatasets": [self._recent_table()[0]], "outputDatasets": [self._recent_table()[0]]}
            yield "dataJobInputOutput", ends
            yield "status", {"removed": False}

        return f"urn:li:dataJob:(urn:li:dataFlow:(airflow,dag_{number // 100},prod),task_{number})", aspects()

    def _query(self, number: int) -> tuple[str, Aspects]:
        def aspects() -> Aspects:
            table, columns = self._recent_table()
            statement = {"value": f"select {self._words(20, ', ')} from t", "language": "SQL"}
            yield (
                "queryProperties",
                {"statement": statement, "source": "SYSTEM", "created": STAMP, "lastModified": STAMP},
            )
            subjects = [table, *(column_urn(table, column) for column in columns[:10])]
            yield "querySubjects", {"subjects": [{"entity": subject} for subject in subjects]}
            yield "status", {"removed": False}

        return f"urn:li:query:{self._rng.getrandbits(256):064x}", aspects()

    def _tag(self, number: int) -> tuple[str, Aspects]:
        name = f"{self._words(1)}_{number}"
        return f"urn:li:tag:{name}", iter([("tagKey", {"name": name})])

    def _common(self, subtype: str, in_container: bool) -> Aspects:
        yield "status", {"removed": False}
        if self._rng.random() < 0.85:
            yield "dataPlatformInstance", {"platform": PLATFORM}
        if self._rng.random() < 0.75:
            yield "subTypes", {"typeNames": [subtype]}
        if in_container:
            yield "container", {"container": self._containers[-1]}
        if self._rng.random() < 0.75:
            path = [self._containers[0], self._containers[-1]]
            yield "browsePathsV2", {"path": [{"id": each, "urn": each} for each in path]}

    def _recent_table(self) -> tuple[str, list[str]]:
        return self._tables[-self._rng.randint(1, min(len(self._tables), 2000))]

    def _container_urn(self) -> str:
        return f"urn:li:container:{self._rng.getrandbits(128):032x}"

    def _words(self, number: int, separator: str = " ") -> str:
        return separator.join(self._rng.choices(_WORDS, k=number))
