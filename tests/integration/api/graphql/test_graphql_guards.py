"""Tokens, limits, bad input and outages."""

import socket

import pytest
from graphql import get_named_type, is_leaf_type
from pydantic import SecretStr

from streams.api.graphql.engine import limits
from streams.api.graphql.schema import schema_of
from streams.service.read.entities import get_entities
from tests.support.graphql import EXPORT, JOB, ORDERS, PII, RAW, REPORT, GraphQL, only, urns
from tests.support.lineage import index, store, tables
from tests.support.mutations import Curator
from tests.support.samples import dataset, unique

HITS = "searchResults { entity { urn } }"


def least_value(input_type, urn):
    """The least literal of an input type, with the URN for all text."""
    input_type = getattr(input_type, "of_type", input_type)
    if hasattr(input_type, "of_type"):
        return f"[{least_value(input_type.of_type, urn)}]"
    if hasattr(input_type, "fields"):
        return f"{{{least_arguments(input_type.fields, urn)}}}"
    if input_type.name == "Time":
        return "0"
    if input_type.name == "Boolean":
        return "true"
    return next(iter(input_type.values)) if hasattr(input_type, "values") else f'"{urn}"'


def least_arguments(arguments, urn):
    required = {name: each.type for name, each in arguments.items() if str(each.type).endswith("!")}
    return ", ".join(f"{name}: {least_value(each, urn)}" for name, each in required.items())


def least_selection(field):
    return "" if is_leaf_type(get_named_type(field.type)) else "{ __typename }"


def is_delete(mutation):
    return mutation.startswith("delete") or mutation in (
        "removeUser",
        "removeGroup",
        "batchUpdateSoftDeleted",
    )


@pytest.mark.parametrize("limited", [False, True])
def test_every_mutation_refuses_a_token_that_may_not_make_it(ask_as, backend, limited):
    fields = schema_of(backend.model).mutation_type.fields
    if limited:
        no_writer = no_deleter = ask_as(
            *(f"{it}=urn:li:tag:other" for it in ("write", "edit-lineage", "delete"))
        )
    else:
        no_writer, no_deleter = ask_as("read", "delete"), ask_as("read", "write", "edit-lineage")
    calls = {name: least_arguments(field.args, ORDERS) for name, field in fields.items()}
    calls["updateLineage"] = f'input: {{edgesToAdd: {{upstreamUrn: "{RAW}", downstreamUrn: "{REPORT}"}}}}'
    calls["unlinkAssetVersion"] = f'input: {{versionSet: "{RAW}", unlinkedEntity: "{RAW}"}}'
    patch = f'input: {{urn: "{RAW}", aspectName: "status", patch: []}}'
    calls |= {"patchEntity": patch, "patchEntities": patch}
    statuses = {
        name: (no_deleter if is_delete(name) else no_writer)
        .post(f"mutation {{ {name}({call}) {least_selection(fields[name])} }}")
        .status_code
        for name, call in calls.items()
    }
    assert statuses == dict.fromkeys(fields, 403)


def test_every_query_refuses_a_token_that_may_not_read(ask_as, backend):
    writer, fields = ask_as("write"), schema_of(backend.model).query_type.fields
    calls = {name: f"({least_arguments(it.args, ORDERS)})".replace("()", "") for name, it in fields.items()}
    statuses = {
        name: writer.post(f"{{ {name}{call} {least_selection(fields[name])} }}").status_code
        for name, call in calls.items()
    }
    assert statuses == dict.fromkeys(fields, 403)


def test_a_limited_token_sees_only_its_urns(ask_as):
    ask = ask_as("read=urn:li:dataset:*,shop.*")
    found = ask.with_input("searchAcrossEntities", f"{HITS} facets {{ aggregations {{ value }} }}")
    assert sorted(urns(found)) == [ORDERS, RAW, REPORT]
    assert "s3" not in str(found["facets"])
    assert ask('{ autoComplete(input: {query: "lake"}) { suggestions } }') == {"suggestions": []}
    assert urns(ask.with_input("searchAcrossLineage", HITS, urn=RAW, direction="DOWNSTREAM")) == [ORDERS]
    changed = ask.with_input(
        "lineageDiff", "added { downstream { urn } }", urn=RAW, direction="DOWNSTREAM", since=0
    )
    assert changed["added"] == [{"downstream": {"urn": ORDERS}}]
    edges = """lineage(input: {direction: DOWNSTREAM}) { total }
      relationships(input: {direction: INCOMING}) { total }"""
    assert ask.entity(REPORT, edges) == {"lineage": {"total": 0}, "relationships": {"total": 0}}
    for query in (
        f'{{ entities(urns: ["{RAW}", "{EXPORT}"]) {{ urn }} }}',
        f'{{ lineageDiff(input: {{urn: "{JOB}", direction: UPSTREAM, since: 0}}) {{ cutOff }} }}',
        f'{{ getTimeline(input: {{urn: "{JOB}"}}) {{ __typename }} }}',
        f'{{ scrollAcrossLineage(input: {{urn: "{JOB}", direction: UPSTREAM}}) {{ total }} }}',
    ):
        assert ask.error(query)[0] == 403


