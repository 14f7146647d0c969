"""How the lineage that pipelines, scripts and people send is merged."""

import random
from itertools import product

import pytest

from streams.errors import Refusal
from streams.model.pipeline.records import NO_RUN, ChangeType, Origin, Status, propose
from streams.model.queries.lineage import Link
from streams.model.urns.columns import node_id
from streams.model.urns.urn import column_urn
from streams.projections.graph.relationships import relations_of
from streams.rules.lineage.items import LINEAGE_FIELDS
from streams.rules.lineage.manual import edit_by_hand
from streams.rules.lineage.pipelines import withdraw
from tests.support.lineage import column_entry, job, job_io
from tests.support.rules import Entities
from tests.support.samples import dataset, upstreams

A, B, C, D, T = map(dataset, "abcdt")
JOB, CHART, BOARD = job("load"), "urn:li:chart:(looker,c)", "urn:li:dashboard:(looker,d)"
INFO = {"title": "t", "description": "", "lastModified": {}}
PROVENANCE = "lineageProvenance"
STEWARD = Origin("urn:li:corpuser:steward")
SCRIPT = {"runId": NO_RUN}


def typed(kind):
    return f"[version=2.0].[type=struct].[type={kind}].amount"


class Store(Entities):
    def __init__(self, model, **policy):
        super().__init__(model, **policy)
        for urn in (A, B, C, D, T, JOB, CHART, BOARD):
            self.send(SCRIPT, {"removed": False}, urn, "status")

    def send(self, sender, value, urn=T, aspect="upstreamLineage"):
        """The sender is a pipeline's name or system metadata. A list is a patch."""
        if isinstance(sender, str):
            sender = {"pipelineName": sender, "runId": f"run-{next(self.clock)}"}
        kind = ChangeType.PATCH if isinstance(value, list) else ChangeType.UPSERT
        outcome = self.apply(propose(urn, aspect, value, kind, sender))
        if outcome.refusal:
            raise outcome.refusal
        return outcome.status

    def add(self, *ends):
        return self.run(lambda it: edit_by_hand(it, [Link(*ends)], [], STEWARD))

    def remove(self, *ends):
        return self.run(lambda it: edit_by_hand(it, [], [Link(*ends)], STEWARD))

    def withdraw(self, name):
        self.run(lambda it: withdraw(it, T, "upstreamLineage", name, STEWARD))

    def value(self, aspect="upstreamLineage", urn=T):
        stored = self.writes.aspects.get((urn, aspect))
        return stored and stored.value()

    def tables(self):
        return sorted(each["dataset"] for each in self.value()["upstreams"])

    def columns(self, aspect="upstreamLineage", urn=T):
        entries = self.value(aspect, urn).get("fineGrainedLineages", ())
        return sorted(pair for it in entries for pair in product(it["upstreams"], it["downstreams"]))


@pytest.fixture
def store(model):
    return Store(model)


def with_columns(*tables, path="amount"):
    """Each table feeds one column of `T`, in one entry."""
    entries = [column_entry([(each, path) for each in tables], [(T, "total")])] if tables else []
    return upstreams(*tables) | {"fineGrainedLineages": entries}


def pairs(*tables, path="amount"):
    return [(column_urn(each, path), column_urn(T, "total")) for each in tables]


def adding(table, **more):
    return [{"op": "add", "path": f"/upstreams/{table}", "value": upstreams(table)["upstreams"][0] | more}]


def adding_column(table):
    source, target = pairs(table)[0]
    return [{"op": "add", "path": f"/fineGrainedLineages/NONE/{target}/NONE/{source}", "value": {}}]


def test_one_pipeline_is_stored_as_sent_with_no_provenance(store):
    for value in (with_columns(B, A), with_columns(A, C), upstreams(), upstreams(D, A)):
        store.send("x", value)
        assert store.value() == value
    store.send("x", adding(B))
    assert store.value(PROVENANCE) is None


@pytest.mark.parametrize("second", [upstreams(A), adding(A)], ids=["upsert", "patch"])
def test_a_pipeline_that_repeats_the_value_becomes_an_owner(store, second):
    store.send("x", upstreams(A))
    store.send("y", second)
    store.send("x", upstreams())
    assert store.tables() == [A]
    store.send("y", upstreams())
    assert store.tables() == []


