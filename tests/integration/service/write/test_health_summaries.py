"""The summaries of assertions and incidents, through any order of writes, deletes, rollbacks and limits."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from streams.errors import Forbidden, Refusal
from streams.model.pipeline.records import ChangeType, Origin, Status, propose
from streams.model.privileges import Privilege
from streams.model.urns.urn import column_urn
from streams.model.validation.validator import canonical_json
from streams.rules.derived.defaults import create_entity
from streams.rules.proposals.points import point_slot
from streams.service.admin.upgrades import run_upgrades
from streams.service.indexing.verify import verify
from streams.service.lifecycle.delete import delete_aspect, hard_delete, soft_delete
from streams.service.lifecycle.rollback import Mode, rollback
from streams.service.pipeline.failures import Selection, list_failures
from streams.service.read.entities import get_entities, get_versions
from streams.service.write.proposals import write
from streams.service.write.transaction import edit
from streams.storage.sql.entities.reader import SqlReader
from streams.storage.sql.pipeline.journal import SqlJournal
from tests.support.files import catalogue_of
from tests.support.health import check, incident, new_assertion, new_incident, run
from tests.support.kafka import submit
from tests.support.lineage import erase, store
from tests.support.samples import STAMP, dataset, unique
from tests.support.search import found, where
from tests.support.stack import drain
from tests.support.writes import write_each

LIVE = {"removed": False}
LISTS = {"FAILURE": "failing", "ERROR": "errored", "SUCCESS": "passing", "INIT": "initializing"}


@pytest.fixture
def table(backend):
    store(backend, (urn := dataset(unique()), "status", LIVE))
    return urn


def value(backend, urn, aspect):
    entity = get_entities(backend, [urn]).get(urn)
    return entity and entity.values().get(aspect)


def results(backend, table):
    return value(backend, table, "assertionHealth")


def incidents(backend, table):
    summary = value(backend, table, "incidentsSummary") or {}
    return {
        name.removesuffix("IncidentDetails"): [it["urn"] for it in each] for name, each in summary.items()
    }


def in_run(backend, run_id, *changes):
    write(backend, [propose(*each, system_metadata={"runId": run_id}) for each in changes], Origin())


def test_the_newest_run_counts_and_a_repeated_result_leaves_the_table_alone(backend, table):
    test = new_assertion()
    store(backend, run(test, 20, "FAILURE"))
    store(backend, check(test, table))
    revision = get_entities(backend, [table])[table].revision
    for late in (run(test, 10, "SUCCESS"), run(test, 30, "FAILURE"), run(test, 40, None)):
        store(backend, late)
    assert results(backend, table) == {"failing": [test]}
    assert get_entities(backend, [table])[table].revision == revision
    summary = {"assertionStatus": "FAILING", "lastFailedAtMillis": 30, "lastPassedAtMillis": 10}
    assert value(backend, test, "assertionRunSummary") == summary

    store(backend, run(test, 30, "ERROR"))
    assert results(backend, table) == {"errored": [test]}
    assert value(backend, test, "assertionRunSummary")["lastFailedAtMillis"] == 20


def test_search_follows_each_kind_of_delete(backend, table):
    test = new_assertion()
    store(backend, check(test, table), run(test, 1, "SUCCESS"), run(test, 2, "FAILURE"))

    def flags():
        drain(backend, "search")
        names = ("hasFailingAssertions", "hasPassingAssertions")
        return results(backend, table), [
            it for it in names if table in found(backend, filter=where(it, "true"))
        ]

    assert flags() == ({"failing": [test]}, ["hasFailingAssertions"])
    soft_delete(backend, [test], Origin())
    assert flags() == (None, [])
    soft_delete(backend, [test], Origin(), undo=True)
    delete_aspect(backend, [test], "assertionRunEvent", Origin(), start=2)
    assert flags() == ({"passing": [test]}, ["hasPassingAssertions"])
    hard_delete(backend, [test], Origin())
    assert flags() == (None, [])
    drain(backend, "graph")
    assert list(verify(backend)) == []


def test_an_incident_from_the_topic_follows_its_state_and_its_entities(backend, table):
    urn, chart = new_incident(), f"urn:li:chart:(looker,{unique()})"
    store(backend, (chart, "status", LIVE))
    submit(
        backend,
        [propose(*incident(urn, table, chart, type="CUSTOM", customType="Late", priority=1))],
        Origin(),
    )
    drain(backend, "writer")
    details = {"urn": urn, "type": "Late", "createdAt": 1, "priority": 1}
    assert value(backend, chart, "incidentsSummary") == {"activeIncidentDetails": [details]}

    store(backend, incident(urn, table, state="RESOLVED"))
    details = {"urn": urn, "type": "OPERATIONAL", "createdAt": 1, "resolvedAt": 7}
    assert value(backend, table, "incidentsSummary") == {"resolvedIncidentDetails": [details]}
    assert value(backend, chart, "incidentsSummary") is None


@pytest.mark.parametrize("others", [0, 20])
def test_a_table_that_comes_later_gets_its_summaries_and_is_not_created_before(backend, others):
    table, test, urn = dataset(unique("a\\u0000")), new_assertion(), new_incident()
    store(backend, check(test, table), run(test, 1, "FAILURE"), incident(urn, table, title="\0"))
    assert get_entities(backend, [table]) == {}
    with backend.storage.database.transaction() as tx:  # as expiry does
        tx.execute("delete from entity where revision = 0")
    for _ in range(2):
        store(backend, *((it, "status", LIVE) for it in (table, *(dataset(unique()) for _ in range(others)))))
        assert (results(backend, table), incidents(backend, table)) == (
            {"failing": [test]},
            {"active": [urn]},
        )
        hard_delete(backend, [table], Origin())


@pytest.mark.parametrize("mode", Mode)
def test_a_rollback_takes_back_what_its_run_did_to_health(backend, table, mode):
    (old, new), (known, raised) = (new_assertion(), new_assertion()), (new_incident(), new_incident())
    other, run_id = dataset(unique()), unique("run")
    store(backend, (other, "status", LIVE), check(old, table), run(old, 1, "SUCCESS"), incident(known, table))
    changes = (check(old, other), run(old, 2, "ERROR"), check(new, table), run(new, 2, "FAILURE"))
    in_run(backend, run_id, *changes, incident(known, other, state="RESOLVED"), incident(raised, table))
    assert (results(backend, table), incidents(backend, table)) == ({"failing": [new]}, {"active": [raised]})

    rollback(backend, run_id, Origin(), mode=mode)
    assert (results(backend, table), incidents(backend, table)) == ({"passing": [old]}, {"active": [known]})
    assert (results(backend, other), incidents(backend, other)) == (None, {})


def test_a_summary_keeps_no_table_from_being_rolled_back(backend):
    table, run_id = dataset(unique()), unique("run")
    in_run(backend, run_id, (table, "status", LIVE))
    store(backend, incident(new_incident(), table))
    rollback(backend, run_id, Origin())
    assert get_entities(backend, [table]) == {}


def test_what_is_sent_for_a_summary_is_dropped(backend, table):
    store(backend, incident(urn := new_incident(), table))
    outcomes = store(
        backend, (table, "incidentsSummary", {}), (table, "incidentsSummary", None, ChangeType.DELETE)
    )
    assert [it.status for it in outcomes] == [Status.UNCHANGED] * 2
    assert incidents(backend, table) == {"active": [urn]}


def test_a_limited_token_cannot_change_the_health_of_a_table_outside_its_limit(backend, table):
    own, test, urn = dataset(unique()), new_assertion(), new_incident()
    patterns = (own, "urn:li:assertion:*", "urn:li:incident:*")
    limited = Origin(grants=dict.fromkeys((Privilege.WRITE, Privilege.DELETE), patterns))
    store(backend, (own, "status", LIVE), check(test, table), run(test, 1, "FAILURE"), incident(urn, table))
    before = get_entities(backend, [table, test, urn], latest_points=True)

    changes = [
        run(test, 2, "SUCCESS"),
        check(test, own),
        incident(urn, own),
        incident(new_incident(), own, table),
    ]
    proposals = [propose(*each) for each in (*changes, (test, "status", {"removed": True}))]
    reasons = [it.refusal.reason for it in write_each(backend, [*proposals, erase(urn)], limited)]
    assert all("does not cover" in reason and table not in reason for reason in reasons)
    with pytest.raises(Refusal, match="does not cover"):
        delete_aspect(backend, [test], "assertionRunEvent", limited)
    with pytest.raises(Forbidden):
        hard_delete(backend, [test], limited)
    assert get_entities(backend, [table, test, urn], latest_points=True) == before

    write(backend, [propose(*incident(allowed := new_incident(), own))], limited)
    assert incidents(backend, own) == {"active": [allowed]}


def test_a_limited_token_cannot_change_the_contract_of_a_table_outside_its_limit(backend, table):
    own, (theirs, new) = dataset(unique()), (f"urn:li:dataContract:{unique()}" for _ in "ab")
    limited = Origin(grants={Privilege.WRITE: (own, "urn:li:dataContract:*")})
    store(backend, (theirs, "dataContractProperties", {"entity": table}))
    proposals = [
        propose(new, "dataContractProperties", {"entity": table}),
        propose(theirs, "dataContractProperties", {"entity": own}),
        propose(theirs, "dataContractStatus", {"state": "PENDING"}),
        propose(theirs, "status", {"removed": True}),
        erase(theirs),
        propose(new, "dataContractProperties", {"entity": own}),
    ]
    statuses = [it.status for it in write_each(backend, proposals, limited)]
    assert statuses == [*[Status.FAILED] * 5, Status.APPLIED]


def test_the_privilege_to_delete_a_table_raises_no_incident_on_it(backend, table):
    limited = Origin(grants={Privilege.WRITE: ("urn:li:incident:*",), Privilege.DELETE: (table,)})
    with pytest.raises(Refusal, match="does not cover"):
        write(backend, [propose(*incident(new_incident(), table))], limited)


def test_resolved_incidents_cannot_fill_a_summary(backend, table, monkeypatch):
    monkeypatch.setattr(backend, "settings", backend.settings.model_copy(update={"max_aspect_bytes": 15_000}))
    urns, active = [new_incident() for _ in range(150)], new_incident()

    def resolved(time):
        status = {"state": "RESOLVED", "lastUpdated": STAMP | {"time": time}}
        return incident(urns[time], table, status=status)

    store(backend, *map(resolved, random.Random(1).sample(range(150), 150)))
    store(backend, incident(active, table))
    assert incidents(backend, table) == {"active": [active], "resolved": urns[:49:-1]}

    # Those that were left out move up, and are read together.
    reads, read = [], SqlReader.other_aspects
    monkeypatch.setattr(SqlReader, "other_aspects", lambda *given: reads.append(given) or read(*given))
    store(backend, erase(urns[149]), incident(urns[148], table))
    assert incidents(backend, table) == {"active": sorted([active, urns[148]]), "resolved": urns[147:47:-1]}
    assert len(reads) == 1


def test_writers_at_once_lose_no_entry_while_the_table_is_created(backend):
    table, urns = dataset(unique()), sorted(new_incident() for _ in range(12))
    changes = [incident(urn, table) for urn in urns]
    changes.insert(6, (table, "status", LIVE))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda change: store(backend, change), changes))
    assert incidents(backend, table) == {"active": urns}


def test_a_summary_over_the_limit_is_kept_as_a_failure_and_the_incident_stands(backend, table, monkeypatch):
    store(backend, *(incident(new_incident(), table) for _ in range(10)))
    monkeypatch.setattr(backend, "settings", backend.settings.model_copy(update={"max_aspect_bytes": 600}))
    store(backend, incident(urn := new_incident(), table))
    [failure] = list_failures(backend, Selection()).results
    assert (failure.urn, failure.aspect, "the limit is 600" in failure.reason) == (
        table,
        "incidentsSummary",
        True,
    )
    assert value(backend, urn, "incidentInfo")["entities"] == [table]


def test_the_upgrade_summarises_what_a_release_stored(backend, table):
    test, urn, stale = new_assertion(), new_incident(), dataset(unique())
    sent = {"activeIncidentDetails": [{"urn": new_incident(), "type": "SQL", "createdAt": 1}]}
    changes = [check(test, table), run(test, 2, "FAILURE"), run(test, 1, "SUCCESS"), incident(urn, table)]
    changes += [(it, "incidentsSummary", sent) for it in (table, stale)]

    def without_rules(state):
        for it in (test, urn, stale):
            create_entity(state, it, state.model.entities[it.split(":")[2]], Origin(), {})
        for it, name, each in changes:
            if name == "assertionRunEvent":
                state.put_point(point_slot(it, name, each), canonical_json(each), {}, Origin(), erase(it))
            else:
                state.put(it, name, canonical_json(each), {}, Origin())

    edit(backend, [table, test, urn, stale], without_rules)
    with backend.storage.database.transaction() as tx:
        tx.execute("delete from upgrade where name = 'health-summaries'")
    run_upgrades(backend)

    assert (results(backend, table), incidents(backend, table)) == ({"failing": [test]}, {"active": [urn]})
    assert incidents(backend, stale) == {}
    assert get_versions(backend, table)["incidentsSummary"][0].value() == sent


def random_stream(rng, name):
    tables = [dataset(f"{name}.t{n}") for n in range(3)]
    tests, urns = ([f"urn:li:{kind}:{name}{n}" for n in range(3)] for kind in ("assertion", "incident"))
    subjects = [*tables, column_urn(tables[0], "id")]

    def change():
        test, time, result = rng.choice(tests), rng.randint(1, 4), rng.choice([*LISTS, None])
        return rng.choice(
            [
                *[propose(*run(test, time, result, messageId=rng.choice("ab")))] * 6,
                *[propose(*check(test, rng.choice(tables)))] * 2,
                propose(test, "status", {"removed": rng.random() < 0.3}),
                propose(
                    *incident(
                        rng.choice(urns), *rng.sample(subjects, 2), state=rng.choice(["ACTIVE", "RESOLVED"])
                    )
                ),
                *[propose(rng.choice(subjects), "status", LIVE)] * 2,
                erase(rng.choice([*subjects, *tests, *urns])),
            ]
        )

    return [*subjects, *tests, *urns], [change() for _ in range(200)]


def expected_summaries(catalogue, subject):
    """Works them out from the stored assertions, runs and incidents, without the rules."""
    tests, states = {}, {}
    for (urn, aspect, *_), stored in sorted(catalogue.items()):
        if aspect == "incidentInfo" and subject in stored["entities"]:
            states.setdefault(stored["status"]["state"].lower(), []).append(urn)
        if aspect == "assertionInfo" and stored["datasetAssertion"]["dataset"] == subject:
            runs = [it for slot, it in sorted(catalogue.items()) if slot[0] == urn and "result" in it]
            if runs and not catalogue.get((urn, "status"), LIVE)["removed"]:
                tests.setdefault(LISTS[runs[-1]["result"]["type"]], []).append(urn)
    return tests or None, states


def test_any_split_of_a_stream_gives_the_summaries_that_its_stored_values_call_for(new_backend, monkeypatch):
    singly, batched = new_backend(), new_backend()
    monkeypatch.setattr(SqlJournal, "current_clock", lambda journal: 1_700_000_000_000_000)
    rng, seen = random.Random(1), set()
    for name in "ab":
        urns, proposals = random_stream(rng, name)
        while batch := proposals[: rng.randint(1, 30)]:
            del proposals[: len(batch)]
            outcomes = [write_each(singly, [it], Origin())[0].status for it in batch]
            assert [it.status for it in write_each(batched, batch, Origin())] == outcomes
            entities, catalogue = get_entities(batched, urns), catalogue_of(batched)
            assert entities == get_entities(singly, urns)
            for subject in entities.keys() & urns[:4]:
                summaries = results(batched, subject), incidents(batched, subject)
                assert summaries == expected_summaries(catalogue, subject)
                seen.update(summaries[0] or (), summaries[1])
    assert seen == {*LISTS.values(), "active", "resolved"}
