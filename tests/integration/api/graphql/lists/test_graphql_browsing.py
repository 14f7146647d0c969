"""Folders, counts, facets and the values that a search matched."""

from tests.support.listings import LOG, TIER, folders


def test_browsing_goes_down_through_containers_and_names(ask, monkeypatch):
    monkeypatch.setattr("streams.search.query.queries._VALUES_AT_ONCE", 2)
    shop, eu = "urn:li:container:shop", "urn:li:container:eu"
    assert folders(ask) == ([(shop, 3, True), ("Shop", 1, False), ("shop", 1, False)], 3, 5)
    assert folders(ask, start=1, count=1) == ([("Shop", 1, False)], 3, 5)
    assert folders(ask, path=[shop]) == ([(eu, 2, False)], 1, 2)
    assert folders(ask, path=[shop], query="items") == ([(eu, 1, False)], 1, 1)
    assert folders(ask, path=[shop, eu]) == folders(ask, type="TAG") == ([], 0, 0)
    assert folders(ask, viewUrn="urn:li:dataHubView:all")[0] == [(shop, 3, True)]
    named = ask.with_input("browseV2", "groups { entity { name } }", types=["DATASET"], count=2)
    assert named["groups"] == [{"entity": {"name": "shop"}}, {"entity": None}]


def test_the_older_browse_pages_through_folders_and_then_entities(ask):
    def page(**given):
        selection = "total groups { name count } entities { urn } metadata { totalNumEntities }"
        return ask.with_input("browse", selection, type="DATASET", path=["prod", "shop"], **given)

    both = {"groups": [{"name": "eu", "count": 1}], "entities": [{"urn": LOG}]}
    both |= {"total": 2, "metadata": {"totalNumEntities": 2}}
    assert (page(), page(count=1), page(start=1)) == (both, both | {"entities": []}, both | {"groups": []})
    assert ask.with_input("browsePaths", "path", type="DATASET", urn=LOG) == [{"path": ["prod", "shop"]}]


def test_counts_and_quick_filters(ask):
    counts = ask(
        "{ getEntityCounts(input: {types: [DATASET, NOTEBOOK, CORP_USER]}) { counts { entityType count } } }"
    )
    assert [tuple(it.values()) for it in counts["counts"]] == [
        ("DATASET", 5),
        ("NOTEBOOK", 0),
        ("CORP_USER", 2),
    ]
    viewed = ask(
        '{ getEntityCounts(input: {viewUrn: "urn:li:dataHubView:all"}) { counts { entityType count } } }'
    )
    assert viewed["counts"] == [{"entityType": "DATASET", "count": 3}]
    found = ask.with_input("getQuickFilters", "quickFilters { value }")["quickFilters"]
    platforms = [f"urn:li:dataPlatform:{it}" for it in ("airflow", "dbt", "hive", "looker", "postgres")]
    assert [it["value"] for it in found] == [
        *platforms,
        "DATASET",
        "DATA_JOB",
        "CHART",
        "DOMAIN",
        "GLOSSARY_TERM",
    ]


def test_a_result_names_the_values_that_hold_the_querys_words(ask):
    def matched(field="searchAcrossEntities", **given):
        selection = "searchResults { matchedFields { name value } }"
        (result,) = ask.with_input(field, selection, query="buyers -total_cost", **given)["searchResults"]
        return {(each["name"], each["value"]) for each in result["matchedFields"]}

    in_column = {("fieldPaths", "buyer_id")}
    assert matched() == in_column | {("description", "What each buyer paid")}
    assert matched("searchAcrossLineage", urn=LOG, direction="DOWNSTREAM") == matched()
    assert matched(searchFlags={"customHighlightingFields": ["fieldPaths"]}) == in_column
    assert matched(searchFlags={"skipHighlighting": True}) == set()


def test_facets_have_names_and_can_count_structured_properties(ask):
    def facets(**flags):
        selection = "facets { field entity { urn } aggregations { value displayName } }"
        found = ask.with_input("searchAcrossEntities", selection, query="buyer", searchFlags=flags)
        return {each.pop("field"): each for each in found["facets"]}

    assert facets()["tags"]["aggregations"] == [{"value": "urn:li:tag:pii", "displayName": "Personal data"}]
    assert "structuredProperties.tier" not in facets()
    assert facets(includeStructuredPropertyFacets=True)["structuredProperties.tier"] == {
        "entity": {"urn": TIER},
        "aggregations": [{"value": "gold", "displayName": None}],
    }