def test_runs_that_name_no_pipeline_are_one_pipeline(store):
    store.send({"runId": "hive-1"}, upstreams(A))
    store.send({"runId": "hive-2"}, upstreams(B))
    assert (store.tables(), store.value(PROVENANCE)) == ([B], None)
    store.send("x", upstreams(C))
    store.send({"runId": "hive-3"}, upstreams(D))
    assert store.tables() == [C, D]


@pytest.mark.parametrize("script", [None, SCRIPT])
def test_a_script_states_the_whole_value_but_for_peoples_edits(store, script):
    store.send("x", with_columns(A))
    store.send("y", with_columns(B))
    store.send(script, with_columns(C, A))
    assert store.value() == with_columns(C, A)
    store.add(D, T)
    store.send(script, upstreams())
    assert (store.tables(), store.columns()) == ([D], [])


def test_a_script_owns_only_what_it_adds(store):
    store.send("x", upstreams(A))
    assert (store.send(SCRIPT, upstreams(A)), store.value(PROVENANCE)) == (Status.UNCHANGED, None)
    store.send(SCRIPT, upstreams(A, B))
    store.send("x", upstreams(C))
    assert store.tables() == [B, C]


@pytest.mark.parametrize("change", ["person", "patch", "title"])
def test_a_sole_owner_stays_one_when_another_changes_the_aspect(store, change):
    def chart(*inputs):
        return INFO | {"inputEdges": [{"destinationUrn": each} for each in inputs]}

    store.send("x", chart(A), CHART, "chartInfo")
    if change == "person":
        store.add(B, CHART)
    elif change == "patch":
        patch = [{"op": "add", "path": f"/inputEdges/{B}", "value": {"destinationUrn": B}}]
        store.send(None, patch, CHART, "chartInfo")
    else:
        store.send("y", INFO | {"title": "new"}, CHART, "chartInfo")

    def inputs():
        return {each["destinationUrn"] for each in store.value("chartInfo", CHART)["inputEdges"]}

    store.send("z", chart(C), CHART, "chartInfo")
    assert A in inputs()
    store.send("x", chart(), CHART, "chartInfo")
    assert inputs() == ({C} if change == "title" else {B, C})


def test_a_patch_removes_anothers_edge_only_by_naming_it(store):
    store.send("x", upstreams(A, B))
    store.send("y", [{"op": "add", "path": "/upstreams", "value": upstreams(C)["upstreams"]}])
    assert store.tables() == [A, B, C]
    store.send("y", [{"op": "remove", "path": f"/upstreams/{A}"}])
    assert store.tables() == [B, C]


def test_a_patch_that_gives_an_edge_its_query_leaves_the_first_owner(store):
    store.send("x", upstreams(A))
    patch = adding(A, query="urn:li:query:q")
    store.send("y", patch)
    assert {store.send("x", upstreams(A)), store.send("y", patch)} == {Status.UNCHANGED}
    store.withdraw("y")
    assert store.value() == upstreams(A)


def test_an_edge_with_the_manual_mark_outlasts_a_pipeline_that_asserted_it_too(store):
    store.send("x", {"upstreams": [upstreams(A)["upstreams"][0] | {"properties": {"source": "UI"}}]})
    store.send("x", upstreams(B))
    assert store.value(PROVENANCE) is None
    store.send("x", upstreams(A, B))
    store.withdraw("x")
    assert store.tables() == [A]


def test_a_column_edge_patched_into_anothers_entry_outlasts_that_entry(store):
    store.send("x", with_columns(A))
    store.send("y", adding_column(B))
    assert len(store.value()["fineGrainedLineages"]) == 1
    store.send("x", with_columns(C))
    assert store.columns() == pairs(B, C)


def test_a_column_is_one_however_pipelines_and_people_spell_it(store):
    store.send("x", with_columns(A))
    store.send("y", with_columns(A, path=typed("int")))
    assert store.columns() == pairs(A, path=typed("int"))
    store.send("y", with_columns(A, path=typed("double")))
    store.send("y", upstreams())
    assert store.columns() == pairs(A, path=typed("double"))

    assert (store.add(*pairs(A)[0]), store.remove(*pairs(A)[0])) == (0, 1)
    store.send("x", with_columns(A, path=typed("long")))
    assert store.columns() == []
    assert store.add(*pairs(A, path=typed("int"))[0]) == 1
    store.send("x", with_columns(A))
    assert (store.columns(), len(store.value(PROVENANCE)["edits"])) == (pairs(A), 1)


