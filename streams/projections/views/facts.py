"""Chooses, titles and orders the facts on an entity's page. An aspect not named here is still shown."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from msgspec import Struct

from streams.model.metamodel.registry import EntitySpec
from streams.model.metamodel.schema import Json
from streams.projections.views.readable import Fact, Reader, Value, label_of
from streams.projections.views.siblings import Group

# The main facts, in order: each title with its paths. `*` stands for any aspect.
_MAIN = {
    "Outcome": "dataProcessInstanceRunEvent.result.type",
    "Status": """dataProcessInstanceRunEvent.status assertionRunSummary.assertionStatus corpUserStatus.status
        incidentInfo.status.state mlModelDeploymentProperties.status dataContractStatus.state
        dataJobInfo.status""",
    "Started": "dataProcessInstanceProperties.created incidentInfo.startedAt",
    "Took": "dataProcessInstanceRunEvent.durationMillis",
    "Full name": "corpUserInfo.fullName",
    "Title": "corpUserEditableInfo.title corpUserInfo.title postInfo.content.title",
    "Email": "*.email",
    "Department": "corpUserInfo.departmentName",
    "Manager": "corpUserInfo.managerUrn",
    "Type": """chartInfo.type mlModelProperties.type assertionInfo.type incidentInfo.type *.dataType
        dataPlatformInfo.type propertyDefinition.valueType platformResourceInfo.resourceType
        dataJobInfo.type""",
    "Tested dataset": """assertionInfo.datasetAssertion.dataset assertionInfo.customAssertion.entity
        assertionInfo.entityUrn""",
    "Tested columns": "assertionInfo.datasetAssertion.fields assertionInfo.customAssertion.fields",
    "Test": "assertionInfo.datasetAssertion.nativeType assertionInfo.customAssertion.type",
    "Measure": "assertionInfo.datasetAssertion.aggregation",
    "Operator": "assertionInfo.datasetAssertion.operator",
    "Expected value": "assertionInfo.datasetAssertion.parameters.value.value",
    "Minimum": "assertionInfo.datasetAssertion.parameters.minValue.value",
    "Maximum": "assertionInfo.datasetAssertion.parameters.maxValue.value",
    "Version": "versionProperties.version.versionTag *.version.versionTag",
    "Address": """*.externalUrl chartInfo.chartUrl dashboardInfo.dashboardUrl glossaryTermInfo.sourceUrl
        postInfo.content.link""",
    "Source": "glossaryTermInfo.sourceRef",
    "Refreshed": "*.lastRefreshed",
    "Contents": "documentInfo.contents.text postInfo.content.description",
    "Definition": """viewProperties.viewLogic assertionInfo.datasetAssertion.logic
        assertionInfo.customAssertion.logic assertionInfo.sqlAssertion.statement""",
    "Compiled SQL": "viewProperties.formattedViewLogic",
    "Query": "queryProperties.statement.value chartQuery.rawQuery",
    "Transformations": "dataTransformLogic.transforms",
    "Subjects": "querySubjects.subjects incidentInfo.entities",
    "Charts": "dashboardInfo.charts dashboardInfo.chartEdges",
    "Dashboards": "dashboardInfo.dashboards",
    "Inputs": """*.inputs *.inputEdges *.inputDatasets *.inputDatasetEdges dashboardInfo.datasets
        dashboardInfo.datasetEdges *.sources""",
    "Outputs": "*.outputs *.outputEdges *.outputDatasets *.outputDatasetEdges",
    "Runs after": "*.inputDatajobs *.inputDatajobEdges dataProcessInstanceRelationships.upstreamInstances",
    "Assets": "dataProductProperties.assets documentInfo.relatedAssets",
    "Primary keys": "mlFeatureTableProperties.mlPrimaryKeys",
    "Features": "*.mlFeatures",
    "Training metrics": "*.trainingMetrics",
    "Online metrics": "*.onlineMetrics",
    "Hyperparameters": "*.hyperParams *.hyperParameters",
    "Trained by": "*.trainingJobs",
    "Used by": "*.downstreamJobs",
    "Deployments": "mlModelProperties.deployments",
    "Members": "corpGroupInfo.members",
    "Administrators": "corpGroupInfo.admins",
    "Groups": "*.groups nativeGroupMembership.nativeGroups",
    "Inherits from": "glossaryRelatedTerms.isRelatedTerms",
    "Contains": "glossaryRelatedTerms.hasRelatedTerms",
    "Values": "glossaryRelatedTerms.values propertyDefinition.allowedValues",
    "Related terms": "glossaryRelatedTerms.relatedTerms",
    "Applies to": "propertyDefinition.entityTypes",
}
TITLES = {path: title for title, paths in _MAIN.items() for path in paths.split()}

# The aspects and fields that are not listed as facts, by the reason.
_LEFT_OUT = {
    "in the heading": """status.removed siblings container dataPlatformInstance browsePaths browsePathsV2
        glossaryTermInfo.parentNode glossaryNodeInfo.parentNode domainProperties.parentDomain
        documentInfo.parentDocument dataProcessInstanceRelationships.parentTemplate dataJobInfo.flowUrn""",
    "drawn by themselves": """ownership globalTags glossaryTerms domains institutionalMemory deprecation
        structuredProperties""",
    "in the columns": """schemaMetadata.fields schemaMetadata.primaryKeys schemaMetadata.foreignKeys
        editableSchemaMetadata inputFields""",
    "on another tab": """upstreamLineage dataJobInputOutput.fineGrainedLineages datasetProfile
        datasetUsageStatistics assertionHealth incidentsSummary""",
    "for programs": """lineageProvenance schemaFieldAliases aliases semanticContent schemaMetadata.hash
        schemaMetadata.platform schemaMetadata.version schemaMetadata.schemaName schemaMetadata.dataset
        datahubIngestionCheckpoint.state assertionRunEvent.assertionUrn assertionRunEvent.asserteeUrn""",
}
LEFT_OUT = frozenset(path for paths in _LEFT_OUT.values() for path in paths.split())
_CUSTOM = "customProperties"


class Titled(Struct, frozen=True):
    title: str
    value: Value
    stored_on: str


class Facts(Struct, frozen=True):
    main: list[Titled]
    properties: list[Titled]  # the custom properties, as their producer named them
    details: list[Titled]  # all else: a record for each aspect
    mentions: set[str]


def facts_of(
    spec: EntitySpec, group: Group, can_read: Callable[[str], bool], headings: Collection[str | None]
) -> Facts:
    """Reads each sibling's aspects. `headings` are texts that the page has already, such as the name."""
    reader = Reader(can_read, LEFT_OUT | {f"{name}.{_CUSTOM}" for name in spec.aspects})
    main: dict[str, list[Titled]] = {title: [] for title in _MAIN}
    properties, details = [], []
    for member, name, value in _aspects(spec, group):
        rest = []
        for fact in reader.facts(spec.aspects[name], value):
            if title := TITLES.get(fact.path) or TITLES.get(f"*{fact.path.removeprefix(name)}"):
                _add(main[title], Titled(title, fact.value, member))
            elif not _repeats(fact, headings):
                rest.append((fact.label, fact.value))
        if rest and not (name == "subTypes" and len(value["typeNames"]) == 1):
            details.append(Titled(_title(spec, name), ("record", rest), member))
        custom = value.get(_CUSTOM, {})
        for key, text in sorted(custom.items() if isinstance(custom, dict) else [(_CUSTOM, custom)]):
            properties.append(Titled(key, reader.named(key, text) or ("text", ""), member))
    return Facts([each for same in main.values() for each in same], properties, details, reader.mentions)


