"""Edits through ingestion, rollback and export, and the web page's routes for edits."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from datahub.sdk import DataHubClient

from streams.model.pipeline.records import ChangeType, Origin
from streams.projections.views.secrets import MASK
from streams.service.auth.tokens import create_token, parse_grants
from streams.service.files.export import export
from streams.service.lifecycle.rollback import rollback
from streams.service.read.entities import get_entities
from tests.support.corpus import corpus_folder
from tests.support.files import upsert, write_lines
from tests.support.graphql import GraphQL, api_of, served
from tests.support.lineage import store
from tests.support.samples import dataset, schema, unique, upstreams
from tests.support.sites import load
from tests.support.stack import drain

TAG = "urn:li:tag:reviewed"


@pytest.fixture(scope="module")
def http(backend):
    with api_of(backend) as http:
        yield http


def mutate(http, name, /, **given):
    query = f"mutation ($it: {name[0].upper()}{name[1:]}Input!) {{ {name}(input: $it) }}"
    return GraphQL(http)(query, it=given)


def aspect(backend, urn, name):
    return get_entities(backend, [urn], [name])[urn].aspects[name]


def post(http, path, headers=None, **body):
    return http.post(f"/api/web/{path}", json=body, headers=headers)


def history(http, urn):
    return http.get("/api/web/history", params={"urn": urn}).json()["results"]


def undo(http, change, headers=None):
    return post(http, "undo", headers, **{it: change[it] for it in ("urn", "aspect", "version", "time")})


def test_edits_of_a_dbt_model_outlast_its_connector_a_rollback_and_an_export(
    backend, http, new_backend, tmp_path
):
    golden = corpus_folder("datahub") / "dbt" / "dbt_enabled_with_schemas_mces_golden.json"
    sent = json.dumps([it for it in json.loads(golden.read_text()) if "proposedSnapshot" in it])
    (file := tmp_path / "dbt.json").write_text(sent)
    load(backend, [file])
    urns = [next(iter(it["proposedSnapshot"].values()))["urn"] for it in json.loads(sent)]
    entities = get_entities(backend, urns, ["globalTags", "ownership"])
    urn, values = next((urn, it.values()) for urn, it in entities.items() if len(it.aspects) >= 2)
    tag, owner = values["globalTags"]["tags"][0]["tag"], values["ownership"]["owners"][0]["owner"]

    def tags(of=backend):
        return {it["tag"] for it in aspect(of, urn, "globalTags").value()["tags"]}

    wanted, resources = tags() - {tag} | {TAG}, [{"resourceUrn": urn}]
    mutate(http, "createTag", id="reviewed", name="reviewed")
    mutate(http, "batchAddTags", tagUrns=[TAG], resources=resources)
    mutate(http, "batchRemoveTags", tagUrns=[tag], resources=resources)
    mutate(http, "batchRemoveOwners", ownerUrns=[owner], resources=resources)
    versions = len(history(http, urn))
    load(backend, [file])
    assert (tags(), len(history(http, urn))) == (wanted, versions)
    assert owner not in str(aspect(backend, urn, "ownership").value())

    later = {"tags": [{"tag": tag}, {"tag": "urn:li:tag:later"}]}
    store(backend, (urn, "globalTags", later, ChangeType.UPSERT, {"runId": "second"}))
    assert tags() == {TAG, "urn:li:tag:later"}
    rollback(backend, "second", Origin())
    export(backend, exported := tmp_path / "export.json")
    other = new_backend()
    for each, files in ((backend, [file]), (other, [exported]), (other, [file])):
        load(each, files)
        assert tags(each) == wanted


@pytest.fixture
def pair(backend):
    model, table = (dataset(f"{name}.orders", it) for name in [unique()] for it in ("dbt", "postgres"))
    store(
        backend,
        (model, "siblings", {"siblings": [table], "primary": True}),
        (table, "siblings", {"siblings": [model], "primary": False}),
        (model, "schemaMetadata", schema("id")),
        (table, "schemaMetadata", schema("ID")),
    )
    return model, table


def test_datahubs_sdk_can_still_remove_a_tag_that_a_person_added(backend, http, pair):
    urn, tag = pair[0], mutate(http, "createTag", name="draft")
    mutate(http, "batchAddTags", tagUrns=[tag], resources=[{"resourceUrn": urn}])
    with served(backend) as url:
        client = DataHubClient(server=url)
        table = client.entities.get(urn)
        table.remove_tag(tag)
        client.entities.update(table)
    assert aspect(backend, urn, "globalTags").value()["tags"] == []


@pytest.mark.parametrize("columns", [(None, None), ("id", "ID")])
def test_of_two_descriptions_sent_at_once_through_two_siblings_one_is_refused(http, pair, columns):
    def describe(at, text, seen=""):
        return post(http, "description", urn=pair[at], column=columns[at], text=text, seen=seen).status_code

    def shown(at):
        page = http.get("/api/web/entity", params={"urn": pair[at]}).json()
        return (page["columns"][0] if columns[at] else page).get("description")

    with ThreadPoolExecutor(2) as pool:
        statuses = list(pool.map(describe, (0, 1), ("first", "second")))
    assert sorted(statuses) == [200, 422]
    saved, loser = ("first", "second")[statuses.index(200)], statuses.index(422)
    assert shown(0) == shown(1) == saved
    assert describe(loser, "both", saved) == 200
    assert shown(0) == shown(1) == "both"
    assert describe(loser, "", "both") == 200
    assert shown(0) is shown(1) is None


def test_only_a_label_that_something_mentions_can_be_added_without_being_stored(backend, http, pair):
    known, unknown = (f"urn:li:tag:{unique()}" for _ in range(2))
    store(backend, (pair[0], "globalTags", {"tags": [{"tag": known}]}))
    drain(backend)
    choices = http.get("/api/web/choices", params={"kind": "tags", "q": known[-6:]}).json()["results"]
    assert [it["urn"] for it in choices] == [known]
    mutate(http, "batchAddTags", tagUrns=[known], resources=[{"resourceUrn": pair[1]}])
    assert post(http, "labels", urns=[pair[1]]).json()["tags"][0]["stored_on"] in (
        list(pair),
        list(pair)[::-1],
    )
    query = "mutation ($it: TagAssociationInput!) { addTag(input: $it) }"
    assert "does not exist" in GraphQL(http).error(query, it={"tagUrn": unknown, "resourceUrn": pair[1]})[1]


def test_an_undo_needs_the_privilege_of_the_edit_and_is_a_version_by_its_author(backend, http, pair):
    (model, table), source = pair, dataset(unique())
    store(backend, (source, "status", {"removed": False}), (model, "upstreamLineage", upstreams()))
    mutate(http, "updateLineage", edgesToAdd=[{"upstreamUrn": source, "downstreamUrn": model}])
    post(http, "description", urn=model, text="Orders", seen="")
    described, edge = (it for it in history(http, table) if it["may_undo"])
    assert edge["sentences"] == [["Added the edge from ", {"urn": source}, " to ", {"urn": model}]]
    with api_of(backend, api_tokens=True) as guarded:

        def holding(*privileges):
            secret = create_token(backend, unique(), "ana", parse_grants(privileges))[1]
            return {"Authorization": f"Bearer {secret}"}

        elsewhere = holding("read", "write=urn:li:dataset:*,other.*")
        writer, mapper = holding("read", "write"), holding("read", "edit-lineage")
        for change, headers in ((described, elsewhere), (described, mapper), (edge, elsewhere)):
            assert undo(guarded, change, headers).status_code == 403
        assert undo(guarded, described | {"time": 1}, writer).status_code == 404
        assert [undo(guarded, *it).status_code for it in ((edge, mapper), (described, writer))] == [200, 200]
    newest = history(http, table)[0]
    assert (newest["actor"], newest["sentences"]) == ("urn:li:corpuser:ana", [["Removed the description"]])
    assert aspect(backend, model, "upstreamLineage").value()["upstreams"] == []


def test_an_edit_outlasts_a_file_that_names_no_run(backend, http, tmp_path):
    urn, added = dataset(unique()), unique("urn:li:tag:")
    file = write_lines(tmp_path / "tags.jsonl", upsert(urn, "globalTags", {"tags": [{"tag": TAG}]}))
    load(backend, [file])
    store(backend, (added, "tagProperties", {"name": "added"}))
    mutate(http, "batchAddTags", tagUrns=[added], resources=[{"resourceUrn": urn}])
    load(backend, [file])
    assert [it["tag"] for it in aspect(backend, urn, "globalTags").value()["tags"]] == [TAG, added]


def test_history_withholds_credentials_and_shows_the_rest(backend, http):
    urn = dataset(unique())
    for password, region in (("hunter1", "eu"), ("hunter2", "us")):
        properties = {"customProperties": {"password": password, "region": region}}
        store(backend, (urn, "datasetProperties", properties))
    changes = history(http, urn)
    assert "hunter" not in str(changes)
    assert [(it["path"], it["before"], it["after"]) for it in changes[0]["differences"]] == [
        ("customProperties.password", MASK, MASK),
        ("customProperties.region", "eu", "us"),
    ]
