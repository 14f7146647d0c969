"""Where DataHub's types depart from the model's records: a field's other name, type or form."""

from collections.abc import Callable
from typing import Any

from streams.api.graphql.engine.fields import Fields, InEntity, Table
from streams.api.graphql.engine.nodes import Node
from streams.model.metamodel.schema import Json
from streams.model.ownership import ownership_type_urn
from streams.model.urns.columns import split_column
from streams.projections.search.display_names import display_name


def _ends(plain: str, edges: str) -> Callable[[Json], list[str]]:
    """Resolves to the URNs in both lists: older clients write plain URNs, and newer ones edges."""

    def ends(value: Json) -> list[str]:
        urns = [each["string"] if isinstance(each, dict) else each for each in value.get(plain, ())]
        return list(dict.fromkeys([*urns, *(edge["destinationUrn"] for edge in value.get(edges, ()))]))

    return ends


def _name(node: Node, value: Json) -> str:
    return value.get("name") or display_name(node.services.model, node.urn)


def _stamps(*names: str) -> Fields:
    """Audit stamps whose actor is a user, and not text."""
    return {f"{name}: ResolvedAuditStamp": name for name in names}


def _boxed(name: str) -> Callable[[Json], Json | None]:
    """DataHub's server wraps this text as a union, and its client sends it bare."""

    def boxed(value: Json) -> Json | None:
        text = value.get(name)
        text = text.get("string") if isinstance(text, dict) else text
        return None if text is None else {"__typename": "StringBox", "stringValue": text}

    return boxed


def _viewed_types(node: Node, definition: Json) -> list[str]:
    found = map(node.services.model.find_entity, definition["entityTypes"])
    return [entity.name if entity else "other" for entity in found]


def _view_filter(definition: Json) -> Json | None:
    branches = [each["and"] for each in definition["filter"].get("or", ())]
    branches = branches or [definition["filter"].get("criteria", [])]
    criteria = [{"values": []} | criterion for branch in branches for criterion in branch]
    if len(branches) == 1 or all(len(branch) == 1 for branch in branches):
        return {"operator": "AND" if len(branches) == 1 else "OR", "filters": criteria}
    return None  # this type cannot say an OR of ANDs, and `orFilters` can


def _subject(part: Callable[[str, tuple[str, str] | None], Any]) -> Callable[[Json], Any]:
    return lambda subject: part(subject["entity"], split_column(subject["entity"]))


_ASSOCIATED: Fields = {
    '"The entity on which this is stored." associatedUrn: String': InEntity(
        lambda node, value: value.get("associatedUrn") or node.urn
    )
}
_NAMED: Fields = {"name: String": InEntity(_name)}
_CREATED_ON: Fields = {"createdOn: ResolvedAuditStamp": "created"}
_DEFINED: Fields = {"description": "definition"}
_REPORT: Fields = {
    "name": "title",
    **{name: f"lastModified.{name}" for name in ("created", "lastModified", "deleted")},
}
_DASHBOARD: Fields = {
    **_REPORT,
    "charts: [Chart]": _ends("charts", "chartEdges"),
    "datasets: [Dataset]": _ends("datasets", "datasetEdges"),
    "externalUrl": lambda info: info.get("externalUrl") or info.get("dashboardUrl"),
}
_CHART: Fields = {
    **_REPORT,
    "inputs: [Dataset]": _ends("inputs", "inputEdges"),
    "externalUrl": lambda info: info.get("externalUrl") or info.get("chartUrl"),
}
_JOB: Fields = {"type: String": lambda info: next(iter(info["type"].values()), None)}
_GROUP: Fields = {"groups: [String]": "groups"}
_EDITABLE_USER: Fields = {"platforms: [DataPlatform]": "platforms"}
_OF_ENTITY: Fields = {"entityUrn": "entity"}
_ACTOR_AS_TEXT: Fields = {"actor: String": "actor"}
_PLAIN_MAP: Fields = {"customProperties: [StringMapEntry]": "customProperties"}
_ML_LINEAGE: Fields = {
    **_NAMED,
    "mlModelLineageInfo: MLModelLineageInfo": lambda model: model,
}
_SOURCES: Fields = {"sources: [Dataset]": "sources"}

