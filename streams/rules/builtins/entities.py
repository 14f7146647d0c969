"""What every catalogue starts with: platforms, a user, and types of data, entity and ownership."""

from collections.abc import Iterator

from streams.model.metamodel.registry import Model
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import ChangeType, Proposal, propose
from streams.model.urns.urn import ROOT_USER, SYSTEM_ACTOR, make_urn
from streams.rules.builtins.platforms import LOGICAL, PLATFORMS, SLASH_DELIMITED

_ROOT_USER_INFO = {"active": True, "displayName": "DataHub", "title": "DataHub Root User", "system": True}
_DATA_TYPES = {
    "string": ("String", "Plain text"),
    "number": ("Number", "A whole or fractional number"),
    "urn": ("Urn", "The URN of an entity"),
    "rich_text": ("Rich Text", "Text with Markdown formatting"),
    "date": ("Date", "A day, as YYYY-MM-DD"),
}
_OWNERSHIP_TYPES = {
    "technical_owner": ("Technical Owner", "Builds and runs the asset"),
    "business_owner": ("Business Owner", "Answers for what the asset means and how it is used"),
    "data_steward": ("Data Steward", "Looks after the asset's quality and governance"),
    "none": ("None", "An owner with no stated role"),
}


def builtin_proposals(model: Model) -> list[Proposal]:
    """Proposals that create each built-in aspect only where it is missing, so that a user's edit stays."""
    return [
        propose(urn, aspect, value, ChangeType.CREATE, headers={"If-None-Match": "*"})
        for urn, aspect, value in _builtins(model)
    ]


def name_delimiter(platform_urn: str) -> str:
    """What separates the parts of a dataset's name on this platform."""
    return "/" if platform_urn.removeprefix("urn:li:dataPlatform:") in SLASH_DELIMITED else "."


def _builtins(model: Model) -> Iterator[tuple[str, str, Json]]:
    for kind, platforms in PLATFORMS.items():
        for name, display_name in platforms.items():
            urn = make_urn("dataPlatform", name)
            info: Json = {"name": name, "displayName": display_name, "type": kind}
            if name in LOGICAL:
                info["logical"] = True
            yield urn, "dataPlatformInfo", info | {"datasetNameDelimiter": name_delimiter(urn)}
    yield ROOT_USER, "corpUserInfo", _ROOT_USER_INFO
    for name, (display_name, description) in _DATA_TYPES.items():
        info = {"qualifiedName": f"datahub.{name}", "displayName": display_name, "description": description}
        yield make_urn("dataType", f"datahub.{name}"), "dataTypeInfo", info
    for name in model.entities:
        info = {"qualifiedName": f"datahub.{name}", "displayName": name}
        yield make_urn("entityType", f"datahub.{name}"), "entityTypeInfo", info
    stamps = {field: {"time": 0, "actor": SYSTEM_ACTOR} for field in ("created", "lastModified")}
    for name, (display_name, description) in _OWNERSHIP_TYPES.items():
        info = {"name": display_name, "description": description}
        yield make_urn("ownershipType", f"__system__{name}"), "ownershipTypeInfo", info | stamps
