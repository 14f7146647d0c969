"""Finding entities by their own names, their labels' names and their columns'."""

import pytest
from fastapi.testclient import TestClient

from streams.api.app import create_app
from streams.model.privileges import ANYONE
from streams.model.queries.search import MAX_QUERY_WORDS, SearchRequest
from streams.model.urns.urn import column_urn
from streams.service.auth.authorizer import Authorizer
from streams.service.read.entities import get_entities
from streams.service.read.summaries import summaries_of
from streams.service.search.queries import autocomplete, search
from tests.support.aspects import column, owners, schema, tags
from tests.support.graphql import GraphQL
from tests.support.samples import STAMP, dataset
from tests.support.search import found, put, where
from tests.support.stack import drain

pytestmark = pytest.mark.search_engine

LIVE = {"status": {"removed": False}}
AMOUNT = "[version=2.0].[type=struct].[type=double].amount"
TAG_ID = "0b6f3c52-7a41-4f0e-9d27-5c1e8a903b14"
TAG, TERM, DOMAIN = f"urn:li:tag:{TAG_ID}", "urn:li:glossaryTerm:t1", "urn:li:domain:d1"
USER, GROUP = "urn:li:corpuser:u1", "urn:li:corpGroup:g1"
TAGGED, ON_COLUMN, EDITED, PLAIN = (dataset(f"ledger_{name}") for name in ("one", "two", "three", "four"))
# Only a column's URN can be this long.
LONG_NAMES = ["я" * 400, "я" * 401, "Ж" * 1_100 + "a", "Ж" * 1_100 + "b", "漢" * 700]
NAMES = ["FY24Q1Top10Region", "Wrocław", "København", "Straße", "Москва", "किताब", "कुतुब"]
RANKED = ["prod.sales.orders", "prod.sales.orders_archive", "prod.orders.sales", "x.sales.orders.v"]
NAMED = {
    dataset("named"): (
        {"datasetProperties": {"name": "Ingested"}, "editableDatasetProperties": {"name": "Edited"}},
        "Edited",
    ),
    dataset("blank"): ({"datasetProperties": {"name": "", "qualifiedName": "db.blank"}}, "blank"),
    "urn:li:corpuser:u2": (
        {
            "corpUserInfo": {"active": True, "fullName": "Jo Smith"},
            "corpUserEditableInfo": {"displayName": "Jo"},
        },
        "Jo",
    ),
    "urn:li:corpuser:u3": ({"corpUserInfo": {"active": True, "title": "Analyst"}}, "u3"),
    "urn:li:dataFlow:(airflow,nightly,prod)": (LIVE, "nightly"),
    column_urn(PLAIN, AMOUNT): (LIVE, "amount"),
}


def edits(path, **fields):
    return {"editableSchemaMetadata": {"editableSchemaFieldInfo": [{"fieldPath": path, **fields}]}}


def datasets(backend, text="*", **options):
    return set(found(backend, text, types=["dataset"], **options))


