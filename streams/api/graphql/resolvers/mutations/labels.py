"""Mutations that put tags, terms, owners, a domain, applications and data products on assets."""

from streams.api.graphql.engine.fields import Fields, Table
from streams.api.graphql.resolvers.mutations.shapes import ReadEdits, editing, owner_roles
from streams.model.curation import (
    TAGS,
    TERMS,
    ChangeItems,
    ChangeOwners,
    ChangeProducts,
    Edit,
    OwnerRole,
    Relabel,
    Require,
    SetDomain,
    SetFields,
)
from streams.model.metamodel.schema import Json


def _all(read_edits: ReadEdits, *names: str) -> Fields:
    """Gives one resolver to an edit's mutations, whether for one value or resource, or for several."""
    return dict.fromkeys(names, editing(read_edits))


def _urns(given: Json, name: str) -> tuple[str, ...]:
    return (given[name],) if name in given else tuple(given.get(f"{name}s", ()))


def _new_owners(given: Json) -> list[Edit]:
    return [ChangeOwners(add=owner_roles(given.get("owners", [given]), given.get("ownershipTypeUrn")))]


def _former_owners(given: Json) -> list[Edit]:
    type_urn = given.get("ownershipTypeUrn")
    return [ChangeOwners(remove=tuple(OwnerRole(urn, None, type_urn) for urn in _urns(given, "ownerUrn")))]


def _set_application(given: Json) -> list[Edit]:
    """As in DataHub, an application is added beside the others, and none removes them all."""
    if not (urns := _urns(given, "applicationUrn")):
        return [SetFields("applications", {"applications": []})]
    return [Require(urns, ("application",)), ChangeItems("applications", ("applications",), add=urns)]


def _attribute(given: Json) -> Json:
    return {"businessAttribute": {"businessAttributeUrn": given["businessAttributeUrn"]}}


FIELDS: Table = {
    "Mutation": {
        **_all(lambda it: [Relabel(TAGS, add=_urns(it, "tagUrn"))], "addTag", "addTags", "batchAddTags"),
        **_all(lambda it: [Relabel(TAGS, remove=_urns(it, "tagUrn"))], "removeTag", "batchRemoveTags"),
        **_all(lambda it: [Relabel(TERMS, add=_urns(it, "termUrn"))], "addTerm", "addTerms", "batchAddTerms"),
        **_all(lambda it: [Relabel(TERMS, remove=_urns(it, "termUrn"))], "removeTerm", "batchRemoveTerms"),
        **_all(_new_owners, "addOwner", "addOwners", "batchAddOwners"),
        **_all(_former_owners, "removeOwner", "batchRemoveOwners"),
        **_all(lambda it: [SetDomain(it.get("domainUrn"))], "setDomain", "unsetDomain", "batchSetDomain"),
        "batchSetApplication": editing(_set_application),
        "batchUnsetApplication": editing(
            lambda it: [ChangeItems("applications", ("applications",), remove=[it["applicationUrn"]])]
        ),
        "batchSetDataProduct": editing(
            lambda it: [ChangeProducts(_urns(it, "dataProductUrn"), replace=True)]
        ),
        "batchAddToDataProducts": editing(lambda it: [ChangeProducts(add=it["dataProductUrns"])]),
        "batchRemoveFromDataProducts": editing(lambda it: [ChangeProducts(remove=it["dataProductUrns"])]),
        "addBusinessAttribute": editing(
            lambda it: [
                Require([it["businessAttributeUrn"]], ("businessAttribute",)),
                SetFields("businessAttributes", _attribute(it)),
            ]
        ),
        "removeBusinessAttribute": editing(
            lambda it: [SetFields("businessAttributes", {"businessAttribute": None}, only_if=_attribute(it))]
        ),
    }
}