FIELDS: Table = {
    "ApplicationAssociation": _ASSOCIATED,
    "ApplicationProperties": _NAMED,
    "AssertionRunEvent": {"lastObservedMillis: Long": lambda event: event["lastObservedMillis"]},
    "AssetSummarySettingsTemplate": {"template: DataHubPageTemplate": "template"},
    "BaseData": {"dataset: String": "dataset"},
    "BatchSpec": _PLAIN_MAP,
    "BrowsePathEntry": {"name": "id", "entity": "urn"},
    "BusinessAttributeAssociation": _ASSOCIATED,
    "ChartInfo": _CHART,
    "ChartProperties": _CHART,
    "CorpGroupInfo": _GROUP,
    "CorpGroupProperties": _GROUP,
    "CorpUserEditableInfo": _EDITABLE_USER,
    "CorpUserEditableProperties": _EDITABLE_USER,
    "CorpUserHomePageSettings": {"dismissedAnnouncementUrns": "dismissedAnnouncements"},
    "CorpUserViewsSettings": {"defaultView: DataHubView": "defaultView"},
    "Cost": {"costValue: CostValue": lambda cost: cost["cost"]},
    "CustomAssertionInfo": _OF_ENTITY,
    "CustomPropertiesEntry": _ASSOCIATED,
    "DashboardInfo": _DASHBOARD,
    "DashboardProperties": _DASHBOARD,
    "DashboardUserUsageCounts": {"user: CorpUser": "user"},
    "DataContractProperties": _OF_ENTITY,
    "DataHubFileInfo": _stamps("created"),
    "DataHubPageModuleProperties": _stamps("created", "lastModified"),
    "DataHubPageTemplateProperties": _stamps("created", "lastModified"),
    "DataHubPageTemplateRow": {"modules: [DataHubPageModule]": "modules"},
    "DataHubViewDefinition": {
        "entityTypes: [EntityType]": InEntity(_viewed_types),
        "orFilters": "filter.or",
        "filter: DataHubViewFilter": _view_filter,
    },
    "DataJobInfo": _JOB,
    "DataJobInputOutput": {
        "inputDatasets": _ends("inputDatasets", "inputDatasetEdges"),
        "outputDatasets": _ends("outputDatasets", "outputDatasetEdges"),
        "inputDatajobs": _ends("inputDatajobs", "inputDatajobEdges"),
    },
    "DataJobProperties": _JOB,
    "DataPlatformInstanceProperties": _NAMED,
    "DataProcessInstanceRunResult": {"resultType": "type"},
    "DataProductProperties": {**_NAMED, "numAssets: Int": lambda product: len(product.get("assets", ()))},
    "DatasetAssertionInfo": {"datasetUrn": "dataset"},
    "DatasetDeprecation": _ACTOR_AS_TEXT,
    "DatasetProperties": {
        **_NAMED,
        "origin: FabricType": InEntity(lambda node, _: node.key.get("origin")),
        "created: Long": "created.time",
        "createdActor: String": "created.actor",
        "lastModifiedActor: String": "lastModified.actor",
    },
    "Deprecation": {**_ACTOR_AS_TEXT, "actorEntity": "actor"},
    "DocumentInfo": _stamps("created", "lastModified"),
    "DomainAssociation": {**_ASSOCIATED, "domain: Domain": "domain"},
    "DomainProperties": _CREATED_ON,
    "ERModelRelationshipProperties": {"createdTime": "created.time", "createdActor": "created.actor"},
    "ExecutionRequestInput": {"actor: CorpUser": "actorUrn", "arguments": "args"},
    "ExecutionRequestSource": {"ingestionSource: String": "ingestionSource"},
    "FieldAssertionInfo": _OF_ENTITY,
    "FieldFormPromptAssociation": _stamps("lastModified"),
    "FieldUsageCounts": {"fieldName": "fieldPath"},
    "FormActorAssignment": {"users: [CorpUser]": "users", "groups: [CorpGroup]": "groups"},
    "FormAssociation": {**_ASSOCIATED, "form: Form": "urn"},
    "FormPrompt": {"formUrn: String": InEntity(lambda node, _: node.urn)},
    "FormPromptAssociation": _stamps("lastModified"),
    "FormVerificationAssociation": {**_stamps("lastModified"), "form: Form": "form"},
    "FreshnessAssertionInfo": _OF_ENTITY,
    "FreshnessContract": {"assertion: Assertion": "assertion"},
    "GlobalViewsSettings": {"defaultView: String": "defaultView"},
    "GlobalHomePageSettings": {"defaultTemplate: DataHubPageTemplate": "defaultTemplate"},
    "GlossaryNodeProperties": {**_NAMED, **_DEFINED},
    "GlossaryTermAssociation": {**_ASSOCIATED, "term": "urn", "actor: CorpUser": "actor"},
    "GlossaryTermInfo": _DEFINED,
    "GlossaryTermProperties": {**_NAMED, **_DEFINED},
    "InstitutionalMemoryMetadata": {
        **_ASSOCIATED,
        "label": "description",
        "created": "createStamp",
        "updated": "updateStamp",
        "author: CorpUser": "createStamp.actor",
        "actor: ResolvedActor": "createStamp.actor",
    },
    "MetricInfo": _stamps("created", "lastModified"),
    "MLFeatureProperties": _SOURCES,
    "MLFeatureTableProperties": {
        "mlFeatures: [MLFeature]": "mlFeatures",
        "mlPrimaryKeys: [MLPrimaryKey]": "mlPrimaryKeys",
    },
    "MLModelGroupProperties": _ML_LINEAGE,
    "MLModelProperties": {
        **_ML_LINEAGE,
        "version": "version.versionTag",
        "versionTag": "version",
        "mlFeatures: [String]": "mlFeatures",
        "groups: [MLModelGroup]": "groups",
        "hyperParameters": None,  # DataHub's type can hold only one entry
        "hyperParameterEntries": "hyperParameters",
    },
    "MLPrimaryKeyProperties": _SOURCES,
    "NotebookCell": {"queryChell": "queryCell"},
    "Operation": {
        **_ACTOR_AS_TEXT,
        **_PLAIN_MAP,
        "affectedDatasets: [String]": "affectedDatasets",
        "partition": "partitionSpec.partition",
    },
    "Owner": {
        **_ASSOCIATED,
        "owner: OwnerType": "owner",
        "ownershipType: OwnershipTypeEntity": ownership_type_urn,
    },
    "PostContent": {"contentType": "type"},
    "QuantitativeAnalyses": {
        f"{name}: ResultsType": _boxed(name) for name in ("unitaryResults", "intersectionalResults")
    },
    "QueryProperties": _CREATED_ON,
    "QuerySubject": {
        "dataset: Dataset": _subject(lambda urn, column: column[0] if column else urn),
        "schemaField: SchemaFieldEntity": _subject(lambda urn, column: column and urn),
    },
    "RoleAssociation": {**_ASSOCIATED, "role": "urn"},
    "SchemaAssertionInfo": _OF_ENTITY,
    "SemanticModelInfo": {**_stamps("created", "lastModified"), "datasets": None, "members": "datasets"},
    "SiblingProperties": {"isPrimary": "primary", "siblings: [Entity]": "siblings"},
    "SqlAssertionInfo": _OF_ENTITY,
    "Status": {"lifecycleStage: LifecycleStageType": "lifecycleStage"},
    "StructuredPropertyDefinition": _stamps("created", "lastModified"),
    "StructuredPropertyParams": {"structuredProperty: StructuredPropertyEntity": "urn"},
    "TagAssociation": _ASSOCIATED,
    "TestResult": {"test: Test": "test"},
    "UserUsageCounts": {"user: CorpUser": "user"},
    "VersionProperties": {
        "isLatest": lambda version: version.get("isLatest", False),
        "created: ResolvedAuditStamp": "metadataCreatedTimestamp",
        "createdInSource: ResolvedAuditStamp": "sourceCreatedTimestamp",
    },
    "ViewProperties": {
        "logic": "viewLogic",
        "formattedLogic": "formattedViewLogic",
        "language": "viewLanguage",
    },
    "VolumeAssertionInfo": _OF_ENTITY,
}
