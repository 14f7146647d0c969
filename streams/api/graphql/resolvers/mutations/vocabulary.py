"""Mutations of what assets are labelled with: tags, the glossary, domains, products and the like."""

from streams.api.graphql.engine.fields import Table
from streams.api.graphql.resolvers.mutations.shapes import (
    creating,
    deleting,
    editing,
    named,
    picked,
    updating,
)
from streams.model.curation import ChangeItems, Edit, Move, Require, SetDomain, SetFields
from streams.model.metamodel.schema import Json

_GLOSSARY = ("glossaryTerm", "glossaryNode")
_RELATED = {"isA": "isRelatedTerms", "hasA": "hasRelatedTerms"}


def _defined(given: Json) -> Json:
    return picked(given, "name", definition="description")


def _add_related(given: Json) -> list[Edit]:
    terms, array = given["termUrns"], _RELATED[given["relationshipType"]]
    return [Require(terms, ("glossaryTerm",)), ChangeItems("glossaryRelatedTerms", (array,), add=terms)]


def _remove_related(given: Json) -> list[Edit]:
    terms, array = given["termUrns"], _RELATED[given["relationshipType"]]
    return [ChangeItems("glossaryRelatedTerms", (array,), remove=terms)]


def _properties(given: Json) -> Json:
    return named(given["properties"])


def _in_domain(given: Json) -> list[Edit]:
    return [SetDomain(given.get("domainUrn"))]


def _attribute(given: Json) -> Json:
    info = picked(given, "name", "description", fieldPath="name")
    if "type" in given:
        record = "Record" if given["type"] == "STRUCT" else given["type"].capitalize()
        info["type"] = {"type": {f"com.linkedin.schema.{record}Type": {}}}
    return info


FIELDS: Table = {
    "Mutation": {
        "createTag": creating("tag", "tagProperties", named, owned=True),
        "setTagColor": editing(lambda it: [SetFields("tagProperties", picked(it, "colorHex"))], "tag"),
        "deleteTag": deleting("tag"),
        "createGlossaryTerm": creating(
            "glossaryTerm", "glossaryTermInfo", _defined, parent="parentNode", owned=True
        ),
        "createGlossaryNode": creating(
            "glossaryNode", "glossaryNodeInfo", _defined, parent="parentNode", owned=True
        ),
        "updateParentNode": editing(lambda it: [Move(it.get("parentNode"))], *_GLOSSARY),
        "addRelatedTerms": editing(_add_related),
        "removeRelatedTerms": editing(_remove_related),
        "deleteGlossaryEntity": deleting(*_GLOSSARY),
        "createDomain": creating("domain", "domainProperties", named, parent="parentDomain", owned=True),
        "moveDomain": editing(lambda it: [Move(it.get("parentDomain"))], "domain"),
        "deleteDomain": deleting("domain"),
        "createDataProduct": creating(
            "dataProduct", "dataProductProperties", _properties, _in_domain, owned=True
        ),
        "updateDataProduct": updating(lambda it: [SetFields("dataProductProperties", named(it))]),
        "deleteDataProduct": deleting("dataProduct"),
        "createApplication": creating(
            "application", "applicationProperties", _properties, _in_domain, owned=True
        ),
        "updateApplication": updating(lambda it: [SetFields("applicationProperties", named(it))]),
        "deleteApplication": deleting("application"),
        "createOwnershipType": creating("ownershipType", "ownershipTypeInfo", named),
        "updateOwnershipType": updating(lambda it: [SetFields("ownershipTypeInfo", named(it))]),
        "deleteOwnershipType": deleting("ownershipType"),
        "createBusinessAttribute": creating(
            "businessAttribute", "businessAttributeInfo", _attribute, owned=True
        ),
        "updateBusinessAttribute": updating(lambda it: [SetFields("businessAttributeInfo", _attribute(it))]),
        "deleteBusinessAttribute": deleting("businessAttribute"),
    }
}