def _aspects(spec: EntitySpec, group: Group) -> Iterator[tuple[str, str, Json]]:
    for member, entity in group.items():
        for name, aspect in spec.aspects.items():
            if name in entity.aspects and name not in LEFT_OUT and not aspect.is_key:
                yield member, name, entity.aspects[name].value()


def _add(same_title: list[Titled], new: Titled) -> None:
    """Joins an entity's lists, such as its `charts` and `chartEdges`, and leaves out a repeated value."""
    for place, old in enumerate(same_title):
        if old.value == new.value:
            return
        if old.stored_on == new.stored_on and old.value[0] == new.value[0] == "list":
            items: dict[str, Any] = {repr(item): item for item in (*old.value[1], *new.value[1])}
            same_title[place] = Titled(old.title, ("list", list(items.values())), old.stored_on)
            return
    same_title.append(new)


def _repeats(fact: Fact, headings: Collection[str | None]) -> bool:
    kind, content = fact.value
    is_name = fact.label in ("Name", "Title", "Display name")
    return (kind == "markdown" or is_name) and isinstance(content, str) and content in headings


def _title(spec: EntitySpec, aspect: str) -> str:
    """Gives "General" for a chart's `chartInfo`, and "Usage statistics" for its `chartUsageStatistics`."""
    own = aspect[len(spec.name) :] if aspect.lower().startswith(spec.name.lower()) else aspect
    if own in ("Info", "Properties"):
        return "General"
    if aspect.startswith("editable") or own == "EditableInfo":
        return "Edits"
    title = "Schema" if aspect == "schemaMetadata" else label_of(own if own[:1].isupper() else aspect)
    return f"{title} (latest)" if spec.aspects[aspect].is_timeseries else title