def test_a_keys_field_is_not_the_values_field_of_that_name(store):
    key = "[version=2.0].[key=True].[type=struct].[type=int].amount"
    store.send("x", with_columns(A, path=key))
    assert store.remove(*pairs(A)[0]) == 0


def test_every_list_of_lineage_in_the_model_is_merged(model):
    lists = {
        (name, (*relation.to_holders, *relation.to_destinations)[0])
        for name, aspect in model.aspects.items()
        for relation in relations_of(aspect)
        if relation.flow and "*" in (*relation.to_holders, *relation.to_destinations)
    }
    assert lists <= {(name, field) for name, fields in LINEAGE_FIELDS.items() for field in fields}
    assert [
        entity.name
        for entity in model.entities.values()
        if entity.aspects.keys() & LINEAGE_FIELDS and PROVENANCE not in entity.aspects
    ] == []


def test_a_models_jobs_are_merged_and_its_other_fields_are_the_last_writers(store):
    urn, other = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,m,PROD)", job("train")
    store.send("x", {"description": "x", "trainingJobs": [JOB]}, urn, "mlModelProperties")
    store.send("y", {"description": "y", "trainingJobs": [other]}, urn, "mlModelProperties")
    assert store.value("mlModelProperties", urn) == {"description": "y", "trainingJobs": [JOB, other]}


def test_a_write_whose_owners_cannot_be_recorded_is_refused(model):
    store = Store(model, max_aspect_bytes=64 * 1024)
    entry = column_entry([(A, str(n)) for n in range(60)], [(T, str(n)) for n in range(60)])
    store.send("x", upstreams(A) | {"fineGrainedLineages": [entry]})
    with pytest.raises(Refusal, match=r"the limit is 65536 \(in the lineageProvenance"):
        store.send("y", upstreams(B))
    assert store.tables() == [A]


def test_column_edges_go_and_return_with_their_tables_edge(store):
    store.send("x", with_columns(A, B))
    assert store.remove(A, T) == 1
    assert store.columns() == pairs(B)
    assert store.send("x", with_columns(A, B)) is Status.UNCHANGED
    store.send("x", with_columns(A, B, path="net"))
    store.send("y", adding_column(A))
    assert store.columns() == pairs(B, path="net")

    assert store.add(A, T) == 1
    assert store.columns() == [*pairs(A), *pairs(A, B, path="net")]
    store.send("x", upstreams())
    assert (store.tables(), store.columns()) == ([A], pairs(A))


def test_a_column_edge_added_after_its_tables_removal_stays(store):
    store.add(*pairs(A, path="early")[0])
    assert (store.remove(A, T), store.remove(A, T), store.columns()) == (1, 0, [])
    store.add(*pairs(A)[0])
    store.send("x", with_columns(A, path="net"))
    assert store.columns() == pairs(A)


def test_ingestion_brings_back_table_and_columns_where_it_may_overwrite_edits(model):
    store = Store(model, keep_manual_lineage=False)
    store.send("x", with_columns(A, B))
    store.remove(A, T)
    store.send("x", with_columns(A, B))
    assert store.value() == with_columns(A, B)


def test_columns_are_withheld_where_pipelines_replace_each_other_too(model):
    store = Store(model, merge_pipeline_lineage=False)
    store.send("x", with_columns(A, B))
    store.remove(A, T)
    store.send("y", with_columns(A, C, path="net"))
    assert store.columns() == pairs(C, path="net")
    store.add(A, T)
    assert store.columns() == pairs(A, C, path="net")


def test_a_jobs_input_and_output_each_carry_their_own_side(store):
    def column(table):
        return column_urn(table, "id")

    sent = job_io(
        [A, T],
        [T, B],
        inputDatasetFields=[column(A), column(T)],
        outputDatasetFields=[column(T), column(B)],
        fineGrainedLineages=[column_entry([(A, "id"), (T, "id")], [(T, "id"), (B, "id")])],
    )
    place = ("dataJobInputOutput", JOB)
    store.send("x", sent, *reversed(place))
    store.remove(T, JOB)
    store.remove(JOB, B)
    value = store.value(*place)
    store.send("x", sent, *reversed(place))
    assert store.value(*place) == value
    assert (value["inputDatasetFields"], value["outputDatasetFields"]) == ([column(A)], [column(T)])
    assert store.columns(*place) == [(column(A), column(T))]
    store.add(JOB, B)
    assert store.columns(*place) == [(column(A), column(B)), (column(A), column(T))]


