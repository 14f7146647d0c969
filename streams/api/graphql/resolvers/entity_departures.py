"""Where DataHub's entity types depart from the model: other names for an aspect, or for a part of one."""

from typing import TypeVar

from streams.api.graphql.derived.entities import key_part
from streams.api.graphql.engine.fields import Fields, Table, having
from streams.api.graphql.engine.nodes import Node
from streams.model.metamodel.schema import Json
from streams.model.urns.columns import split_column

T = TypeVar("T")

# By the number that `incidentInfo` stores.
INCIDENT_PRIORITIES = ("CRITICAL", "HIGH", "MEDIUM", "LOW")


def _lifted(aspect: str, *names: str) -> Fields:
    """Puts these fields of an aspect on the entity itself."""
    return {name: f"{aspect}.{name}" for name in names}


def _first(values: list[T] | None) -> T | None:
    return values[0] if values else None


def _applications(node: Node) -> list[Json] | None:
    urns = node.field("applications", "applications")
    return urns and [{"application": urn} for urn in urns]


def browse_paths(node: Node) -> list[Json] | None:
    paths = node.field("browsePaths", "paths")
    return paths and [{"path": [part for part in path.split("/") if part]} for path in paths]


def _priority(node: Node) -> str | None:
    return dict(enumerate(INCIDENT_PRIORITIES)).get(node.field("incidentInfo", "priority"))


def _user_status(node: Node) -> str | None:
    status = node.field("corpUserStatus", "status")
    return status if status in ("ACTIVE", "SUSPENDED") else None


_KEY_NAME: Fields = {"name": key_part("name")}
# DataHub lists these two types' applications as relationships.
_WITHOUT_APPLICATIONS: Fields = {
    "applications: EntityRelationshipsResult": lambda node: _as_relationships(_applications(node) or [])
}


def _as_relationships(applications: list[Json]) -> Json:
    edges = [
        {"type": "AssociatedWith", "direction": "OUTGOING", "entity": each["application"]}
        for each in applications
    ]
    return {"start": 0, "count": len(edges), "total": len(edges), "relationships": edges}


