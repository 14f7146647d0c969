"""The queries that list one type of entity, and what tokens and bad input get from any list."""

import pytest

from streams.model.urns.urn import column_urn
from tests.support.graphql import only, urns
from tests.support.listings import (
    ANN,
    HITS,
    ITEMS,
    JOB,
    ORDERS,
    PRODUCT,
    SALES,
    field_of,
    folders,
    ids,
    listed,
    on,
)

LISTS = [
    ("listUsers", "users", "", ["ann", "datahub"]),
    ("listUsers", "users", 'query: "lee"', ["ann"]),
    ("listGroups", "groups", "", ["writers"]),
    ("listRoles", "roles", "", ["Editor"]),
    ("listTests", "tests", "", ["owned"]),
    ("listBusinessAttributes", "businessAttributes", "", ["vat"]),
    ("listOwnershipTypes", "ownershipTypes", 'query: "data steward"', ["__system__data_steward"]),
    ("listDomains", "domains", "", ["world", "sales"]),
    ("listDomains", "domains", "start: 1, count: 1", ["sales"]),
    ("listDomains", "domains", f'parentDomain: "{SALES}"', ["retail"]),
    ("getRootGlossaryTerms", "terms", "", ["b", "a"]),
    ("getRootGlossaryNodes", "nodes", "", ["money"]),
    ("getRootMetrics", "metrics", "", ["(urn:li:dataPlatform:dbt,shop,revenue)"]),
    ("getSemanticModels", "semanticModels", "", ["(urn:li:dataPlatform:dbt,shop,sales)"]),
    ("listPosts", "posts", "", ["home", "orders"]),
    ("listPosts", "posts", f'resourceUrn: "{ORDERS}"', ["orders"]),
    ("listGlobalViews", "views", "", ["all"]),
    ("listQueries", "queries", "", ["new", "other", "old"]),
    ("listQueries", "queries", f'datasetUrn: "{ORDERS}", source: MANUAL', ["old"]),
    ("listQueries", "queries", f"orFilters: {{and: {on('entities', column_urn(ORDERS, 'total'))}}}", ["new"]),
    ("listQueries", "queries", 'sortInput: {sortCriterion: {field: "createdAt"}}', ["old", "other", "new"]),
    ("searchDocuments", "documents", "", ["far", "his", "hers", "page", "guide"]),
    ("searchDocuments", "documents", 'query: "refund"', ["guide"]),
    ("searchDocuments", "documents", 'types: ["Runbook"]', ["guide"]),
    ("searchDocuments", "documents", "sourceType: EXTERNAL", ["far"]),
    ("searchDocuments", "documents", f'rootOnly: true, relatedAssets: "{ORDERS}"', ["his", "hers", "guide"]),
    ("searchDocuments", "documents", 'rootOnly: true, parentDocuments: "urn:li:document:guide"', ["page"]),
]


@pytest.mark.parametrize(("field", "member", "given", "expected"), LISTS)
def test_a_list_has_its_entities_in_order(ask, field, member, given, expected):
    assert listed(ask, field, member, given) == expected


def test_users_stages_and_settings(ask):
    assert urns(ask(f'{{ searchUsers(input: {{query: "ann", types: [DATASET]}}) {{ {HITS} }} }}')) == [ANN]
    assert ask("{ listLifecycleStages { name hideInSearch } }") == [{"name": "Draft", "hideInSearch": False}]
    assert ask("{ globalViewsSettings { defaultView } }") == {"defaultView": "urn:li:dataHubView:all"}


def test_my_views_are_those_that_the_tokens_actor_created(as_ann):
    assert listed(as_ann("read"), "listMyViews", "views") == ["hers", "all"]
    assert listed(as_ann("read"), "listMyViews", "views", "viewType: PERSONAL") == ["hers"]


def test_who_is_shown_which_documents(ask, as_ann):
    def related(ask):
        return ids(
            field_of(ask, ORDERS, "Dataset", "relatedDocuments(input: {}) { documents { urn } }")["documents"]
        )

    def searched(ask, **given):
        found = ask.with_input("searchAcrossEntities", HITS, types=["DOCUMENT"], **given)
        return sorted(ids(each["entity"] for each in found["searchResults"]))

    reader = as_ann("read")
    assert related(ask) == ["his", "hers", "note", "page", "guide"]
    assert related(reader) == ["hers", "note", "page", "guide"]
    assert listed(reader, "searchDocuments", "documents") == ["far", "hers", "page", "guide"]
    assert searched(ask) == ["far", "guide", "hers", "his", "page"]
    assert searched(reader) == ["far", "guide", "page"]
    assert searched(ask, orFilters=only("showInGlobalContext", "false")) == ["note"]
    assert len(searched(ask, searchFlags={"includeHiddenLifecycleStages": True})) == 7


def test_a_limited_token_lists_and_counts_only_its_urns(as_ann):
    ask = as_ann(f"read={ITEMS}", f"read={JOB}", f"read={SALES}", "read=urn:li:query:old")
    assert listed(ask, "listQueries", "queries") == ["old"]
    assert listed(ask, "searchDocuments", "documents") == listed(ask, "listUsers", "users") == []
    assert sorted(urns(field_of(ask, SALES, "Domain", f"entities {{ {HITS} }}"))) == [JOB, ITEMS]
    assert ask.entity(ITEMS, "container { entities { total } }") == {"container": {"entities": None}}
    assert field_of(ask, JOB, "DataJob", "runs { total }") == {"total": 0}
    assert folders(ask) == ([("urn:li:container:shop", 1, True)], 1, 1)
    assert ask("{ getEntityCounts(input: {types: DATASET}) { counts { count } } }") == {
        "counts": [{"count": 1}]
    }
    assert ask("{ globalViewsSettings { defaultView } }") == {"defaultView": None}
    in_products = ask.with_input(
        "bulkEntityDataProducts", "entities { dataProductAssociations { isOutputPort } }", urns=[JOB]
    )
    assert in_products == {"entities": [{"dataProductAssociations": []}]}
    for refused in (
        f'listDataProductAssets(urn: "{PRODUCT}", input: {{}})',
        f'bulkEntityDataProducts(input: {{urns: "{ORDERS}"}})',
        f'browsePaths(input: {{type: DATASET, urn: "{ORDERS}"}})',
        f'getSchemaBlame(input: {{datasetUrn: "{ORDERS}"}})',
    ):
        assert ask.error(f"{{ {refused} {{ __typename }} }}")[0] == 403


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("listUsers(input: {start: -1})", "start must not be negative"),
        (f'listDataProductAssets(urn: "{SALES}", input: {{}})', "is a domain, and not a dataProduct"),
        (f'listDataProductAssets(urn: "{PRODUCT}", input: {{filters: {on("isOutputPort", "yes")}}})', "true"),
        (f'getSchemaBlame(input: {{datasetUrn: "{ORDERS}", version: "two"}})', "such as 1.2.0"),
    ],
)
def test_bad_input_gets_an_error_that_names_the_cause(ask, call, cause):
    code, message = ask.error(f"{{ {call} {{ __typename }} }}")
    assert (code, cause in message) == (400, True)