@pytest.fixture(scope="module", autouse=True)
def catalogue(backend):
    terms = {"terms": [{"urn": TERM}], "auditStamp": STAMP}
    put(backend, {dataset(name): LIVE for name in NAMES + RANKED})
    put(backend, {column_urn(PLAIN, name): LIVE for name in LONG_NAMES})
    put(backend, {urn: aspects for urn, (aspects, _) in NAMED.items()})
    put(
        backend,
        {
            TAGGED: {"globalTags": tags(TAG_ID), "ownership": owners("u1"), "domains": {"domains": [DOMAIN]}},
            ON_COLUMN: {"schemaMetadata": schema(column("iban", globalTags=tags(TAG_ID)))},
            EDITED: {"schemaMetadata": schema(column(AMOUNT)), **edits("amount", glossaryTerms=terms)},
            PLAIN: {"ownership": {"owners": [{"owner": GROUP, "type": "DATAOWNER"}]}},
        },
    )
    drain(backend, "search")
    # The names arrive after the entities that carry them.
    put(
        backend,
        {
            TAG: {"tagProperties": {"name": "Highly Confidential"}},
            TERM: {
                "glossaryTermInfo": {"name": "Net Revenue", "definition": "Money", "termSource": "INTERNAL"}
            },
            DOMAIN: {"domainProperties": {"name": "BackOffice"}},
            USER: {"corpUserInfo": {"active": True, "displayName": "Søren Holm"}},
            GROUP: {"corpGroupInfo": {"displayName": "Treasury", "admins": [], "members": [], "groups": []}},
        },
    )
    drain(backend, "search")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("region", ["FY24Q1Top10Region"]),
        ("top10", ["FY24Q1Top10Region"]),
        ("wroclaw", ["Wrocław"]),
        ("WROCŁAW", ["Wrocław"]),
        ("kobenhavn", ["København"]),
        ("/q *benhavn", ["København"]),
        ("strasse", ["Straße"]),
        ("москва", ["Москва"]),
        ("moskva", []),
        ("किताब", ["किताब"]),
    ],
)
def test_a_name_is_found_by_its_words(backend, text, names):
    """Cases 30 and 31."""
    assert found(backend, text) == list(map(dataset, names))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("confidential", {TAGGED, ON_COLUMN}),
        ("confid", {TAGGED, ON_COLUMN}),
        ("revenue", {EDITED}),
        ("money", set()),
        ("back office", {TAGGED}),
        ("soren", {TAGGED}),
        ("treasury", {PLAIN}),
        ("confidential iban ledger", {ON_COLUMN}),
        ("holm highly backoffice one", {TAGGED}),
        ("confidential revenue", set()),
        ("treasury | revenue", {PLAIN, EDITED}),
        ("ledger -confidential", {EDITED, PLAIN}),
        ("ledger -confid", {TAGGED, ON_COLUMN, EDITED, PLAIN}),
        ('"highly confidential"', {TAGGED, ON_COLUMN}),
        ('"confidential highly"', set()),
        ('"confidential holm"', set()),
        ('ledger -"net revenue"', {TAGGED, ON_COLUMN, PLAIN}),
        ("/q *fidenti*", {TAGGED, ON_COLUMN}),
        ('/q tags:"highly confidential"', {TAGGED, ON_COLUMN}),
        ('/q fieldTags:"highly confidential"', {ON_COLUMN}),
        ('/q editedFieldGlossaryTerms:"net revenue"', {EDITED}),
        ("/q owners:treasury", {PLAIN}),
        ("/q tags:treasury", set()),
    ],
)
def test_an_entity_is_found_by_the_names_of_its_labels(backend, text, expected):
    """Case 32."""
    assert datasets(backend, text) == expected


def test_a_label_ranks_above_the_entities_that_carry_it(backend):
    assert found(backend, "confidential")[0] == TAG


def test_a_renamed_label_is_found_by_its_new_name_only(backend):
    urn = dataset("renamed")
    put(backend, {urn: {"globalTags": tags("t2")}})
    for name, expected in (("Bronze", ({urn}, set())), ("Silver", (set(), {urn}))):
        put(backend, {"urn:li:tag:t2": {"tagProperties": {"name": name}}})
        drain(backend, "search")
        assert (datasets(backend, "bronze"), datasets(backend, "silver")) == expected


def test_a_limited_reader_learns_nothing_of_a_label_that_it_may_not_read(backend):
    limit = ["urn:li:dataset:*"]
    for text in ("confidential", "/q conf*", '/q tags:"highly confidential"'):
        assert datasets(backend, text, urn_patterns=limit) == set()
        assert datasets(backend, text, urn_patterns=[*limit, TAG]) == {TAGGED, ON_COLUMN}
    assert datasets(backend, "ledger -confidential", urn_patterns=limit) == datasets(backend, "ledger")


def test_the_longest_query_runs_when_each_word_names_every_kind_of_label(backend):
    name = " ".join(f"zz{chr(97 + n // 10)}{chr(97 + n % 10)}" for n in range(MAX_QUERY_WORDS))
    labels = [f"urn:li:{kind}:{name}" for kind in ("tag", "glossaryTerm", "corpuser", "corpGroup")]
    entities = dict.fromkeys(labels, LIVE) | {"urn:li:domain:d2": {"domainProperties": {"name": name}}}
    put(backend, entities | {dataset("wordy"): {"domains": {"domains": ["urn:li:domain:d2"]}}})
    drain(backend, "search")
    assert datasets(backend, name) == {dataset("wordy")}