FIELDS: Table = {
    having("applications"): {
        "applications: [ApplicationAssociation]": _applications,
        "application: ApplicationAssociation": lambda node: _first(_applications(node)),
    },
    having("assetSettings"): {"settings": "assetSettings"},
    having("browsePaths"): {"browsePaths: [BrowsePath]": browse_paths},
    having("logicalParent"): {"logicalParent: Entity": "logicalParent.parent.destinationUrn"},
    having("upstreamLineage"): _lifted("upstreamLineage", "fineGrainedLineages"),
    "Assertion": {"actions": "assertionActions"},
    "BusinessAttribute": {"properties": "businessAttributeInfo"},
    "Chart": {
        "tool: String": key_part("dashboardTool"),
        "properties: ChartProperties": "chartInfo",
        "editableInfo": "editableChartProperties",
        "query": "chartQuery",
    },
    "CorpGroup": {
        **_KEY_NAME,
        "properties: CorpGroupProperties": "corpGroupInfo",
        "editableProperties": "corpGroupEditableInfo",
    },
    "CorpUser": {
        "properties: CorpUserProperties": "corpUserInfo",
        "editableProperties: CorpUserEditableProperties": "corpUserEditableInfo",
        "editableInfo": "corpUserEditableInfo",
        "settings": "corpUserSettings",
        "status: CorpUserStatus": _user_status,
        "isNativeUser: Boolean": lambda node: node.aspect("corpUserCredentials") is not None,
    },
    "Dashboard": {
        "tool: String": key_part("dashboardTool"),
        "properties: DashboardProperties": "dashboardInfo",
        "editableInfo": "editableDashboardProperties",
    },
    "DataContract": {"status": "dataContractStatus"},
    "DataFlow": {"properties: DataFlowProperties": "dataFlowInfo"},
    "DataHubConnection": {"details": "dataHubConnectionDetails"},
    "DataHubView": {"viewType": "dataHubViewInfo.type", **_lifted("dataHubViewInfo", "definition")},
    "DataJob": {
        "dataFlow: DataFlow": key_part("flow"),
        "properties: DataJobProperties": "dataJobInfo",
        "inputOutput": "dataJobInputOutput",
    },
    "DataPlatform": {
        "name": key_part("platformName"),
        "properties: DataPlatformProperties": "dataPlatformInfo",
        **_lifted("dataPlatformInfo", "displayName"),
    },
    "DataPlatformInstance": {"instanceId: String": key_part("instance")},
    "DataProcessInstance": {
        "state": "dataProcessInstanceRunEvent",
        **_lifted("dataProcessInstanceProperties", "created", "externalUrl"),
        **_lifted("dataProcessInstanceRelationships", "parentTemplate"),
    },
    "Dataset": {
        "operations": "operation",
        **_lifted("datasetProperties", "externalUrl", "uri"),
    },
    "Document": {
        "settings": "documentSettings",
        "subType: String": lambda node: _first(node.field("subTypes", "typeNames")),
    },
    "ExecutionRequest": {"input": "dataHubExecutionRequestInput", "result": "dataHubExecutionRequestResult"},
    "GlossaryNode": {"properties": "glossaryNodeInfo"},
    "GlossaryTerm": {
        "hierarchicalName: String": key_part("name"),
        "properties: GlossaryTermProperties": "glossaryTermInfo",
    },
    "Incident": {
        **_lifted("incidentInfo", "customType", "title", "status", "source", "startedAt", "created"),
        "incidentType": "incidentInfo.type",
        "incidentStatus": "incidentInfo.status",
        "priority: IncidentPriority": _priority,
        "assignees: [OwnerType]": lambda node: [
            each["actor"] for each in node.field("incidentInfo", "assignees") or ()
        ],
        "entity: Entity": lambda node: _first(node.field("incidentInfo", "entities")),
    },
    "LifecycleStageType": {
        **_lifted("lifecycleStageTypeInfo", "entityTypes"),
        "hideInSearch": "lifecycleStageTypeInfo.settings.hideInSearch",
        "allowedPreviousStages: [String]": "lifecycleStageTypeInfo.transitionPolicy.allowedPreviousStages",
    },
    "Metric": {
        **_WITHOUT_APPLICATIONS,
        **_lifted("metricInfo", "semanticModel"),
        **_lifted("metricRelationships", "parentMetric"),
    },
    "MLFeature": {"featureProperties": "mlFeatureProperties", **_lifted("mlFeatureProperties", "dataType")},
    "MLFeatureTable": {"featureTableProperties": "mlFeatureTableProperties"},
    "MLModel": {
        "factorPrompts": "mlModelFactorPrompts",
        "metrics": "mlModelMetrics",
        "quantitativeAnalyses": "mlModelQuantitativeAnalyses",
        "ethicalConsiderations": "mlModelEthicalConsiderations",
        "caveatsAndRecommendations": "mlModelCaveatsAndRecommendations",
        **_lifted("mlModelEvaluationData", "evaluationData"),
        **_lifted("mlModelTrainingData", "trainingData"),
    },
    "MLPrimaryKey": {
        "primaryKeyProperties": "mlPrimaryKeyProperties",
        **_lifted("mlPrimaryKeyProperties", "dataType"),
    },
    "Notebook": {"tool: String": key_part("notebookTool"), "content": "notebookContent"},
    "Post": {
        "postType": "postInfo.type",
        "lastModified": "postInfo.auditStamp",
        **_lifted("postInfo", "content"),
    },
    "QueryEntity": _lifted("querySubjects", "subjects"),
    "SchemaFieldEntity": {"fieldPath": lambda node: (split_column(node.urn) or (None, None))[1]},
    "SemanticModel": _WITHOUT_APPLICATIONS,
    "StructuredPropertyEntity": {
        "definition": "propertyDefinition",
        "settings": "structuredPropertySettings",
    },
    "Tag": {**_KEY_NAME, "editableProperties: EditableTagProperties": "tagProperties"},
    "Test": _lifted("testInfo", "category", "definition"),
    "VersionSet": {"latestVersion": "versionSetProperties.latest"},
}
