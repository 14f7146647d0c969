"""The mutations of assertions, incidents and contracts."""

from streams.api.graphql.engine.fields import Table
from streams.api.graphql.engine.nodes import Request
from streams.api.graphql.resolvers.entity_departures import INCIDENT_PRIORITIES
from streams.api.graphql.resolvers.mutations.shapes import picked, text_map
from streams.errors import BadRequest
from streams.model.metamodel.schema import Json
from streams.model.privileges import Privilege
from streams.model.urns.urn import column_urn, escape_part, make_urn


def _define(request: Request, given: Json) -> str:
    entity, platform = given["entityUrn"], given["platform"]
    request.services.authorizer.require(Privilege.WRITE, [entity])  # a 403 comes before any other fault
    if not any(platform.values()):
        raise BadRequest("platform needs a urn or a name")
    custom = picked(given, "type", "logic", "scope", "aggregation", "operator", "parameters", "nativeType")
    custom["entity"] = entity
    if paths := dict.fromkeys(filter(None, (given.get("fieldPath"), *given.get("fieldPaths", ())))):
        columns = [column_urn(entity, path) for path in paths]
        custom |= {"field": columns[0], "fields": columns}
    if "nativeParameters" in given:
        custom["nativeParameters"] = text_map(given["nativeParameters"])
    info = {"type": "CUSTOM", "entityUrn": entity, "customAssertion": custom}
    return request.services.upsert_assertion(
        given.get("urn"),
        info | picked(given, "description", "externalUrl"),
        platform.get("urn") or make_urn("dataPlatform", escape_part(platform["name"])),
    )


def _report_result(request: Request, given: Json) -> bool:
    sent = given["result"]
    result = picked(
        sent, "type", "externalUrl", "rowCount", "missingCount", "unexpectedCount", "actualAggValue"
    )
    if "properties" in sent:
        result["nativeResults"] = text_map(sent["properties"])
    if sent["type"] == "FAILURE":
        result |= picked(sent, "severity")
    if sent["type"] == "ERROR" and (error := sent.get("error")):
        result["error"] = {"type": error["type"], "properties": {"message": error["message"]}}
    request.services.report_result(given["urn"], result, sent.get("timestampMillis"))
    return True


def _delete_assertion(request: Request, given: Json) -> bool:
    request.services.delete_assertion(given["urn"])
    return True


def _incident_fields(given: Json) -> Json:
    fields = picked(given, "type", "customType", "title", "description", "startedAt", "source", "status")
    if resources := picked(given, "resourceUrn", "resourceUrns"):
        first = [resources["resourceUrn"]] if "resourceUrn" in resources else []
        fields["entities"] = [*first, *resources.get("resourceUrns", ())]
    if "assigneeUrns" in given:
        fields["assignees"] = given["assigneeUrns"]
    if "priority" in given:
        fields["priority"] = INCIDENT_PRIORITIES.index(given["priority"])
    return fields


def _update_incident(request: Request, given: Json) -> bool:
    request.services.update_incident(given["urn"], _incident_fields(given))
    return True


def _update_status(request: Request, given: Json) -> bool:
    request.services.update_incident(given["urn"], {"status": picked(given, "state", "stage", "message")})
    return True


def _upsert_contract(request: Request, given: Json) -> str:
    properties = {"entity": given["entityUrn"]} | {
        part: [{"assertion": each["assertionUrn"]} for each in listed]
        for part, listed in picked(given, "freshness", "schema", "dataQuality").items()
    }
    status = given.get("state", "ACTIVE")
    return request.services.upsert_contract(given.get("urn"), given.get("id"), properties, status)


FIELDS: Table = {
    "Mutation": {
        "upsertCustomAssertion(urn: String, input: UpsertCustomAssertionInput!): Assertion": _define,
        "reportAssertionResult(urn: String!, result: AssertionResultInput!): Boolean": _report_result,
        '"Erases it with its runs. Needs the delete privilege." deleteAssertion(urn: String!): Boolean': (
            _delete_assertion
        ),
        "raiseIncident(input: RaiseIncidentInput!): String": (
            lambda request, given: request.services.raise_incident(_incident_fields(given))
        ),
        "updateIncident(urn: String!, input: UpdateIncidentInput!): Boolean": _update_incident,
        "updateIncidentStatus(urn: String!, input: IncidentStatusInput!): Boolean": _update_status,
        "upsertDataContract(urn: String, input: UpsertDataContractInput!): DataContract": _upsert_contract,
    }
}
