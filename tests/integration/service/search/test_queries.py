"""The expected hits are written out, so passing on both engines shows that they agree."""

import pytest

from streams.errors import BadRequest
from streams.model.queries.search import Criterion, SearchRequest, Sort
from streams.service.search.queries import autocomplete, matching_urns, resolve_names, scroll, search
from tests.support.samples import STAMP, dataset, schema
from tests.support.search import found, put, where
from tests.support.stack import drain

pytestmark = pytest.mark.search_engine

ORDERS = dataset("shop.public.orders", "postgres")
RAW = dataset("shop.public.raw_orders", "postgres")
SAMPLE = dataset("SampleHiveDataset")
FRAUD = dataset("bad_fraud_id")
AUSTIN = "urn:li:dataset:(urn:li:dataPlatform:bigquery,austin311_derived,DEV)"
GONE, DRAFT = dataset("gone_orders"), dataset("draft_orders")
DATASETS = {ORDERS, RAW, SAMPLE, FRAUD, AUSTIN}
JOB = "urn:li:dataJob:(urn:li:dataFlow:(airflow,nightly,prod),load)"
CHART = "urn:li:chart:(looker,42)"
DATABASE, SCHEMA = "urn:li:container:c1", "urn:li:container:c2"
STAGE = "urn:li:lifecycleStageType:hidden"


def properties(**values):
    listed = [
        {
            "propertyUrn": f"urn:li:structuredProperty:io.{name}",
            "values": [{"string" if isinstance(value, str) else "double": value}],
        }
        for name, value in values.items()
    ]
    return {"properties": listed}


def chart(title):
    return {"title": title, "description": "", "lastModified": {"created": STAMP, "lastModified": STAMP}}


@pytest.fixture(scope="module", autouse=True)
def catalogue(backend):
    tagged = schema("customerEmail", "[version=2.0].[type=string].latitude")
    also_tagged, pii = schema("phone"), {"tags": [{"tag": "urn:li:tag:pii"}]}
    tagged["fields"][0]["globalTags"] = also_tagged["fields"][0]["globalTags"] = pii
    stage = {"name": "Hidden", "settings": {"hideInSearch": True}, "created": STAMP, "lastModified": STAMP}
    put(
        backend,
        {
            DATABASE: {"containerProperties": {"name": "Warehouse"}},
            SCHEMA: {"containerProperties": {"name": "Landing"}, "container": {"container": DATABASE}},
            ORDERS: {
                "datasetProperties": {"name": "orders", "description": "One row for each paid basket."},
                "ownership": {"owners": [{"owner": "urn:li:corpGroup:sales", "type": "DATAOWNER"}]},
                "container": {"container": SCHEMA},
                "subTypes": {"typeNames": ["Table"]},
                "datasetProfile": {"timestampMillis": 2, "rowCount": 10},
                "structuredProperties": properties(days=30, tier="gold"),
            },
            RAW: {
                "schemaMetadata": tagged,
                "datasetProperties": {"customProperties": {"encoding": "utf8", "team": "Équipe"}},
                "datasetProfile": {"timestampMillis": 2, "rowCount": 9},
                "structuredProperties": properties(days=7, tier="silver"),
            },
            SAMPLE: {"globalTags": pii, "schemaMetadata": also_tagged, "status": {"removed": False}},
            FRAUD: {
                "editableDatasetProperties": {"description": "Café visits; see java.util.List. 顧客注文履歴"}
            },
            AUSTIN: {"container": {"container": DATABASE}},
            GONE: {"status": {"removed": True}},
            STAGE: {"lifecycleStageTypeInfo": stage},
            DRAFT: {"status": {"removed": False, "lifecycleStage": STAGE}},
            JOB: {"dataJobInfo": {"name": "Load orders", "type": {"string": "SQL"}, "env": "DEV"}},
            CHART: {"chartInfo": chart("Sales - Europe (net)")},
        },
    )
    put(backend, {ORDERS: {"datasetProfile": {"timestampMillis": 1, "rowCount": 1}}})
    drain(backend, "search")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("orders", {ORDERS, RAW}),
        ("ORDER", {ORDERS, RAW}),
        ("ord", {ORDERS, RAW}),
        ("rders", set()),
        ("raw_orders", {RAW}),
        ("rawOrders", {RAW}),
        ("raw_ord", {RAW}),
        ("public raw", {RAW}),
        ("shop.orders", {ORDERS, RAW}),
        ('"public raw"', {RAW}),
        ('"raw public"', set()),
        ("hivedataset", {SAMPLE}),
        ("samplehivedataset", {SAMPLE}),
        ("id", {FRAUD}),
        ("311", {AUSTIN}),
        ("austin311", {AUSTIN}),
        ("big query", {AUSTIN}),
        ("development", {AUSTIN}),
        ("customer_email", {RAW}),
        ("latitude", {RAW}),
        ("the paid baskets", {ORDERS}),
        ("utf8", {RAW}),
        ("cafe", {FRAUD}),
        ("注文", {FRAUD}),
        ("java.util.List", {FRAUD}),
        ("orders -raw", {ORDERS}),
        ("postgres + (basket | latitude)", {ORDERS, RAW}),
        ("fraud OR austin", {FRAUD, AUSTIN}),
        ('orders) "(', {ORDERS, RAW}),
        ('{"match_all": {}}', set()),
        ("???", set()),
        ("", DATASETS),
        (RAW, {RAW}),
        ("urn:li:tag:pii", {RAW, SAMPLE}),
        ("/q name: ORDERS", {ORDERS}),
        ("/q id: *fraud*", {FRAUD}),
        ("/q fieldPaths: customeremail", {RAW}),
        ("/q customProperties: encoding*", {RAW}),
        ("/q platform:hive OR name: orders", {SAMPLE, FRAUD, ORDERS}),
        ("/q platform:(hive OR bigquery) -id:bad*", {SAMPLE, AUSTIN}),
        ("/q -_exists_:name", DATASETS - {ORDERS}),
        ("/q hasOwners:true", {ORDERS}),
        ("/q rowCount:>9", {ORDERS}),
        ("/q rowCount:[5 TO 10}", {RAW}),
        ("/q removed:true", {GONE}),
        (
            r"/q (tags:urn\:li\:tag\:pii AND platform.keyword:\"urn:li:dataPlatform:hive\")".replace(
                '\\"', '"'
            ),
            {SAMPLE},
        ),
    ],
)
def test_text_finds(backend, text, expected):
    assert set(found(backend, text, types=["dataset"])) == expected


