"""The past of a schema and of a document, as their timelines give it."""

import re
from collections.abc import Sequence

from streams.api.graphql.engine.fields import Table
from streams.api.graphql.engine.limits import page_of
from streams.api.graphql.engine.nodes import Node, Request
from streams.api.graphql.resolvers.lookups import parameters_reply, readable
from streams.errors import BadRequest
from streams.model.metamodel.schema import Json
from streams.model.text import quoted
from streams.model.urns.columns import column_id
from streams.projections.events.records import Category
from streams.projections.views.timeline import TimelineEvent, Transaction

_VERSION = re.compile(r"([0-9]{1,9})\.([0-9]{1,9})\.([0-9]{1,9})(?:-computed)?")
_OF_EXISTENCE = {"CREATE": "CREATED", "SOFT_DELETE": "DELETED"}
# By the word in the parameters `oldTitle`, `newTitle` and so on.
_OF_PARTS = {
    "Title": "TITLE_CHANGED",
    "Content": "TEXT_CHANGED",
    "Parent": "PARENT_CHANGED",
    "State": "STATE_CHANGED",
}


def _schema_changes(request: Request, given: Json) -> list[Transaction]:
    return request.services.timeline_of(readable(request, given["datasetUrn"]), [Category.TECHNICAL_SCHEMA])


def _versions(request: Request, given: Json) -> Json | None:
    versions = [_version(each) for each in reversed(_schema_changes(request, given))]
    return {"latestVersion": versions[0], "semanticVersionList": versions} if versions else None


def _blame(request: Request, given: Json) -> Json:
    transactions = _schema_changes(request, given)
    if "version" in given:
        last = _number(given["version"])
        transactions = [each for each in transactions if _number(each.sem_ver) <= last]
    if not transactions:
        return {}
    return {"version": _version(transactions[-1]), "schemaFieldBlameList": _last_changes(transactions)}


def _last_changes(transactions: Sequence[Transaction]) -> list[Json]:
    """The last change to each column that is left after these transactions."""
    columns: dict[str, Json] = {}
    for transaction in transactions:
        for event in transaction.change_events:
            columns.pop(column_id(event.parameters["fieldPath"]), None)
            if event.operation != "REMOVE":
                path = event.parameters.get("newFieldPath") or event.parameters["fieldPath"]
                columns[column_id(path)] = {
                    "fieldPath": path,
                    "schemaFieldChange": _change(transaction, event),
                }
    return [columns[name] for name in sorted(columns)]


def _change(transaction: Transaction, event: TimelineEvent) -> Json:
    version = _version(transaction)["semanticVersion"]
    return {
        "timestampMillis": transaction.timestamp,
        "lastSemanticVersion": version,
        "versionStamp": transaction.version_stamp,
        "changeType": event.operation,
        "lastSchemaFieldChange": f"{'Added' if event.operation == 'ADD' else 'Modified'} in v{version}",
    }


def _version(transaction: Transaction) -> Json:
    return {
        "semanticVersion": transaction.sem_ver.removesuffix("-computed"),
        "semanticVersionTimestamp": transaction.timestamp,
        "versionStamp": transaction.version_stamp,
    }


def _number(version: str) -> tuple[int, ...]:
    if (parts := _VERSION.fullmatch(version)) is None:
        raise BadRequest(f"the version {quoted(version)} is not one such as 1.2.0")
    return tuple(map(int, parts.groups()))


def _document_changes(node: Node, given: Json) -> list[Json] | None:
    """It costs a query for each document."""
    limit = page_of(given, 50, "limit")[1]
    if not node.services.authorizer.can_read(node.urn):
        return None
    node.request.budget.count_read()
    start, end = given.get("startTimeMillis", 0), given.get("endTimeMillis")
    changes = [
        {
            "changeType": kind,
            "description": event.description,
            "actor": event.audit_stamp["actor"],
            "timestamp": transaction.timestamp,
            "details": parameters_reply(event.parameters),
        }
        for transaction in node.services.timeline_of(node.urn, None, start=start, end=end)
        for event in transaction.change_events
        if (kind := _kind_of(event))
    ]
    return changes[::-1][:limit]


def _kind_of(event: TimelineEvent) -> str | None:
    if event.category == Category.RELATED_ENTITIES:
        is_asset = event.description.startswith("Related asset")
        return "RELATED_ASSETS_CHANGED" if is_asset else "RELATED_DOCUMENTS_CHANGED"
    changed = (
        kind for part, kind in _OF_PARTS.items() if event.parameters.keys() & {f"old{part}", f"new{part}"}
    )
    return next(changed, _OF_EXISTENCE.get(event.operation))


FIELDS: Table = {
    "Query": {"getSchemaVersionList": _versions, "getSchemaBlame": _blame},
    "Document": {
        '"Newest first." '
        "changeHistory(startTimeMillis: Long, endTimeMillis: Long, limit: Int): [DocumentChange]": (
            _document_changes
        )
    },
}