@pytest.mark.parametrize(
    ("urn", "aspect", "field"), [(CHART, "chartInfo", "inputEdges"), (BOARD, "dashboardInfo", "datasetEdges")]
)
def test_input_fields_go_and_return_with_their_tables_edge(store, urn, aspect, field):
    sent = {"fields": [{"schemaFieldUrn": column_urn(each, "id")} for each in (A, B)]}
    store.send("x", INFO | {field: [{"destinationUrn": each} for each in (A, B)]}, urn, aspect)
    store.send("x", sent, urn, "inputFields")

    def sources():
        return sorted(each["schemaFieldUrn"] for each in store.value("inputFields", urn)["fields"])

    patch = [{"op": "add", "path": f"/{field}/{A}", "value": {"destinationUrn": A}}]
    for add_again in (lambda: store.add(A, urn), lambda: store.send(None, patch, urn, aspect)):
        store.remove(A, urn)
        assert sources() == [column_urn(B, "id")]
        assert store.send("x", sent, urn, "inputFields") is Status.UNCHANGED
        add_again()
        assert sources() == [column_urn(A, "id"), column_urn(B, "id")]


@pytest.mark.parametrize("lists", ["{", "7", '["upstreams"]', '{"fineGrainedLineages": [{"upstreams": 1}]}'])
def test_a_stray_entry_in_the_provenance_neither_blocks_nor_enters_lineage(store, lists):
    store.send("x", upstreams(A))
    store.send(None, {"withheld": [{"aspect": "upstreamLineage", "lists": lists}]}, T, PROVENANCE)
    store.send("y", adding(B))
    assert store.value() == upstreams(A, B)


@pytest.mark.parametrize("seed", range(30))
def test_any_history_leaves_what_pipelines_assert_and_people_have_not_removed(store, seed):
    chance, tables = random.Random(seed), [A, B, C, D]
    asserted, carried, edits = {}, {}, {}

    def shown():
        return set().union(*asserted.values()) | {table for table, adds in edits.items() if adds}

    for _ in range(25):
        name, table, step = chance.choice("xyz"), chance.choice(tables), chance.random()
        removed = {table for table, adds in edits.items() if not adds}
        if step < 0.5:
            sent = chance.sample(tables, chance.randrange(4))
            value = with_columns(*sent, path=chance.choice(["amount", typed("int")]))
            store.send(name, value)
            assert store.send(name, value) is Status.UNCHANGED
            asserted[name], carried[name] = set(sent) - removed, set(sent)
        elif step < 0.65:
            store.send(name, adding(table) + adding_column(table))
            asserted.setdefault(name, set()).update({table} - removed)
            carried.setdefault(name, set()).add(table)
        elif step < 0.75:
            store.withdraw(name)
            asserted[name], carried[name] = set(), set()
        elif step < 0.88:
            assert store.add(table, T) == (table not in shown())
            edits |= {} if table in shown() else {table: True}
        elif store.remove(table, T):
            edits[table] = False
            asserted = {name: held - {table} for name, held in asserted.items()}
        if store.value():
            columns = set().union(*carried.values()) - {table for table, adds in edits.items() if not adds}
            assert store.tables() == sorted(shown())
            assert {(node_id(up), down) for up, down in store.columns()} == set(pairs(*columns))
            assert len(store.value().get("fineGrainedLineages", ())) <= 8


@pytest.mark.parametrize("seed", range(15))
def test_pipelines_that_take_turns_come_to_rest(store, seed):
    chance, tables = random.Random(seed), [A, B, C, D]
    nights = {name: with_columns(*sorted(chance.sample(tables, chance.randint(1, 3)))) for name in "xyz"}
    nights["patcher"] = adding(chance.choice(tables)) + adding_column(chance.choice(tables))
    store.send("x", nights["x"])
    store.remove(chance.choice(tables), T)
    store.add(chance.choice(tables), T)
    for _ in range(3):
        statuses = {store.send(name, value) for name, value in nights.items()}
    assert statuses == {Status.UNCHANGED}
