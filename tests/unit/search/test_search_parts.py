"""Words, documents, query syntax and the handling of the engine's replies."""

from contextlib import suppress

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streams.config.search import SearchSettings
from streams.errors import BadRequest, Unavailable
from streams.model.metamodel.registry import Model
from streams.model.queries.filters import parse_filter
from streams.model.queries.search import Criterion
from streams.projections.search.documents import Source, build_document
from streams.projections.search.words import identifiers, stem
from streams.search.engine import Engine, IndexMissing, Rejected, classify
from streams.search.index import bulk
from streams.search.index.mapping import mapping
from streams.search.query.labels import Labels
from streams.search.query.matching import ranked_clause
from streams.search.query.syntax import parse_query
from streams.search.query.vocabulary import default_types, vocabulary_of
from tests.support.samples import dataset


def document(model, urn, **aspects):
    listed = [(name, orjson.dumps(value), 1000, None) for name, value in aspects.items()]
    return build_document(model, Source(urn, urn.split(":")[2], 1000, listed))


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("shop.public.raw_orders", "shop public raw orders"),
        ("HTTPServerURLs", "http server urls"),
        ("userID2", "user id 2"),
        ("Größe-Éte", "grosse ete"),
        ("9f86d081884c7d65", "9f86d081884c7d65"),
        ("export9f86d081884c7d65", "export 9f86d081884c7d65"),
        ("x7Kq2mZ9pW4vB8nR1t", "x7kq2mz9pw4vb8nr1t"),
        ("FY24Q1Top10Region", "fy 24 q 1 top 10 region"),
        ("fy24q1top10region", "fy 24 q 1 top 10 region"),
        ("Q1Q2Q3Q4FY24V2Sales", "q 1 q 2 q 3 q 4 fy 24 v 2 sales"),
        ("aGVsbG8gd29ybGQ1LzIwMjQtMDk3", "agvsbg8gd29ybgq1lziwmjqtmdk3"),
        ("H1FY24Q2V3", "h 1 fy 24 q 2 v 3"),
        ("ŁódźØreĐakovoIşıkŒuvre", "lodz ore dakovo isik oeuvre"),
        ("ÆBLE_Æble", "aeble aeble"),
        ("МоскваΩμεγα किताब", "москва ωμεγα किताब"),
        ("urn:li:tag:pii", "pii"),
        ("[version=2.0].[type=struct].address", "address"),
    ],
)
def test_names_split_into_parts(text, parts):
    assert [part for name in identifiers(text) for part in name.parts] == parts.split()


@pytest.mark.parametrize(
    "pair", ["id ids", "query queries", "status statuses", "cache caches", "address addresses", "key keys"]
)
def test_a_singular_and_its_plural_are_one_word(pair):
    singular, plural = pair.split()
    assert stem(singular) == stem(plural)


def test_aspects_that_share_a_field_are_combined_in_any_order(model):
    aspects = {"deprecation": {"deprecated": True}, "datasetDeprecation": {"deprecated": False}}
    built = document(model, dataset("a"), **aspects)
    assert sorted(built["k_deprecated"]) == ["false", "true"]
    assert built == document(model, dataset("a"), **dict(reversed(aspects.items())))


def test_a_custom_entity_type_is_indexed_from_its_annotations():
    fields = [
        {
            "name": "code",
            "type": "string",
            "Searchable": {"fieldType": "WORD_GRAM", "enableAutocomplete": True},
        },
        {"name": "depth", "type": "double", "Searchable": {}},
        {"name": "secret", "type": "string"},
    ]
    aspect = {"name": "wellKey", "keyForEntity": "well"}
    model = Model([{"type": "record", "name": "WellKey", "Aspect": aspect, "fields": fields}])
    built = document(model, "urn:li:well:x", wellKey={"code": "NorthSea", "depth": 2.5, "secret": "hush"})
    assert (built["label"], built["n_depth"], built["names"]) == ("NorthSea", 2.5, "north sea | northsea")
    assert "hush" not in str(built)
    assert built.keys() <= mapping(model)["properties"].keys()
    assert default_types(model) == ("well",)


@given(
    st.lists(st.sampled_from([*'ab ()"\\:*-+|[]{}<>=/~', " OR ", " AND ", "NOT ", " TO ", "name:"])).map(
        "".join
    )
)
def test_no_text_crashes_the_query_builder(model, text):
    vocabulary = vocabulary_of(model, ("dataset",))
    assert ranked_clause(vocabulary, Labels(), parse_query(f"x {text}"), text)
    with suppress(BadRequest):
        ranked_clause(vocabulary, Labels(), parse_query(text, structured=True), text)


def test_every_api_form_of_a_filter_reads_alike():
    criteria = [{"field": "removed", "value": True}]
    forms = [
        {"or": [{"and": criteria}]},
        {"criteria": criteria},
        {"and": [{"criteria": criteria}]},
        [{"and": criteria}],
        criteria,
    ]
    assert {parse_filter(form) for form in forms} == {((Criterion("removed", ("true",)),),)}


@pytest.mark.parametrize(
    "sent", [{"orr": []}, [{"annd": []}], [{"and": [{}]}], [{"field": "a", "condition": "NEAR"}], 5]
)
def test_a_malformed_filter_is_not_read_as_no_filter(sent):
    with pytest.raises(BadRequest):
        parse_filter(sent)


@pytest.mark.parametrize(
    ("status", "kind", "expected"),
    [
        (429, "es_rejected_execution_exception", Unavailable),
        (503, "unavailable_shards_exception", Unavailable),
        (403, "cluster_block_exception", Unavailable),
        (404, "index_not_found_exception", IndexMissing),
        (401, "security_exception", Unavailable),
        (400, "mapper_parsing_exception", Rejected),
    ],
)
def test_an_error_says_whether_to_retry(status, kind, expected):
    assert type(classify(status, {"type": kind})) is expected


def test_only_the_items_turned_away_are_sent_again_and_a_request_too_large_is_halved(monkeypatch):
    engine, sizes = Engine(SearchSettings()), []

    def take_one(method, path, body):
        sizes.append(count := body.count(b"\n") // 2)
        if count > 2:
            raise Rejected(413, "too large")
        busy = {"index": {"status": 429, "error": {"type": "busy"}}}
        return {"errors": count > 1, "items": [{"index": {"status": 201}}, busy][:count]}

    monkeypatch.setattr(engine, "request", take_one)
    assert bulk.send(engine, "index", [bulk.encode(name, 1, {}) for name in "abcd"]) == bulk.Written()
    assert sizes == [4, 2, 2, 2, 1]
