"""A catalogue with something for every list, and ways to ask for those."""

import json

from streams.model.urns.urn import ROOT_USER, column_urn
from tests.support.aspects import column, owners, schema, tags
from tests.support.samples import dataset, upstreams

HITS = "total searchResults { entity { urn } }"
ORDERS, ITEMS, LOG = (dataset(name, "postgres") for name in ("shop.eu.orders", "shop.eu.items", "shop.log"))
MODEL, GONE, LOOSE = (
    dataset("Shop.orders", "dbt"),
    dataset("shop.gone", "postgres"),
    dataset("lake.x", "hive"),
)
FLOW = "urn:li:dataFlow:(airflow,nightly,prod)"
JOB = f"urn:li:dataJob:({FLOW},load)"
SEMANTIC = "urn:li:semanticModel:(urn:li:dataPlatform:dbt,shop,sales)"
REVENUE, NET = (f"urn:li:metric:(urn:li:dataPlatform:dbt,shop,{name})" for name in ("revenue", "net"))
V1, V2 = (f"urn:li:mlModel:(urn:li:dataPlatform:mlflow,churn{n},PROD)" for n in (1, 2))
VERSIONS = "urn:li:versionSet:(churn,mlModel)"
ANN, SALES, PRODUCT = "urn:li:corpuser:ann", "urn:li:domain:sales", "urn:li:dataProduct:orders"
TIER = "urn:li:structuredProperty:tier"
AREAS = 12


def at(time, actor=ANN):
    return {"time": time, "actor": actor}


def stamps(time, actor=ANN):
    return {"created": at(time, actor), "lastModified": at(time, actor)}


def term(name, **more):
    return {"glossaryTermInfo": {"name": name, "definition": "", "termSource": "INTERNAL", **more}}


def query(time, source, *subjects):
    return {
        "queryProperties": {"statement": {"value": "select 1"}, "source": source, **stamps(time)},
        "querySubjects": {"subjects": [{"entity": urn} for urn in subjects]},
    }


def view(time, kind, actor):
    postgres = [{"field": "platform", "value": "", "values": ["urn:li:dataPlatform:postgres"]}]
    definition = {"entityTypes": ["dataset"], "filter": {"or": [{"and": postgres}]}}
    return {"dataHubViewInfo": {"name": "V", "type": kind, "definition": definition, **stamps(time, actor)}}


def post(time, **more):
    content = {"title": "News", "type": "TEXT"}
    info = {"type": "ENTITY_ANNOUNCEMENT", "content": content, "created": 1, "lastModified": time}
    return {"postInfo": info | more}


def document(time, title="Guide", state="PUBLISHED", about=(ORDERS,), **more):
    info = {"title": title, "status": {"state": state}, "contents": {"text": "Text"}, **stamps(time)}
    return {"documentInfo": info | {"relatedAssets": [{"asset": urn} for urn in about], **more}}


def run(time, template, read=(), wrote=()):
    return {
        "dataProcessInstanceProperties": {"name": "run", "created": at(time)},
        "dataProcessInstanceRelationships": {"parentTemplate": template, "upstreamInstances": []},
        "dataProcessInstanceInput": {"inputs": list(read)},
        "dataProcessInstanceOutput": {"outputs": list(wrote)},
    }


def version(number):
    properties = {"versionSet": VERSIONS, "version": {"versionTag": f"v{number}"}, "sortId": f"A{number}"}
    return {"versionProperties": properties | {"isLatest": number == 2}}


def in_domain(urn):
    return {"domains": {"domains": [urn]}}


def under(kind, entities):
    return {f"urn:li:{kind}:{name}": aspects for name, aspects in entities.items()}


def path(*ids):
    return {"browsePathsV2": {"path": [{"id": each} for each in ids]}}


