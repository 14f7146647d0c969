"""The mutations. Each is one transaction, recorded under the caller's actor."""

from collections.abc import Callable
from functools import partial
from uuid import uuid4

from streams.api.graphql.engine.fields import Fields, Table
from streams.api.graphql.engine.nodes import Request
from streams.errors import BadRequest
from streams.model.curation import (
    MAX_TARGETS,
    TAGS,
    TERMS,
    ChangeOwners,
    Describe,
    Edit,
    LabelKind,
    OwnerRole,
    Relabel,
    SetDomain,
    Target,
)
from streams.model.metamodel.schema import Json
from streams.model.privileges import Privilege
from streams.model.queries.lineage import Link
from streams.model.urns.urn import escape_part, make_urn


def _editing(read_edit: Callable[[Json], Edit], *names: str) -> Fields:
    """Gives one resolver to an edit's mutations, whether for one value or resource, or for several."""

    def mutate(request: Request, given: Json) -> bool:
        targets = [_target(each) for each in given.get("resources", [given])]
        request.services.curate(targets, read_edit(given))
        return True

    return dict.fromkeys(names, mutate)


def _target(given: Json) -> Target:
    if "subResourceType" in given and not given.get("subResource"):
        raise BadRequest("subResourceType needs a subResource: the path of a column")
    return Target(
        given["resourceUrn" if "resourceUrn" in given else "entityUrn"], given.get("subResource") or None
    )


def _urns(given: Json, name: str) -> tuple[str, ...]:
    return (given[name],) if name in given else tuple(given[f"{name}s"])


def _adding(kind: LabelKind, name: str) -> Callable[[Json], Edit]:
    return lambda given: Relabel(kind, add=_urns(given, name))


def _removing(kind: LabelKind, name: str) -> Callable[[Json], Edit]:
    return lambda given: Relabel(kind, remove=_urns(given, name))


def _new_owners(given: Json) -> Edit:
    shared = given.get("ownershipTypeUrn")
    roles = (
        OwnerRole(each["ownerUrn"], each.get("type"), each.get("ownershipTypeUrn", shared))
        for each in given.get("owners", [given])
    )
    return ChangeOwners(add=tuple(roles))


def _former_owners(given: Json) -> Edit:
    type_urn = given.get("ownershipTypeUrn")
    return ChangeOwners(remove=tuple(OwnerRole(urn, None, type_urn) for urn in _urns(given, "ownerUrn")))


def _create(entity_type: str, aspect: str, fixed: Json, request: Request, given: Json) -> str:
    if not given["name"].strip():
        raise BadRequest("name must not be empty")
    urn = make_urn(entity_type, escape_part(given.pop("id", None) or str(uuid4())))
    if "definition" in fixed:
        given["definition"] = given.pop("description", "")
    parent = given.get("parentNode", given.get("parentDomain"))
    return request.services.create(urn, aspect, fixed | given, parent)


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
        **_editing(_adding(TAGS, "tagUrn"), "addTag", "addTags", "batchAddTags"),
        **_editing(_removing(TAGS, "tagUrn"), "removeTag", "batchRemoveTags"),
        **_editing(_adding(TERMS, "termUrn"), "addTerm", "addTerms", "batchAddTerms"),
        **_editing(_removing(TERMS, "termUrn"), "removeTerm", "batchRemoveTerms"),
        **_editing(_new_owners, "addOwner", "addOwners", "batchAddOwners"),
        **_editing(_former_owners, "removeOwner", "batchRemoveOwners"),
        **_editing(
            lambda given: SetDomain(given.get("domainUrn")), "setDomain", "unsetDomain", "batchSetDomain"
        ),
        **_editing(lambda given: Describe(given["description"]), "updateDescription"),
        "createTag": partial(_create, "tag", "tagProperties", {}),
        "createDomain": partial(_create, "domain", "domainProperties", {}),
        "createGlossaryNode": partial(_create, "glossaryNode", "glossaryNodeInfo", {"definition": ""}),
        "createGlossaryTerm": partial(
            _create, "glossaryTerm", "glossaryTermInfo", {"definition": "", "termSource": "INTERNAL"}
        ),
        "updateLineage": _update_lineage,
    }
}
