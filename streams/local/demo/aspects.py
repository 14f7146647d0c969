"""Builders for the demo's entities, and the DataHub aspects that describe each."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

Record = dict[str, Any]

_STAMP = {"time": 1767225600000, "actor": "urn:li:corpuser:datahub"}
_AUDIT = {"created": _STAMP, "lastModified": _STAMP}
_TYPES = {
    "bigint": "NumberType",
    "numeric": "NumberType",
    "text": "StringType",
    "date": "DateType",
    "timestamp": "TimeType",
}


@dataclass
class Entity:
    urn: str
    aspects: dict[str, Record]
    columns: list[str] = field(default_factory=list)

    def records(self) -> Iterator[Record]:
        for name, value in self.aspects.items():
            yield {
                "entityType": self.urn.split(":")[2],
                "entityUrn": self.urn,
                "changeType": "UPSERT",
                "aspectName": name,
                "aspect": {"json": value},
                "systemMetadata": {"runId": "demo"},
            }

    def column(self, name: str) -> str:
        assert name in self.columns, f"{self.urn} has no column {name}"
        return f"urn:li:schemaField:({self.urn},{name})"

    def labelled(self, *labels: "Entity") -> "Entity":
        """Give it owners, tags, terms, a domain and a container."""
        self.aspects |= _label_aspects(labels)
        return self


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    description: str
    labels: tuple[Entity, ...] = ()
    sources: tuple[str, ...] = ()


def team(name: str, title: str, description: str) -> Entity:
    info = {"displayName": title, "description": description, "admins": [], "members": [], "groups": []}
    return Entity(f"urn:li:corpGroup:{name}", {"corpGroupInfo": info})


def tag(name: str, description: str) -> Entity:
    return Entity(f"urn:li:tag:{name}", {"tagProperties": {"name": name, "description": description}})


def term(name: str, definition: str) -> Entity:
    info = {"name": name, "definition": definition, "termSource": "INTERNAL"}
    return Entity(f"urn:li:glossaryTerm:{name.title().replace(' ', '')}", {"glossaryTermInfo": info})


def domain(name: str, description: str) -> Entity:
    properties = {"name": name, "description": description}
    return Entity(f"urn:li:domain:{name.lower()}", {"domainProperties": properties})


def container(platform: str, kind: str, path: str, description: str) -> Entity:
    aspects: dict[str, Record] = {
        "containerProperties": {"name": path.rpartition(".")[2], "description": description},
        "dataPlatformInstance": {"platform": f"urn:li:dataPlatform:{platform}"},
        "subTypes": {"typeNames": [kind]},
    }
    return Entity(f"urn:li:container:{platform}.{path}", aspects)


def dataset(platform: str, path: str, description: str, *columns: Column, kind: str = "Table") -> Entity:
    """A dataset with a schema. Its lineage follows from the sources of its columns."""
    platform = f"urn:li:dataPlatform:{platform}"
    schema = {
        "schemaName": path,
        "platform": platform,
        "version": 0,
        "hash": "",
        "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
        "fields": [_schema_field(column) for column in columns],
    }
    aspects: dict[str, Record] = {
        "datasetProperties": {
            "name": path.rpartition(".")[2],
            "qualifiedName": path,
            "description": description,
        },
        "schemaMetadata": schema,
        "subTypes": {"typeNames": [kind]},
    }
    entity = Entity(f"urn:li:dataset:({platform},{path},PROD)", aspects, [column.name for column in columns])
    if any(column.sources for column in columns):
        aspects["upstreamLineage"] = _lineage(entity, columns)
    return entity


def flow(name: str, description: str) -> Entity:
    info = {"name": name, "description": description}
    return Entity(f"urn:li:dataFlow:(airflow,{name},PROD)", {"dataFlowInfo": info})


def job(parent: Entity, name: str, description: str, inputs: list[Entity], output: Entity) -> Entity:
    aspects: dict[str, Record] = {
        "dataJobInfo": {"name": name, "description": description, "type": {"string": "SQL"}},
        "dataJobInputOutput": {
            "inputDatasets": [each.urn for each in inputs],
            "outputDatasets": [output.urn],
        },
    }
    return Entity(f"urn:li:dataJob:({parent.urn},{name})", aspects)


def chart(name: str, title: str, description: str, source: Entity, *columns: str) -> Entity:
    inputs = [{"string": source.urn}]
    aspects: dict[str, Record] = {
        "chartInfo": {"title": title, "description": description, "lastModified": _AUDIT, "inputs": inputs},
        "inputFields": {
            "fields": [
                {"schemaFieldUrn": source.column(each["fieldPath"]), "schemaField": each}
                for each in source.aspects["schemaMetadata"]["fields"]
                if each["fieldPath"] in columns
            ]
        },
    }
    return Entity(f"urn:li:chart:(looker,{name})", aspects)


def dashboard(name: str, title: str, description: str, *charts: Entity) -> Entity:
    shown = [each.urn for each in charts]
    info = {"title": title, "description": description, "lastModified": _AUDIT, "charts": shown}
    return Entity(f"urn:li:dashboard:(looker,{name})", {"dashboardInfo": info})


def _schema_field(column: Column) -> Record:
    return {
        "fieldPath": column.name,
        "nativeDataType": column.type,
        "type": {"type": {f"com.linkedin.schema.{_TYPES[column.type]}": {}}},
        "description": column.description,
        **_label_aspects(column.labels),
    }


def _lineage(table: Entity, columns: tuple[Column, ...]) -> Record:
    sources = (source for column in columns for source in column.sources)
    tables = dict.fromkeys(
        source.removeprefix("urn:li:schemaField:(").rpartition(",")[0] for source in sources
    )
    return {
        "upstreams": [{"dataset": urn, "type": "TRANSFORMED", "auditStamp": _STAMP} for urn in tables],
        "fineGrainedLineages": [
            {
                "upstreamType": "FIELD_SET",
                "upstreams": list(column.sources),
                "downstreamType": "FIELD",
                "downstreams": [table.column(column.name)],
            }
            for column in columns
            if column.sources
        ],
    }


def _label_aspects(labels: tuple[Entity, ...]) -> dict[str, Record]:
    def urns(entity_type: str) -> list[str]:
        return [label.urn for label in labels if label.urn.startswith(f"urn:li:{entity_type}:")]

    aspects: dict[str, Record] = {}
    if owners := urns("corpGroup"):
        aspects["ownership"] = {"owners": [{"owner": urn, "type": "TECHNICAL_OWNER"} for urn in owners]}
    if tags := urns("tag"):
        aspects["globalTags"] = {"tags": [{"tag": urn} for urn in tags]}
    if terms := urns("glossaryTerm"):
        aspects["glossaryTerms"] = {"terms": [{"urn": urn} for urn in terms], "auditStamp": _STAMP}
    if domains := urns("domain"):
        aspects["domains"] = {"domains": domains}
    if containers := urns("container"):
        aspects["container"] = {"container": containers[0]}
    return aspects
