"""Resolves the fields that differ between a GraphQL type and its aspect. The rest are read by name."""

from collections.abc import Callable
from typing import Any

from streams.api.graphql.engine.wiring import Resolvers
from streams.model.metamodel.schema import Json
from streams.model.ownership import ownership_type_urn
from streams.model.urns.columns import split_column


def _named(name: str) -> Callable[[Json], Any]:
    return lambda value: value.get(name)


def _member(union: Json | None) -> Any:
    return next(iter(union.values())) if union else None


def _column_type(column: Json) -> str:
    """The column's type, such as `STRING` for the union's member `com.linkedin.schema.StringType`."""
    name: str = next(iter(column["type"]["type"])).rpartition(".")[2].removesuffix("Type").upper()
    return "STRUCT" if name == "RECORD" else name


def _column_references(name: str) -> Callable[[Json], list[Json]]:
    def references(entry: Json) -> list[Json]:
        columns = (split_column(urn) or (urn, None) for urn in entry.get(name, ()))
        return [{"urn": urn, "path": path} for urn, path in columns]

    return references


def _ends(plain: str, edges: str) -> Callable[[Json], list[str]]:
    """Resolves to the URNs in both lists: older clients write plain URNs, and newer ones edges."""
    return lambda value: list(
        dict.fromkeys([*value.get(plain, ()), *(edge["destinationUrn"] for edge in value.get(edges, ()))])
    )


def _stamp(name: str) -> Callable[[Json], Any]:
    """Resolves an audit stamp of a chart or a dashboard, which keeps both under `lastModified`."""
    return lambda info: info["lastModified"].get(name)


_COLUMN: Resolvers = {"tags": _named("globalTags")}
_REPORT: Resolvers = {"created": _stamp("created"), "lastModified": _stamp("lastModified")}

FIELDS: dict[str, Resolvers] = {
    "Owner": {"ownershipType": ownership_type_urn},
    "GlossaryTermAssociation": {"term": _named("urn")},
    "InstitutionalMemoryMetadata": {"label": _named("description"), "created": _named("createStamp")},
    "BrowsePathEntry": {"name": _named("id"), "entity": _named("urn")},
    "StructuredPropertiesEntry": {
        "structuredProperty": _named("propertyUrn"),
        "values": lambda entry: [
            {"stringValue": each.get("string"), "numberValue": each.get("double")} for each in entry["values"]
        ],
    },
    "SchemaMetadata": {"name": _named("schemaName"), "platformUrn": _named("platform")},
    "SchemaField": {
        **_COLUMN,
        "type": _column_type,
        "nullable": lambda column: column.get("nullable", False),
        "isPartOfKey": lambda column: column.get("isPartOfKey", False),
        "schemaFieldEntity": lambda column: column["schemaFieldEntity"](),
    },
    "EditableSchemaFieldInfo": _COLUMN,
    "ViewProperties": {"logic": _named("viewLogic"), "language": _named("viewLanguage")},
    "FineGrainedLineage": {name: _column_references(name) for name in ("upstreams", "downstreams")},
    "DataJobInputOutput": {
        "inputDatasets": _ends("inputDatasets", "inputDatasetEdges"),
        "outputDatasets": _ends("outputDatasets", "outputDatasetEdges"),
        "inputDatajobs": _ends("inputDatajobs", "inputDatajobEdges"),
    },
    "DataJobProperties": {"type": lambda info: _member(info.get("type"))},
    "ChartProperties": _REPORT,
    "DashboardProperties": _REPORT,
    "CorpUserProperties": {"manager": _named("managerUrn")},
    "MLModelProperties": {"version": lambda model: model.get("version", {}).get("versionTag")},
}
