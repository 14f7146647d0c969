"""Assigning a form by its filter, and removing the values of a deleted property."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client import REGISTRY

from streams.kafka.messages.proposals import origin_headers
from streams.model.pipeline.hooks import HookKind
from streams.model.pipeline.records import ChangeType, Origin, propose
from streams.model.queries.search import Criterion, SearchRequest
from streams.model.urns.urn import column_urn
from streams.service.auth.tokens import parse_grants
from streams.service.curation import form_assignment
from streams.service.indexing.freshness import make_searchable
from streams.service.indexing.search_index import begin_upgrade, refresh, upgrade_index
from streams.service.journal.roll_forward import roll_forward
from streams.service.lifecycle.delete import delete_aspect, hard_delete
from streams.service.lifecycle.rollback import rollback
from streams.service.pipeline import heartbeat
from streams.service.pipeline.failures import Selection, list_failures
from streams.service.pipeline.progress import WaitTimedOut, wait_until_idle
from streams.service.read.entities import get_entities
from streams.service.search.queries import search
from streams.service.write import bulk_edits, hooks, outbox_relay
from streams.service.write.proposals import write
from streams.service.write.submit import proposal_message
from streams.service.write.transaction import Edit, edit
from tests.support.aspects import tags
from tests.support.databases import outside_client, url_of
from tests.support.kafka import read_changes
from tests.support.operations import command, publish
from tests.support.restores import back_up, contents_of, restored
from tests.support.samples import dataset, unique
from tests.support.search import put
from tests.support.stack import Stack, drain, eventually, relay_all

FILTER, VALUES = "dynamicFormAssignment", "structuredProperties"
INFO = {"name": "Review", "prompts": [{"id": "a", "title": "Tier?", "type": "STRUCTURED_PROPERTY"}]}
NO_FORMS = {"incompleteForms": [], "completedForms": []}
STEWARD = Origin("urn:li:corpuser:steward", synchronous=True)


class Crash(Exception):
    pass


def crash(_):
    raise Crash


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(bulk_edits, "BATCH_ENTITIES", 2)
    monkeypatch.setattr(bulk_edits, "PAGE", 3)


class Case:
    """A form, a property and some tables, which have a tag and a value of the property."""

    def __init__(self, backend=None, count=5):
        name = unique()
        self.form, self.property = f"urn:li:form:{name}", f"urn:li:structuredProperty:{name}/~1"
        self.tables = [
            dataset(f"{name}.{it}") for it in ["Z", "a", "é", *(f"ü{n:03}" for n in range(count - 3))]
        ]
        self.filter = filter_of("tags", f"urn:li:tag:{name}")
        self.definition = {
            "qualifiedName": name,
            "valueType": "urn:li:dataType:datahub.string",
            "entityTypes": ["urn:li:entityType:datahub.dataset"],
            "immutable": True,
        }
        # The value that stays mentions the property, so a search for its URN goes on finding the aspect.
        self.kept = {"propertyUrn": f"{self.property}2", "values": [{"string": self.property}]}
        values = {"properties": [{"propertyUrn": self.property, "values": [{"string": "gold"}]}, self.kept]}
        self.aspects = {"globalTags": tags(name), VALUES: values}
        if backend:
            first = {self.form: {"formInfo": INFO}, self.property: {"propertyDefinition": self.definition}}
            put(backend, first | dict.fromkeys(self.tables, self.aspects))
            drain(backend, "search")

    def send_filter(self, backend, origin=STEWARD, value=None):
        write(backend, [propose(self.form, FILTER, value or self.filter)], origin)

    def assigned(self, backend, urns=None):
        found = stored(backend, urns or self.tables, "forms")
        return [
            urn for urn, it in found.items() if self.form in [f["urn"] for f in it.value()["incompleteForms"]]
        ]

    def cleaned(self, backend, urns=None):
        found = stored(backend, urns or self.tables, VALUES)
        return [urn for urn, it in found.items() if it.value()["properties"] == [self.kept]]


def filter_of(field, value, condition="EQUAL"):
    return {"filter": {"or": [{"and": [{"field": field, "values": [value], "condition": condition}]}]}}


def stored(backend, urns, aspect):
    found = backend.storage.run(lambda work: work.entities.read(urns, [aspect]))
    return {urn: found[urn].aspects[aspect] for urn in urns if urn in found and aspect in found[urn].aspects}


def form_hooks(backend):
    return hooks.queued(backend, HookKind.ASSIGN_FORM)


def test_a_form_goes_once_to_what_matches_when_its_filter_is_sent(backend):
    case, other = Case(backend), Case(backend)
    erased, late, column = case.tables.pop(), dataset(unique()), column_urn(case.tables[0], "id")
    put(backend, {column: case.aspects})
    drain(backend, "search")
    case.send_filter(backend)
    hard_delete(backend, [erased], STEWARD)
    form_assignment.assign(backend, *form_hooks(backend))  # the index still lists the erased table
    put(backend, {late: case.aspects})
    drain(backend)
    everything = [*case.tables, late, erased, column, *other.tables]
    assert case.assigned(backend, everything) == case.tables
    assert not get_entities(backend, [erased])

    case.send_filter(backend)
    drain(backend)
    found = stored(backend, everything, "forms")
    assert list(found) == [*case.tables, late]
    assert {(it.version, it.actor) for it in found.values()} == {(1, STEWARD.actor)}
    assert [it["id"] for it in found[late].value()["incompleteForms"][0]["incompletePrompts"]] == ["a"]

    case.filter["filter"]["or"][0]["and"].append({"field": "_entityType", "values": ["SCHEMA_FIELD"]})
    case.send_filter(backend)
    drain(backend)
    assert case.assigned(backend, everything) == [*case.tables, late, column]


def test_a_filter_waits_for_the_rest_of_its_submission(backend, monkeypatch):
    case, other, headers = Case(), Case(backend), origin_headers(Origin(submission=unique()))
    parts = [(urn, "globalTags", case.aspects["globalTags"]) for urn in case.tables]

    def load(*part):
        backend.publisher.publish([proposal_message(backend, propose(*part), headers)])
        drain(backend, "writer")
        make_searchable(backend, part[:1])

    load(case.form, "formInfo", INFO)
    load(case.form, FILTER, case.filter)
    # Each time that search has caught up, the load has gone on.
    monkeypatch.setattr(form_assignment, "wait_until_searchable", lambda *_: parts and load(*parts.pop()))
    monkeypatch.setattr(hooks, "POLL_SECONDS", 0)
    other.send_filter(backend)
    form_assignment.assign_queued(backend, threading.Event())
    assert (case.assigned(backend), other.assigned(backend)) == ([], other.tables)
    while form_hooks(backend):
        form_assignment.assign_queued(backend, threading.Event())
    assert case.assigned(backend) == case.tables


def test_a_filter_waits_for_an_index_of_todays_format(new_backend, monkeypatch):
    backend = new_backend()
    case = Case(backend)
    monkeypatch.setattr(form_assignment, "wait_until_searchable", lambda *_: refresh(backend))
    with backend.storage.database.transaction() as tx:
        tx.execute("update search_index set format = 'earlier'")
    begin_upgrade(backend)
    case.send_filter(backend)
    form_assignment.assign_queued(backend, threading.Event())
    assert (case.assigned(backend), len(form_hooks(backend))) == ([], 1)
    upgrade_index(backend)
    form_assignment.assign_queued(backend, threading.Event())
    assert case.assigned(backend) == case.tables


def test_a_limited_token_changes_nothing_outside_its_urns(backend):
    case = Case(backend)
    inside = case.tables[3:4]
    limits = [f"write={case.form}", f"delete={case.property}", f"write={inside[0]}", "read"]
    limited = Origin("urn:li:corpuser:limited", grants=parse_grants(limits))
    # The unlimited hook that is still queued must not run the limited token's filter.
    case.send_filter(backend, value=filter_of("tags", "urn:li:tag:nothing"))
    case.send_filter(backend, limited)
    hard_delete(backend, [case.property], limited)
    drain(backend)
    assert (case.assigned(backend), case.cleaned(backend)) == (inside, inside)


def test_a_limit_holds_through_the_topic_and_a_rollback_takes_the_form_off(backend):
    case, run = Case(backend), unique()
    inside = case.tables[1:2]
    limited = Origin(grants=parse_grants([f"write={case.form}", f"write={inside[0]}"]))
    sent = propose(case.form, FILTER, case.filter, system_metadata={"runId": run})
    backend.publisher.publish([proposal_message(backend, sent, origin_headers(limited))])
    drain(backend)
    assert case.assigned(backend) == inside
    assert command(backend, "rollback", run).exit_code == 0
    drain(backend)
    assert (stored(backend, case.tables, "forms"), stored(backend, [case.form], FILTER)) == ({}, {})


def test_a_rollback_stops_the_assignment_of_its_run(backend):
    case, run = Case(backend), unique()
    case.send_filter(backend)
    hooks.end(backend, *form_hooks(backend))
    # The filter is unchanged, so the rollback leaves it.
    write(backend, [propose(case.form, FILTER, case.filter, system_metadata={"runId": run})], STEWARD)
    with pytest.raises(Crash):
        form_assignment.assign(backend, *form_hooks(backend), crash)
    rollback(backend, run, STEWARD)
    drain(backend)
    assert case.assigned(backend) == []


def test_a_hook_keeps_no_entity_from_being_rolled_back_with_its_property(backend, monkeypatch):
    case, run, commit = Case(), unique(), bulk_edits.commit
    changes = [(case.property, "propertyDefinition", case.definition)]
    changes += [(urn, VALUES, case.aspects[VALUES]) for urn in case.tables]
    for each in changes:
        write(backend, [propose(*each, system_metadata={"runId": run})], STEWARD)

    def with_a_writer_at_work(backend, edit, dry_run):
        done = commit(backend, edit, dry_run)
        if isinstance(edit, Edit):
            hooks.remove_values(backend)
        return done

    monkeypatch.setattr(bulk_edits, "commit", with_a_writer_at_work)
    rollback(backend, run, STEWARD)
    assert get_entities(backend, [case.property, *case.tables]) == {}


def test_a_value_that_does_not_fit_its_schema_holds_up_no_hook(new_backend):
    backend = new_backend()
    case = Case(backend)
    bad, rest = case.tables[0], case.tables[1:]

    def damage(state):
        state.put(bad, "forms", b'{"incompleteForms": [{}], "completedForms": []}', {}, STEWARD)
        state.put(bad, VALUES, b'{"properties": [{"urn": "%b"}]}' % case.property.encode(), {}, STEWARD)

    edit(backend, [bad], damage)
    case.send_filter(backend)
    hard_delete(backend, [case.property], STEWARD)
    form_assignment.assign(backend, *form_hooks(backend))
    hooks.remove_values(backend)
    assert (case.assigned(backend, rest), case.cleaned(backend, rest)) == (rest, rest)
    reasons = [it.reason for it in list_failures(backend, Selection()).results]
    assert [bad in it and "does not fit today's schema" in it for it in reasons] == [True, True]
    assert not form_hooks(backend) and not hooks.remove_values(backend)


def test_an_error_in_one_filter_holds_up_no_other(new_backend):
    backend = new_backend()
    bad, case = Case(backend), Case(backend)
    edit(backend, [bad.form], lambda state: state.put(bad.form, FILTER, b"{}", {}, STEWARD))
    write(backend, [propose(bad.form, FILTER, None, ChangeType.RESTATE)], STEWARD)
    case.send_filter(backend)
    drain(backend)
    [failure] = list_failures(backend, Selection()).results
    assert (failure.urn, "the form cannot be assigned" in failure.reason) == (bad.form, True)
    assert (bad.assigned(backend), case.assigned(backend)) == ([], case.tables)


def test_status_and_the_metrics_show_the_queued_hooks(backend):
    def shown():
        heartbeat.report(backend, heartbeat.report_of("writer", 0, None))
        listed = command(backend, "status", "--json").json()["hooks"]
        for each in listed:
            labels = {"kind": each["kind"]}
            assert REGISTRY.get_sample_value("streams_hooks", labels) == each["queued"]
            age = REGISTRY.get_sample_value("streams_hook_age_seconds", labels)
            assert (age > 0) == (each["oldest_seconds"] > 0) == (each["queued"] > 0)
        return {it["kind"]: it["queued"] for it in listed}

    case = Case(backend)
    case.send_filter(backend)
    case.send_filter(backend)
    hard_delete(backend, [case.property], STEWARD)
    assert shown() == {"assign-form": 2, "remove-values": 1}
    assert "Hooks: 2 assign-form, waiting" in command(backend, "status").stdout
    drain(backend)
    assert shown() == {"assign-form": 0, "remove-values": 0}


def test_a_filter_that_cannot_run_is_a_failure_that_can_be_replayed(new_backend):
    backend = new_backend()
    case, bad = Case(backend), Case(backend)
    delete_aspect(backend, [case.form], "formInfo", STEWARD)
    write(backend, [propose(case.form, FILTER, case.filter, system_metadata={"runId": "forms"})], STEWARD)
    bad.send_filter(backend, value=filter_of("rowCount", "many", "GREATER_THAN"))
    drain(backend)
    failures = contents_of(backend)["failure"]
    assert len(failures) == 2 and "it has no formInfo" in str(failures) and "many" in str(failures)
    assert (case.assigned(backend), form_hooks(backend)) == ([], [])
    put(backend, {case.form: {"formInfo": INFO}})
    assert command(backend, "failed", "replay", "--all", "--json").json()["replayed"] == 2
    drain(backend)
    assert case.assigned(backend) == case.tables
    assert {it.run_id for it in stored(backend, case.tables, "forms").values()} == {"forms"}


@pytest.mark.parametrize("aspect", ["structuredPropertyKey", "propertyDefinition"])
def test_a_delete_on_the_topic_removes_the_values(backend, aspect):
    case = Case(backend)
    column = column_urn(case.tables[0], "id")
    put(backend, {column: case.aspects})
    put(backend, {urn: {"status": {"removed": True}} for urn in (case.tables[1], case.property)})
    publish(backend, propose(case.property, aspect, None, ChangeType.DELETE))
    drain(backend)
    assert case.cleaned(backend, [*case.tables, column]) == [*case.tables, column]


def test_a_dry_run_removes_nothing_and_a_new_definition_ends_the_removal(backend):
    case = Case(backend)
    hard_delete(backend, [case.property], STEWARD, dry_run=True)
    assert not hooks.remove_values(backend)
    hard_delete(backend, [case.property], STEWARD)
    with pytest.raises(Crash):
        hooks.remove_values(backend, on_step=crash)
    put(backend, {case.property: {"propertyDefinition": case.definition}})
    drain(backend)
    assert case.cleaned(backend) == case.tables[:2]


def test_workers_share_a_hook_and_a_step_is_bounded_by_bytes(backend, monkeypatch):
    case, together, steps = Case(backend, 12), threading.Barrier(3), []
    monkeypatch.setattr(backend, "settings", backend.settings.model_copy(update={"batch_bytes": 1}))
    hard_delete(backend, [case.property], STEWARD)

    def work(_):
        together.wait()
        hooks.remove_values(backend, on_step=steps.append)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    assert (
        sorted(filter(None, steps)) == [[it] for it in case.tables] == [[it] for it in case.cleaned(backend)]
    )
    assert {it.version for it in stored(backend, case.tables, VALUES).values()} == {2}


def test_hooks_go_on_after_a_crash_and_a_restore_and_repeat_no_step(new_backend, tmp_path):
    backend = new_backend()
    case = Case(backend)
    backup = back_up(backend, tmp_path / "backup")
    case.send_filter(backend, Origin(grants=parse_grants(["write=urn:li:*"])))
    with pytest.raises(Crash):
        form_assignment.assign(backend, *form_hooks(backend), crash)
    put(backend, {case.tables[0]: {"forms": NO_FORMS}})
    relay_all(backend)
    with pytest.raises(WaitTimedOut, match="to assign a form"):
        wait_until_idle(backend, 0.3, ["writer", "search"])
    hard_delete(backend, [case.property], STEWARD)
    with pytest.raises(Crash):
        hooks.remove_values(backend, on_step=crash)
    with pytest.raises(WaitTimedOut, match="a deleted property's values"):
        wait_until_idle(backend, 0.3, ["writer"])
    while outbox_relay.relay_once(backend) != 0:
        pass
    before = contents_of(backend)
    assert len(before["hooks"]) == 2

    with restored(backend, backup) as backend:
        roll_forward(backend)
        assert contents_of(backend) == before
        drain(backend)
        assert (case.assigned(backend), case.cleaned(backend)) == (case.tables[1:], case.tables)
        relay_all(backend)
        after = contents_of(backend)
    with restored(backend, backup) as backend:
        roll_forward(backend)
        assert contents_of(backend) == after and not after["hooks"]


def test_workers_assign_a_form_that_comes_before_its_entities_in_one_load(new_backend, tmp_path):
    backend, case = new_backend(), Case(count=300)
    first = [(case.form, FILTER, case.filter), (case.form, "formInfo", INFO)]
    first.append((case.property, "propertyDefinition", case.definition))
    rest = [(urn, *each) for urn in case.tables for each in case.aspects.items()]
    with Stack(backend, tmp_path) as stack:
        stack.start("writer", "search")
        publish(backend, *(propose(*each) for each in first + rest))
        stack.wait()
        assert case.assigned(backend) == case.tables
        assigned = [[Criterion("incompleteForms", [case.form])]]
        assert search(backend, SearchRequest(filter=assigned)).total == 300
        publish(backend, propose(case.property, "structuredPropertyKey", None, ChangeType.DELETE))
        stack.wait()
        assert case.cleaned(backend) == case.tables


def test_sigkill_in_the_middle_of_both_hooks_changes_each_entity_once(new_stack):
    stack = new_stack([], group_timeout_seconds=6)
    backend, case = stack.backend, Case(stack.backend, 600)
    case.send_filter(backend)
    hard_delete(backend, [case.property], STEWARD)

    def positions():
        return [it.after for kind in HookKind for it in hooks.queued(backend, kind)]

    # Each worker commits its first step, and waits for this lock inside its second.
    with outside_client(url_of(backend)) as other:
        other.execute("begin")
        other.execute("select 1 from entity where urn = %s for update", [case.tables[300]])
        workers = [stack.launch(role) for role in ("writer", "search")]
        eventually(lambda: positions() == [case.tables[249]] * 2, "both hooks to take a step")
        for worker in workers:
            worker.kill()
            worker.wait()
    assert case.assigned(backend) == case.cleaned(backend) == case.tables[:250]
    # A step that was repeated would undo these.
    put(backend, {case.tables[0]: {"forms": NO_FORMS, VALUES: case.aspects[VALUES]}})

    stack.launch("writer"), stack.launch("search")
    stack.wait()
    assert case.assigned(backend) == case.cleaned(backend) == case.tables[1:]
    logged = {(it.urn, it.aspect, it.revision) for it in read_changes(backend) if it.actor == STEWARD.actor}
    assert Counter(it[:2] for it in logged if it[0] in case.tables) == {
        (urn, aspect): 1 for urn in case.tables for aspect in ("forms", VALUES)
    }
    assert search(backend, SearchRequest(filter=[[Criterion("incompleteForms", [case.form])]])).total == 599
