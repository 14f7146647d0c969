"""The GraphQL names of the model's entity types, records and enums."""

import re
from collections.abc import Container
from itertools import chain, count

# DataHub's own names, by the short name of the record or enum.
_TYPE_NAMES = {
    "Actors": "Actor",
    "BrowsePathsV2": "BrowsePathV2",
    "CalendarInterval": "DateInterval",
    "CorpGroupEditableInfo": "CorpGroupEditableProperties",
    "DataProcessInstanceRunEvent": "DataProcessRunEvent",
    "DatasetFieldUsageCounts": "FieldUsageCounts",
    "DatasetUserUsageCounts": "UserUsageCounts",
    "DerivedMetricInput": "EntityEdge",
    "DocumentContents": "DocumentContent",
    "Edge": "EntityEdge",
    "FileUploadScenario": "UploadDownloadScenario",
    "GlossaryNodeInfo": "GlossaryNodeProperties",
    "HierarchyModuleParams": "HierarchyViewModuleParams",
    "ParentDocument": "DocumentParentDocument",
    "PropertyValue": "AllowedValue",
    "RelatedAsset": "DocumentRelatedAsset",
    "RelatedDocument": "DocumentRelatedDocument",
    "RunResultType": "DataProcessInstanceRunResultType",
    "Siblings": "SiblingProperties",
    "StructuredExecutionReport": "StructuredReport",
    "StructuredPropertyValueAssignment": "StructuredPropertiesEntry",
    "TimeStamp": "AuditStamp",
    # DataHub has these names for something else.
    **{
        name: f"{name}Record"
        for name in (
            "Container",
            "CorpUserStatus",
            "DataPlatformInstance",
            "InviteToken",
            "PolicyMatchCriterion",
            "PolicyMatchFilter",
        )
    },
}
_ENTITY_NAMES = {
    "corpuser": "CorpUser",
    "dataHubAccessToken": "AccessTokenMetadata",
    "dataHubExecutionRequest": "ExecutionRequest",
    "erModelRelationship": "ERModelRelationship",
    **{
        name: f"{name[0].upper()}{name[1:]}Entity"
        for name in (
            "dataType",
            "entityType",
            "inviteToken",
            "ownershipType",
            "query",
            "schemaField",
            "structuredProperty",
        )
    },
}
_ROOT_FIELDS = {
    "corpuser": "corpUser",
    "dataHubConnection": "connection",
    "dataHubExecutionRequest": "executionRequest",
    "dataHubView": "view",
}
_OF_DATAHUB = "com.linkedin."


def legal(text: str) -> str:
    """The text as a GraphQL name. An aspect or an entity type can have a name that is none."""
    name = re.sub(r"\W", "_", text, flags=re.ASCII)
    return name if re.match(r"(?!__)[A-Za-z_]", name) else f"x{name}"


def capitalised(name: str) -> str:
    return name[:1].upper() + name[1:]


def is_of_datahub(full_name: str) -> bool:
    return full_name.startswith(_OF_DATAHUB)


def type_name(full_name: str) -> str:
    """The name that a record or an enum should have, if that is free."""
    short = legal(full_name.rpartition(".")[2])
    if not is_of_datahub(full_name):
        return short
    return _TYPE_NAMES.get(short) or re.sub(r"^Editable(\w+)Properties$", r"\1EditableProperties", short)


def qualified_name(full_name: str) -> str:
    """The name for a record or an enum whose own is taken: `AcmeOwner` for `com.acme.Owner`."""
    return legal("".join(map(capitalised, full_name.split(".")[-2:])))


def entity_name(entity_type: str) -> str:
    return _ENTITY_NAMES.get(entity_type) or re.sub("^Ml(?=[A-Z])", "ML", capitalised(legal(entity_type)))


def root_field(entity_type: str) -> str:
    return _ROOT_FIELDS.get(entity_type) or legal(entity_type)


def first_free(taken: Container[str], *names: str) -> str:
    """The first of the names that is not taken, or else the last with a number."""
    return next(name for name in chain(names, (f"{names[-1]}{n}" for n in count(2))) if name not in taken)