def test_the_exact_name_comes_first_and_names_come_before_other_text(backend):
    assert found(backend, "orders") == [ORDERS, JOB, RAW]
    assert found(backend, "Sales - Europe (net)") == [CHART]
    assert found(backend, "*")[0] == ORDERS


@pytest.mark.parametrize(
    ("criteria", "expected"),
    [
        (where("platform.keyword", "urn:li:dataPlatform:postgres"), {ORDERS, RAW}),
        (where("platform", "hive", "bigquery"), {SAMPLE, FRAUD, AUSTIN}),
        (where("origin", "DEV"), {AUSTIN, JOB}),
        (where("tags", "urn:li:tag:pii"), {RAW, SAMPLE}),
        (where("owners", "sales"), {ORDERS}),
        (where("name", "ORDERS"), set()),
        (where("name", "ORDERS", condition="IEQUAL"), {ORDERS}),
        (where("customProperties", "team=éQUIPE", condition="IEQUAL"), {RAW}),
        (where("customProperties.encoding", "utf8"), {RAW}),
        (where("description", "VISITS", condition="CONTAIN"), {FRAUD}),
        (where("id", "*", condition="CONTAIN"), set()),
        (where("id", "SHOP.", condition="START_WITH"), {ORDERS, RAW}),
        (where("id", "_id", condition="END_WITH"), {FRAUD}),
        (where("rowCount", "10", condition="LESS_THAN"), {RAW}),
        (where("rowCount", "10"), {ORDERS}),
        (where("typeNames", condition="EXISTS"), {ORDERS}),
        (where("rowCount", condition="IS_NULL"), {SAMPLE, FRAUD, AUSTIN, JOB}),
        (where("hasDescription", "true"), {ORDERS, FRAUD}),
        (where("_entityType", "DATA_JOB"), {JOB}),
        (where("_entityType␞typeNames", "DATASET␞Table", "DATA_JOB"), {ORDERS, JOB}),
        (where("removed", "true"), {GONE}),
        (where("removed", "true", negated=True), DATASETS | {JOB}),
        (where("container", DATABASE), {AUSTIN}),
        (where("container", DATABASE, condition="DESCENDANTS_INCL"), {AUSTIN, ORDERS}),
        (where("container", SCHEMA, condition="ANCESTORS_INCL"), {AUSTIN, ORDERS}),
        (where("structuredProperties.io.tier", "gold"), {ORDERS}),
        (where("structuredProperties.io.days", "10", condition="LESS_THAN"), {RAW}),
        (where("structuredProperties.io.days", condition="EXISTS"), {ORDERS, RAW}),
        (where("noSuchField", "x"), set()),
        (where("owners", "sales") + where("origin", "DEV"), {ORDERS, AUSTIN, JOB}),
        ([[Criterion("tags", ["pii"]), Criterion("platform", ["hive"])]], {SAMPLE}),
    ],
)
def test_filter_finds(backend, criteria, expected):
    assert set(found(backend, filter=criteria, types=["dataset", "DATA_JOB"])) == expected


def test_hidden_entities_show_when_asked_for(backend):
    assert found(backend, "gone | draft") == []
    assert found(backend, "gone | draft", include_soft_deleted=True) == [GONE]
    assert found(backend, "gone | draft", include_hidden_stages=True) == [DRAFT]


def test_a_search_is_restricted_to_any_number_of_urns_or_to_patterns(backend):
    assert found(backend, urns=[*(f"urn:li:tag:{n}" for n in range(70_000)), RAW]) == [RAW]
    assert found(backend, urns=[]) == found(backend, urn_patterns=[]) == []
    assert set(found(backend, urn_patterns=["*:postgres,*"])) == {ORDERS, RAW}