DEFINITIONS = {
    TIER: {
        "propertyDefinition": {
            "qualifiedName": "tier",
            "valueType": "urn:li:dataType:datahub.string",
            "entityTypes": ["urn:li:entityType:datahub.dataset"],
        },
        "structuredPropertySettings": {"showInSearchFilters": True},
    }
}
CATALOGUE = {
    ORDERS: {
        "datasetProperties": {"name": "orders", "description": "What each buyer paid"},
        "schemaMetadata": schema(column("buyer_id"), column("total")),
        "container": {"container": "urn:li:container:eu"},
        "applications": {"applications": ["urn:li:application:till"]},
        "browsePaths": {"paths": ["/prod/shop/eu"]},
        "globalTags": tags("pii"),
        "structuredProperties": {"properties": [{"propertyUrn": TIER, "values": [{"string": "gold"}]}]},
        "upstreamLineage": upstreams(LOG),
        **in_domain(SALES),
    },
    ITEMS: {"container": {"container": "urn:li:container:eu"}, **in_domain(SALES)},
    LOG: {"container": {"container": "urn:li:container:shop"}, "browsePaths": {"paths": ["/prod/shop"]}},
    GONE: {
        "status": {"removed": True},
        "container": {"container": "urn:li:container:eu"},
        **in_domain(SALES),
    },
    MODEL: {"siblings": {"siblings": [ORDERS], "primary": True}, **path("Shop")},
    LOOSE: path("shop"),
    JOB: {"dataJobInfo": {"name": "load", "type": {"string": "SQL"}}, **in_domain(SALES)},
    SEMANTIC: {"semanticModelInfo": {"name": "Sales"}},
    REVENUE: {"metricInfo": {"name": "Revenue", "semanticModel": SEMANTIC}},
    NET: {"metricInfo": {"name": "Net"}, "metricRelationships": {"parentMetric": REVENUE}},
    V1: version(1),
    V2: version(2),
    ANN: {
        "corpUserInfo": {"active": True, "displayName": "Ann Lee"},
        "groupMembership": {"groups": ["urn:li:corpGroup:writers"]},
    },
    PRODUCT: {
        "dataProductProperties": {
            "name": "Orders",
            "assets": [{"destinationUrn": ORDERS, "outputPort": True}, {"destinationUrn": JOB}],
        },
        **in_domain(SALES),
    },
    "urn:li:tag:pii": {"tagProperties": {"name": "Personal data"}},
    "urn:li:corpGroup:writers": {"corpGroupInfo": {"admins": [], "members": [], "groups": []}},
    "urn:li:dataHubRole:Editor": {"dataHubRoleInfo": {"name": "Editor", "description": "Edits"}},
    "urn:li:test:owned": {"testInfo": {"name": "Owned", "category": "c", "definition": {"type": "JSON"}}},
    "urn:li:businessAttribute:vat": {"businessAttributeInfo": {"name": "VAT", "fieldPath": "vat"}},
    "urn:li:lifecycleStageType:DRAFT": {
        "lifecycleStageTypeInfo": {"name": "Draft", "settings": {}, **stamps(1)}
    },
    "urn:li:globalSettings:0": {"globalSettingsInfo": {"views": {"defaultView": "urn:li:dataHubView:all"}}},
    **under(
        "container",
        {
            "shop": {"containerProperties": {"name": "shop"}},
            "eu": {
                "containerProperties": {"name": "eu"},
                "container": {"container": "urn:li:container:shop"},
            },
        },
    ),
    **under(
        "domain",
        {
            "sales": {"domainProperties": {"name": "Sales", "created": at(1)}},
            "world": {"domainProperties": {"name": "World", "created": at(2)}},
            "retail": {"domainProperties": {"name": "Retail", "parentDomain": SALES}},
        },
    ),
    **under(
        "glossaryNode",
        {
            "money": {"glossaryNodeInfo": {"name": "Money", "definition": ""}},
            "tax": {"glossaryNodeInfo": {"definition": "", "parentNode": "urn:li:glossaryNode:money"}},
        },
    ),
    **under(
        "glossaryTerm",
        {
            "a": term("Zone"),
            "b": term("Area"),
            "cost": term("Cost", parentNode="urn:li:glossaryNode:money"),
            "price": term("Price", parentNode="urn:li:glossaryNode:money"),
        },
    ),
    **under(
        "query",
        {
            "old": query(1, "MANUAL", ORDERS),
            "new": query(3, "SYSTEM", ORDERS, column_urn(ORDERS, "total")),
            "other": query(2, "MANUAL", LOG),
        },
    ),
    **under(
        "dataHubView",
        {
            "all": view(1, "GLOBAL", ANN),
            "hers": view(2, "PERSONAL", ANN),
            "his": view(3, "PERSONAL", ROOT_USER),
        },
    ),
    **under("post", {"home": post(2), "orders": post(1, target=ORDERS)}),
    **under(
        "document",
        {
            "guide": document(1, "Refunds") | {"subTypes": {"typeNames": ["Runbook"]}},
            "page": document(2, parentDocument={"document": "urn:li:document:guide"}),
            "note": document(3) | {"documentSettings": {"showInGlobalContext": False}},
            "hers": document(4, state="UNPUBLISHED")
            | {"ownership": {"owners": [{"owner": "urn:li:corpGroup:writers", "type": "NONE"}]}},
            "his": document(5, state="UNPUBLISHED") | {"ownership": owners("bob")},
            "draft": document(6) | {"status": {"lifecycleStage": "urn:li:lifecycleStageType:DRAFT"}},
            "far": document(7, about=[LOG], source={"sourceType": "EXTERNAL"}),
        },
    ),
    **under(
        "dataProcessInstance",
        {"first": run(1, JOB, [LOG], [ORDERS]), "second": run(2, JOB, [ORDERS]), "whole": run(3, FLOW)},
    ),
    # Area n has n charts.
    **{
        f"urn:li:chart:(looker,{area}_{number})": in_domain(f"urn:li:domain:area{area}")
        for area in range(AREAS)
        for number in range(area)
    },
}


def ids(entities):
    return [each["urn"].split(":", 3)[3] for each in entities]


def listed(ask, field, member, given=""):
    found = ask(f"{{ {field}(input: {{{given}}}) {{ total {member} {{ urn }} }} }}")
    assert "count:" in given or found["total"] == len(found[member])
    return ids(found[member])


def field_of(ask, urn, type_name, selection):
    (value,) = ask.entity(urn, f"... on {type_name} {{ {selection} }}").values()
    return value


def on(field, *values):
    return f'{{field: "{field}", values: {json.dumps(values)}}}'


def folders(ask, **given):
    selection = "total groups { name count hasSubGroups } metadata { totalNumEntities }"
    found = ask.with_input("browseV2", selection, **{"type": "DATASET"} | given)
    return (
        [tuple(each.values()) for each in found["groups"]],
        found["total"],
        found["metadata"]["totalNumEntities"],
    )