def test_an_entity_outside_the_patterns_shows_nothing_but_its_urn(ask_as):
    selection = """tags { tags { tag { urn exists properties { name } aspects { payload }
      relationships(input: {direction: INCOMING}) { total }
      lineage(input: {direction: UPSTREAM}) { total isNarrowed } } } } parentContainers { count }"""
    tag = {"urn": PII, "exists": None, "properties": None, "aspects": [], "relationships": {"total": 0}}
    tag["lineage"] = {"total": 0, "isNarrowed": False}
    assert ask_as(f"read={ORDERS}").entity(ORDERS, selection) == {
        "tags": {"tags": [{"tag": tag}]},
        "parentContainers": {"count": 1},
    }


def test_an_edit_does_not_tell_what_exists_beyond_the_tokens_limit(ask_as):
    name = unique()
    limited, reader = (ask_as(f"write=urn:li:*:{name}*", *more) for more in ((), ("read",)))
    create = (
        'mutation {{ createDomain(input: {{id: "{}", name: "D", parentDomain: "urn:li:domain:absent"}}) }}'
    )
    domain = limited(create.format(name))
    owner = 'ownerUrn: "urn:li:corpuser:absent", ownerEntityType: CORP_USER'
    assert limited(f'mutation {{ addOwner(input: {{resourceUrn: "{domain}", {owner}}}) }}')
    assert "does not exist" in reader.error(create.format(f"{name}2"))[1]


def test_edits_are_recorded_under_the_tokens_actor(ask_as, backend):
    source, target = tables("ab")
    index(backend, *((urn, "status", {"removed": False}) for urn in (source, target)))
    edge = f'{{upstreamUrn: "{source}", downstreamUrn: "{target}"}}'
    link = f"mutation {{ updateLineage(input: {{edgesToAdd: [{edge}]}}) }}"
    assert ask_as("write", f"edit-lineage={target}").post(link).status_code == 403

    ask = ask_as("read", f"write={target}", "edit-lineage")
    ask(link)
    ask(f'mutation {{ addTag(input: {{tagUrn: "{PII}", resourceUrn: "{target}"}}) }}')
    actor = "urn:li:corpuser:curator"
    assert ask("{ me { corpUser { urn } } }") == {"corpUser": {"urn": actor}}
    assert get_entities(backend, [target])[target].aspects["globalTags"].actor == actor
    found = ask.entity(
        target, "lineage(input: {direction: UPSTREAM}) { relationships { createdActor { urn } } }"
    )
    assert found["lineage"]["relationships"] == [{"createdActor": {"urn": actor}}]


def nested(depth):
    return f'{{ entity(urn: "{ORDERS}") {"{ container " * (depth - 2)} {{ urn {"}" * depth}'


def test_a_query_at_the_depth_limit_is_answered(ask):
    assert ask(nested(limits.MAX_DEPTH)) == {"container": {"container": {"container": None}}}


def test_a_fragment_costs_what_it_runs_however_often_it_is_spread(ask):
    doubling = (f"fragment f{at} on Query {{ ...f{at + 1} ...f{at + 1} }}" for at in range(40))
    assert ask(f"{{ ...f0 }} fragment f40 on Query {{ __typename }} {' '.join(doubling)}") == "Query"


def test_a_query_that_needs_too_many_reads_is_refused(ask):
    fields = " ".join(f'a{at}: tag(urn: "urn:li:tag:{at}") {{ urn }}' for at in range(limits.MAX_READS + 1))
    reply = ask.post(f"{{ {fields} }}")
    assert (reply.status_code, "over 2000 reads" in reply.json()["message"]) == (400, True)


def lineage(more, verb="search"):
    return f'{{ {verb}AcrossLineage(input: {{urn: "{RAW}", direction: UPSTREAM, {more}}}) {{ total }} }}'


BAD_QUERIES = {
    "the limit is 20": nested(limits.MAX_DEPTH + 1),
    "nested too deeply": nested(5_000),
    "too costly to validate": "{" + "__typename " * 1_999 + "}",
    "too many fields": "{" + "__typename " * (limits.MAX_WRITTEN_FIELDS + 1) + "}",
    "characters; the limit": "{ __typename }" + " " * limits.MAX_QUERY_CHARACTERS,
    "within itself": "{ ...a } fragment a on Query { ...a }",
    "Syntax Error": "{ search(",
    "Did you mean 'dataset'": '{ datasett(urn: "x") { urn } }',
    "count must be from 0 to 10000": "{ searchAcrossEntities(input: {count: 10001}) { total } }",
    "start must not be negative": lineage("start: -1"),
    "not the id of a lineage scroll": lineage('scrollId: "é"', "scroll"),
    'the degree "far"': lineage('filters: {field: "degree", value: "far"}'),
    "someday": lineage('asOf: "someday"'),
    "not a whole number": lineage(f"endTimeMillis: {10**20}"),
    "U+0000": '{ searchAcrossEntities(input: {query: "a\\u0000"}) { total } }',
    "$urn": "query ($urn: String!) { entity(urn: $urn) { urn } }",
    "several operations": "query a { __typename } query b { __typename }",
    "subscription": "subscription { __typename }",
}