def test_facets_count_the_filtered_result(backend):
    names = ["platform", "_entityType␞typeNames", "hasOwners", "structuredProperties.io.days"]
    result = search(
        backend,
        SearchRequest(
            filter=where("platform", "urn:li:dataPlatform:postgres", "urn:li:dataPlatform:s3"), facets=names
        ),
    )
    assert [{it.value: it.count for it in facet.values} for facet in result.facets] == [
        {"urn:li:dataPlatform:postgres": 2, "urn:li:dataPlatform:s3": 0},
        {"DATASET": 2, "DATASET␞Table": 1},
        {"true": 1, "false": 1},
        {"7": 1, "30": 1},
    ]


def test_a_facet_counts_each_entity_once_in_all_the_fields_that_its_filter_looks_at(backend):
    tags, origin = search(backend, SearchRequest(text="-fraud", facets=["tags", "origin"])).facets
    assert [(it.value, it.count) for it in tags.values] == [("urn:li:tag:pii", 2)]
    assert [(it.value, it.count) for it in origin.values] == [("PROD", 3), ("DEV", 2)]


def test_default_facets_say_when_they_are_cut_short(backend):
    facets = {it.field: it for it in search(backend, SearchRequest(facets=None, max_facet_values=1)).facets}
    assert (facets["platform"].display_name, facets["platform"].truncated) == ("Platform", True)
    assert not facets["owners"].truncated


@pytest.mark.parametrize(
    ("sort", "first"),
    [
        ([], sorted(DATASETS)),
        ([Sort("rowCount")], [RAW, ORDERS]),
        ([Sort("rowCount", descending=True)], [ORDERS, RAW]),
        ([Sort("structuredProperties.io.days")], [RAW, ORDERS]),
        ([Sort("name")], [ORDERS]),
        ([Sort("_entityName")], [AUSTIN, FRAUD, ORDERS, SAMPLE, RAW]),
    ],
)
def test_scrolling_reaches_each_result_once_in_order(backend, sort, first):
    request, pages = SearchRequest(types=["dataset"], sort=sort, count=1), []
    while not pages or pages[-1].next_scroll_id:
        pages.append(scroll(backend, request, pages[-1].next_scroll_id if pages else None))
    urns = [page.hits[0].urn for page in pages]
    assert urns[: len(first)] == first
    assert sorted(urns) == sorted(DATASETS)


def test_paging_and_scrolling_agree_on_ranked_text(backend):
    assert list(matching_urns(backend, SearchRequest(text="orders"))) == [ORDERS, JOB, RAW]
    assert found(backend, "orders", start=1, count=1) == [JOB]


def test_a_hit_has_a_summary_and_the_extra_fields(backend):
    extra = ["rowCount", "hasTags", "structuredProperties.io.tier", "absent"]
    hit = search(backend, SearchRequest(text="basket", extra_fields=extra)).hits[0]
    assert (hit.name, hit.type, hit.environment, hit.subtypes) == ("orders", "dataset", "PROD", ["Table"])
    assert hit.extra == {"rowCount": 10, "hasTags": False, "structuredProperties.io.tier": "gold"}


def test_autocomplete_continues_names_only(backend):
    assert [hit.urn for hit in autocomplete(backend, SearchRequest(text="or"))] == [ORDERS, JOB, RAW]
    assert autocomplete(backend, SearchRequest(text="bask")) == []
    assert [hit.urn for hit in autocomplete(backend, SearchRequest(text="mail"), "fieldPaths")] == [RAW]


def test_a_name_resolves_to_its_entity(backend):
    assert DATABASE in resolve_names(backend, ["warehouse"], ["container"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"text": "/q (a OR"}, "malformed"),
        ({"text": '/q name:"open'}, "malformed"),
        ({"text": "/q rowCount:>many"}, "holds numbers"),
        ({"text": "word " * 51}, "the limit is 50"),
        ({"text": "x" * 16_001}, "the limit is 16000"),
        ({"text": "/q name:\ud800"}, "cannot be run"),
        ({"types": ["table"]}, "not an entity type"),
        ({"start": 9_995}, "scroll for more"),
        ({"count": 10_001}, "count must be"),
        ({"filter": where("removed", "maybe")}, "true or false"),
        ({"sort": [Sort("fieldPaths")]}, "cannot be sorted on"),
    ],
)
def test_a_bad_request_names_its_cause(backend, options, message):
    with pytest.raises(BadRequest, match=message):
        search(backend, SearchRequest(**options))


def test_the_longest_query_allowed_runs(backend):
    assert found(backend, " ".join(f"x{chr(97 + n % 26)}" for n in range(50))) == []


def test_a_foreign_scroll_id_is_refused(backend):
    other = scroll(backend, SearchRequest(text="orders", count=1)).next_scroll_id
    for scroll_id in ("nonsense", other):
        with pytest.raises(BadRequest, match="scroll id"):
            scroll(backend, SearchRequest(), scroll_id)