@pytest.mark.parametrize("text", ["sales.orders", "SALES.ORDERS", '"sales.orders"', "sales.orders hive"])
def test_the_name_that_ends_in_the_query_comes_first(backend, text):
    """Case 33."""
    assert found(backend, text)[0] == dataset("prod.sales.orders")


@pytest.mark.parametrize("name", LONG_NAMES, ids=len)
def test_a_long_urn_outside_ascii_is_found_in_every_way(backend, name):
    urn = column_urn(PLAIN, name)
    assert found(backend, urn) == found(backend, f'/q fieldPath:"{name}"') == [urn]
    assert found(backend, urn_patterns=[urn]) == [urn]
    for condition, value in (
        ("IEQUAL", urn),
        ("START_WITH", urn),
        ("CONTAIN", urn[9:]),
        ("END_WITH", urn[9:]),
    ):
        assert urn in found(backend, filter=where("urn", value.swapcase(), condition=condition))
    assert urn in found(backend, urn[:-9])
    assert urn in found(backend, f"/q {name}*")
    assert urn in [hit.urn for hit in autocomplete(backend, SearchRequest(text=name), "fieldPath")]
    if name[0] != "漢":  # each ideograph is a word, and there are too many
        assert autocomplete(backend, SearchRequest(text=name))[0].urn == urn


@pytest.mark.parametrize(
    ("value", "condition", "expected"),
    [
        ("amount", "EQUAL", [EDITED]),
        (AMOUNT, "EQUAL", [EDITED]),
        (AMOUNT.replace("double", "int"), "IEQUAL", [EDITED]),
        ("[version=2.0].[type=string].iban", "EQUAL", [ON_COLUMN]),
        ("amo", "START_WITH", [EDITED]),
        ("double", "CONTAIN", []),
    ],
)
def test_type_marks_play_no_part_in_a_filter_on_columns(backend, value, condition, expected):
    assert found(backend, filter=where("fieldPaths", value, condition=condition)) == expected


def test_the_edit_of_a_dropped_column_is_kept_and_counts_again_when_the_column_returns(backend):
    urn = dataset("shrinking")
    put(backend, {urn: edits("salary", globalTags=tags("payroll"))})
    for path, count in (("bonus", 0), ("[version=2.0].[type=long].salary", 1)):
        put(backend, {urn: {"schemaMetadata": schema(column(path))}})
        drain(backend, "search")
        (facet,) = search(backend, SearchRequest(urns=[urn], facets=["tags"])).facets
        assert len(facet.values) == len(found(backend, "payroll")) == count
        assert "editableSchemaMetadata" in get_entities(backend, [urn])[urn].aspects


def test_search_the_page_and_graphql_show_one_name(backend):
    expected = {urn: name for urn, (_, name) in NAMED.items()}
    hits = search(backend, SearchRequest(urns=NAMED, all_types=True)).hits
    assert {hit.urn: hit.name for hit in hits} == expected
    assert {
        urn: summary.name
        for urn, summary in summaries_of(backend, Authorizer(backend.model, ANYONE), NAMED).items()
    } == expected
    ask = GraphQL(TestClient(create_app(backend), base_url="http://localhost"))
    entities = ask("query($urns: [String!]!) { entities(urns: $urns) { urn name } }", urns=list(NAMED))
    assert {entity["urn"]: entity["name"] for entity in entities} == expected


def test_search_and_the_page_show_one_platform(backend):
    table = dataset("federated", "hive")
    put(backend, {table: {"dataPlatformInstance": {"platform": "urn:li:dataPlatform:trino"}}})
    drain(backend, "search")
    urns = [table, column_urn(PLAIN, AMOUNT)]
    hits = search(backend, SearchRequest(urns=urns, all_types=True)).hits
    assert [hit.platform for hit in hits] == ["urn:li:dataPlatform:hive"] * 2
    assert {
        summary.platform
        for summary in summaries_of(backend, Authorizer(backend.model, ANYONE), urns).values()
    } == {"Hive"}