@pytest.mark.parametrize("cause", BAD_QUERIES)
def test_a_bad_query_gets_an_error_that_names_the_cause(ask, cause):
    code, message = ask.error(BAD_QUERIES[cause])
    assert code == 400
    assert cause in message


@pytest.mark.parametrize(
    "body", [b"{", b"[]", b"{}", b'{"query": 1}', b'{"query": "{me}", "variables": "[1]"}']
)
def test_a_body_that_is_no_graphql_request_gets_400(ask, body):
    reply = ask.http.post("/api/graphql", content=body)
    assert (reply.status_code, bool(reply.json()["message"])) == (400, True)


def test_a_reply_that_grows_too_large_is_refused(ask, monkeypatch):
    query = "query ($f: [AndFilterInput!]) { searchAcrossEntities(input: {orFilters: $f}) { %s } }"
    monkeypatch.setattr("streams.api.graphql.engine.limits.MAX_REPLY_VALUES", 5)
    assert ask(query % "total", f=only("platform", "postgres")) == {"total": 3}
    reply = ask.post(query % HITS, f=only("platform", "postgres"))
    assert (reply.status_code, "over 5 values" in reply.json()["message"]) == (400, True)


def test_a_reply_with_too_much_text_is_refused(ask, monkeypatch):
    monkeypatch.setattr(limits, "MAX_REPLY_CHARACTERS", 2_000)
    query = "query ($urns: [String!]!) { entities(urns: $urns) { %s } }"
    assert ask(query % "description", urns=[ORDERS] * 80) == [{"description": "Every order"}] * 80
    for selection in ("description", "aspects { __typename }"):
        reply = ask.post(query % selection, urns=[ORDERS] * (100 if selection == "description" else 3))
        assert (reply.status_code, "over 2000 characters" in reply.json()["message"]) == (400, True)


def test_points_count_against_the_reply_as_they_are_read(ask, backend, monkeypatch):
    urns = tables("abc")
    store(backend, *((urn, "datasetProfile", {"timestampMillis": at}) for urn in urns for at in (1, 2)))
    query = "query ($urns: [String!]!) { entities(urns: $urns) { ... on Dataset { %s } } }"
    query %= "datasetProfile(limit: 2) { timestampMillis }"
    monkeypatch.setattr("streams.api.graphql.derived.points._POINTS_AT_ONCE", 4)
    assert ask(query, urns=urns) == [{"datasetProfile": [{"timestampMillis": 2}, {"timestampMillis": 1}]}] * 3
    monkeypatch.setattr(limits, "MAX_REPLY_VALUES", 30)  # the reply itself has 19
    assert ask.post(query, urns=urns).status_code == 400


def test_a_mutations_input_counts_each_time_that_it_is_used(ask, backend, monkeypatch):
    (urn,) = tables("a")
    store(backend, (urn, "status", {"removed": False}))
    monkeypatch.setattr(limits, "MAX_MUTATION_BYTES", 2_500)

    def status_of(times):
        calls = " ".join(f"a{at}: updateDescription(input: $in)" for at in range(times))
        given = {"in": {"resourceUrn": urn, "description": "x" * 1_000}}
        return ask.post(f"mutation ($in: DescriptionUpdateInput!) {{ {calls} }}", **given).status_code

    assert [status_of(2), status_of(3)] == [200, 400]


@pytest.mark.parametrize(
    ("mutation", "given", "cause"),
    [
        ("batchUpdateDeprecation", {"deprecated": True, "note": "x" * 40_000}, "can add 33554432 bytes"),
        ("batchAddTags", {"tagUrns": [f"urn:li:tag:{at}" for at in range(10_001)]}, "this has 10001"),
    ],
)
def test_an_edit_that_is_too_large_for_its_resources_is_refused(ask, backend, mutation, given, cause):
    resources = [{"resourceUrn": dataset(f"absent{at}")} for at in range(1_000)]
    code, message = Curator(backend, ask).refusal(mutation, resources=resources, **given)
    assert (code, cause in message) == (400, True)


def test_an_outage_is_503_and_not_an_empty_answer(api_with):
    with socket.socket() as deaf:  # holds a port on which nothing listens
        deaf.bind(("127.0.0.1", 0))
        down = SecretStr(f"postgresql://127.0.0.1:{deaf.getsockname()[1]}/none")
        reply = GraphQL(api_with(database_url=down)).post(f'{{ entity(urn: "{RAW}") {{ exists }} }}')
    assert (reply.status_code, "PostgreSQL is unavailable" in reply.json()["message"]) == (503, True)
