"""Mutations of what people write in the catalogue itself: documents, queries, views and posts."""

from streams.api.graphql.engine.fields import Table
from streams.api.graphql.engine.nodes import Request
from streams.api.graphql.resolvers.mutations.shapes import (
    column_of,
    creating,
    deleting,
    editing,
    named,
    picked,
    updating,
)
from streams.model.curation import Edit, Move, Now, Require, SetFields, SetRemoved
from streams.model.metamodel.schema import Json
from streams.model.queries.filters import parse_criterion
from streams.model.urns.urn import column_urn

_DOCUMENT = "documentInfo"


def _document(given: Json) -> Json:
    info = picked(given, "title", "contents")
    for array, member in (("relatedAssets", "asset"), ("relatedDocuments", "document")):
        if array in given:
            info[array] = [{member: urn} for urn in dict.fromkeys(given[array])]
    return info | ({"status": {"state": given["state"]}} if "state" in given else {})


def _new_document(given: Json) -> Json:
    return _document({"state": "UNPUBLISHED"} | given) | {"source": {"sourceType": "NATIVE"}}


def _document_extras(given: Json) -> list[Edit]:
    settings = {"showInGlobalContext": True} | given.get("settings", {})
    return [SetFields("documentSettings", settings), *(_sub_type(given) if "subType" in given else ())]


def _change_document(given: Json) -> list[Edit]:
    return [SetFields(_DOCUMENT, _document(given)), *(_sub_type(given) if "subType" in given else ())]


def _sub_type(given: Json) -> list[Edit]:
    return [SetFields("subTypes", {"typeNames": [given["subType"]] if "subType" in given else []})]


def _query(given: Json) -> Json:
    properties = given.get("properties", {})
    return {name: properties[name] for name in ("name", "description", "statement") if name in properties}


def _subjects(given: Json) -> list[Edit]:
    if "subjects" not in given:
        return []
    urns = dict.fromkeys(subject["datasetUrn"] for subject in given["subjects"])
    return [SetFields("querySubjects", {"subjects": [{"entity": urn} for urn in urns]})]


def _view(given: Json) -> Json:
    info = named(given) | picked(given, type="viewType")
    if definition := given.get("definition"):
        criteria = [
            {
                "field": it.field,
                "values": list(it.values),
                "condition": it.condition.value,
                "negated": it.negated,
            }
            for it in map(parse_criterion, definition["filter"]["filters"])
        ]
        branches = [criteria] if definition["filter"]["operator"] == "AND" else [[it] for it in criteria]
        stored = {"or": [{"and": branch} for branch in branches]}
        info["definition"] = {"entityTypes": definition["entityTypes"], "filter": stored}
    return info


def _post(given: Json) -> Json:
    content = picked(given["content"], "title", "description", "link", "media", type="contentType")
    info = {"type": given["postType"], "content": content, "auditStamp": Now.STAMP}
    if urn := given.get("resourceUrn"):
        info["target"] = column_urn(urn, column) if (column := column_of(given)) else urn
    return info


def _create_post(request: Request, given: Json) -> bool:
    about = [Require([given["resourceUrn"]])] if given.get("resourceUrn") else []
    creating("post", "postInfo", _post, lambda _: about)(request, given)
    return True


FIELDS: Table = {
    "Mutation": {
        "createDocument": creating(
            "document", _DOCUMENT, _new_document, _document_extras, parent="parentDocument", owned=True
        ),
        "updateDocumentContents": editing(_change_document),
        "updateDocumentRelatedEntities": editing(_change_document),
        "updateDocumentStatus": editing(_change_document),
        "updateDocumentSubType": editing(_sub_type, "document"),
        "updateDocumentSettings": editing(
            lambda it: [SetFields("documentSettings", picked(it, "showInGlobalContext"))]
        ),
        "moveDocument": editing(lambda it: [Move(it.get("parentDocument"))], "document"),
        "deleteDocument": editing(lambda _: [SetRemoved(True, with_descendants=True)], "document"),
        "createQuery": creating(
            "query", "queryProperties", lambda it: _query(it) | {"source": "MANUAL"}, _subjects
        ),
        "updateQuery": updating(lambda it: [SetFields("queryProperties", _query(it)), *_subjects(it)]),
        "deleteQuery": deleting("query", with_references=False),
        "createView": creating("dataHubView", "dataHubViewInfo", _view),
        "updateView": updating(lambda it: [SetFields("dataHubViewInfo", _view(it))]),
        "deleteView": deleting("dataHubView"),
        "createPost": _create_post,
        "updatePost": editing(lambda it: [SetFields("postInfo", _post(it))]),
        "deletePost": deleting("post", with_references=False),
    }
}
