"""Mutations of what is said about an asset: its name, description, links, status, lineage and versions."""

from uuid import uuid4

from streams.api.graphql.engine.fields import Table
from streams.api.graphql.engine.nodes import Request
from streams.api.graphql.resolvers.mutations.shapes import editing, picked, text_map
from streams.errors import BadRequest
from streams.model.curation import (
    MAX_TARGETS,
    ChangeItem,
    ChangeItems,
    Describe,
    Edit,
    LinkVersion,
    Now,
    Rename,
    Require,
    SetFields,
    SetRemoved,
    SetStage,
    Target,
    UnlinkVersion,
)
from streams.model.metamodel.schema import Json
from streams.model.privileges import Privilege
from streams.model.queries.lineage import Link
from streams.model.urns.urn import escape_part, make_urn

_LINKS, _LINK_KEY = "institutionalMemory", ("url", "description")


def _link(given: Json) -> Json:
    if not given["linkUrl"].strip():
        raise BadRequest("linkUrl must not be empty")
    return picked(given, "settings", url="linkUrl", description="label")


def _add_link(given: Json) -> list[Edit]:
    new, changed = {"createStamp": Now.STAMP}, {"updateStamp": Now.STAMP}
    return [ChangeItems(_LINKS, ("elements",), [_link(given)], (), _LINK_KEY, new, changed)]


def _update_link(given: Json) -> list[Edit]:
    current = picked(given, url="currentUrl", description="currentLabel")
    return [ChangeItem(_LINKS, "elements", current, _link(given) | {"updateStamp": Now.STAMP})]


def _remove_link(given: Json) -> list[Edit]:
    link = picked(given, url="linkUrl", description="label")
    return [ChangeItems(_LINKS, ("elements",), remove=[link], key=tuple(link))]


def deprecation(given: Json) -> list[Edit]:
    fields = {name: given.get(name) for name in ("deprecated", "decommissionTime", "replacement")}
    return [SetFields("deprecation", fields | {"note": given.get("note", ""), "actor": Now.ACTOR})]


def _display(given: Json) -> list[Edit]:
    aspect = "displayProperties"
    return [SetFields(aspect, picked(given, "colorHex")), SetFields(aspect, given.get("icon", {}), ("icon",))]


def _logical_parent(given: Json) -> list[Edit]:
    if "parentUrn" not in given:
        return [SetFields("logicalParent", {"parent": None})]
    edge = {"destinationUrn": given["parentUrn"], "created": Now.STAMP, "lastModified": Now.STAMP}
    return [Require([given["parentUrn"]]), SetFields("logicalParent", {"parent": edge})]


def _operation(given: Json) -> list[Edit]:
    point = picked(given, "operationType", "customOperationType", "sourceType", "numAffectedRows")
    # The message id keeps two reports of one millisecond apart.
    point |= {"timestampMillis": Now.TIME, "messageId": str(uuid4()), "actor": Now.ACTOR}
    point["lastUpdatedTimestamp"] = given.get("timestampMillis", Now.TIME)
    if "customProperties" in given:
        point["customProperties"] = text_map(given["customProperties"])
    if "partition" in given:
        point["partitionSpec"] = {"type": "PARTITION", "partition": given["partition"]}
    return [SetFields("operation", point)]


def _link_version(request: Request, given: Json) -> str:
    fields = picked(given, "comment") | {"version": {"versionTag": given["version"]}}
    if "sourceTimestamp" in given:
        creator = given.get("sourceCreator") and make_urn("corpuser", escape_part(given["sourceCreator"]))
        fields["sourceCreatedTimestamp"] = {"time": given["sourceTimestamp"], "actor": creator or Now.ACTOR}
    request.services.curate([Target(given["linkedEntity"])], LinkVersion(given["versionSet"], fields))
    return str(given["versionSet"])


def _unlink_version(request: Request, given: Json) -> str:
    if not given.keys() >= {"versionSet", "unlinkedEntity"}:
        raise BadRequest("versionSet and unlinkedEntity are both needed")
    request.services.curate([Target(given["unlinkedEntity"])], UnlinkVersion(given["versionSet"]))
    return str(given["versionSet"])


def _update_lineage(request: Request, given: Json) -> bool:
    add, remove = (
        [Link(edge["upstreamUrn"], edge["downstreamUrn"]) for edge in given.get(name, ())]
        for name in ("edgesToAdd", "edgesToRemove")
    )
    if len(add) + len(remove) > MAX_TARGETS:
        raise BadRequest(f"one edit can have {MAX_TARGETS} edges, and this has {len(add) + len(remove)}")
    ends = [urn for link in (*add, *remove) for urn in (link.upstream, link.downstream)]
    request.services.authorizer.require(Privilege.EDIT_LINEAGE, ends)  # a 403 comes before any other fault
    request.services.edit_lineage(add, remove)
    return True


FIELDS: Table = {
    "Mutation": {
        "updateName": editing(lambda it: [Rename(**picked(it, "name"))]),
        "updateDescription": editing(lambda it: [Describe(it["description"])]),
        "addLink": editing(_add_link),
        "upsertLink": editing(_add_link),
        "updateLink": editing(_update_link),
        "removeLink": editing(_remove_link),
        "updateDeprecation": editing(deprecation),
        "batchUpdateDeprecation": editing(deprecation),
        "batchUpdateSoftDeleted": editing(lambda it: [SetRemoved(it["deleted"])]),
        "setLifecycleStage": editing(lambda it: [SetStage(it.get("lifecycleStageUrn"))]),
        "updateDisplayProperties": editing(_display),
        "updateEmbed": editing(lambda it: [SetFields("embed", picked(it, "renderUrl"))]),
        "setLogicalParent": editing(_logical_parent),
        "reportOperation": editing(_operation),
        "linkAssetVersion": _link_version,
        "unlinkAssetVersion": _unlink_version,
        "updateLineage": _update_lineage,
    }
}
