from base64 import b64decode

import pytest

from streams.errors import NotFound
from streams.kafka.messages.message import Message
from streams.model.pipeline.records import ChangeType, Origin, propose
from streams.service.pipeline.failures import Selection, find_failure, list_failures
from streams.service.pipeline.replay import replay
from streams.service.write.proposals import write
from streams.service.write.submit import receipt_of
from tests.support.files import catalogue_of, ingest, upsert, write_lines
from tests.support.kafka import submit
from tests.support.samples import STAMP, dataset, unique
from tests.support.stack import drain


def fail(backend, *proposals):
    """Returns a selection of just their failures."""
    submission = unique()
    submit(backend, proposals, Origin(submission=submission))
    drain(backend, "writer")
    return Selection(run=submission)


def replayed(backend, selection, force=False):
    result = replay(backend, selection, force)
    drain(backend, "writer")
    return result


def described(urn, text, **options):
    return propose(urn, "datasetProperties", {"description": text}, **options)


def description(backend, urn):
    return catalogue_of(backend)[urn, "datasetProperties"]["description"]


@pytest.fixture
def early(backend):
    """Two assignments of a value that the property allows only since they failed."""
    urn, definition = dataset(unique()), f"urn:li:structuredProperty:{unique()}"

    def allow(*values):
        value = {
            "qualifiedName": definition.rpartition(":")[2],
            "valueType": "urn:li:dataType:datahub.string",
            "entityTypes": ["urn:li:entityType:datahub.dataset"],
            "allowedValues": [{"value": {"string": each}} for each in values],
        }
        write(backend, [propose(definition, "propertyDefinition", value)], Origin())

    def assign(value):
        assignment = {"propertyUrn": definition, "values": [{"string": value}]}
        return propose(urn, "structuredProperties", {"properties": [assignment]})

    def assigned():
        return catalogue_of(backend)[urn, "structuredProperties"]["properties"][0]["values"][0]["string"]

    allow("bronze")
    selection = fail(backend, assign("silver"), assign("gold"))
    allow("bronze", "silver", "gold")
    return selection, assign, assigned


def test_a_replay_applies_failures_in_order_and_takes_them_off_the_list(backend, early):
    selection, _, assigned = early
    first_id = list_failures(backend, selection).results[-1].id
    result = replayed(backend, selection)
    assert (result.replayed, receipt_of(backend, result.submission).applied, assigned()) == (2, 2, "gold")
    assert list_failures(backend, selection).total == 0
    assert find_failure(backend, first_id)["replayed_at"]
    with pytest.raises(NotFound, match="has been replayed"):
        replay(backend, Selection([first_id]))


def test_a_replay_spares_an_aspect_that_has_changed_since_unless_forced(backend, early):
    selection, assign, assigned = early
    write(backend, [assign("bronze")], Origin())
    result = replayed(backend, selection)
    assert (result.replayed, len(result.skipped), assigned()) == (0, 2, "bronze")
    assert list_failures(backend, selection).total == 2
    assert (replayed(backend, selection, force=True).replayed, assigned()) == (2, "gold")


def test_a_change_to_another_aspect_does_not_hold_a_replay_back(backend, early):
    selection, assign, _ = early
    write(backend, [described(assign("gold").urn, "Orders")], Origin())
    assert replayed(backend, selection).replayed == 2


def test_a_later_write_in_the_same_batch_counts_as_a_change(backend):
    urn = dataset(unique())
    selection = fail(backend, described(urn, "old", headers={"If-Version-Match": "1"}), described(urn, "new"))
    assert (len(replayed(backend, selection).skipped), description(backend, urn)) == (1, "new")


def test_a_replay_counts_all_that_it_skips_and_lists_the_first(backend, monkeypatch):
    monkeypatch.setattr("streams.service.pipeline.replay._LISTED", 2)
    urn = dataset(unique())
    stale = [described(urn, "old", headers={"If-Version-Match": "1"})] * 3
    done = replay(backend, fail(backend, *stale, described(urn, "new")))
    assert (done.replayed, done.skipped_total, len(done.skipped)) == (0, 3, 2)


def test_a_replay_does_not_bring_back_an_entity_deleted_since(backend):
    urn = dataset(unique())
    write(backend, [described(urn, "first")], Origin())
    selection = fail(backend, described(urn, "second", change_type=ChangeType.CREATE))
    write(backend, [propose(urn, "datasetKey", None, ChangeType.DELETE)], Origin())
    assert len(replayed(backend, selection).skipped) == 1
    assert (urn, "datasetKey") not in catalogue_of(backend)


def test_only_the_failed_aspect_of_a_snapshot_is_sent_again(backend):
    urn, avro = dataset(unique()), "com.linkedin.pegasus2avro"
    aspects = [
        (f"{avro}.dataset.DatasetProperties", {"description": "old"}),
        (
            f"{avro}.common.Ownership",
            {"owners": [{"owner": "nobody", "type": "NONE"}], "lastModified": STAMP},
        ),
    ]
    event = {
        "proposedSnapshot": (f"{avro}.metadata.snapshot.DatasetSnapshot", {"urn": urn, "aspects": aspects})
    }
    topic = backend.topics.snapshots
    backend.publisher.publish([Message(topic, urn.encode(), backend.schemas.encoder(topic)(event))])
    drain(backend, "writer")
    write(backend, [described(urn, "new")], Origin())
    result = replayed(backend, Selection(urn=urn))
    assert (receipt_of(backend, result.submission).total, description(backend, urn)) == (1, "new")


def test_undecodable_bytes_are_shown_and_sent_again_as_they_were(backend):
    backend.publisher.publish([Message(backend.topics.proposals, None, b'{"plain": "JSON"}')])
    drain(backend, "writer")
    (before,) = list_failures(backend, Selection(reason="undecodable")).results
    replayed(backend, Selection([before.id]))
    (after,) = list_failures(backend, Selection(reason="undecodable")).results
    shown = find_failure(backend, after.id)
    assert after.id > before.id
    assert (b64decode(shown["bytes"]), shown["text"]) == (b'{"plain": "JSON"}', '{"plain": "JSON"}')


def test_failures_are_grouped_by_cause_and_found_by_run_or_reason(backend, tmp_path):
    urn, run = dataset(unique()), unique()
    bad = [("status", {"removed": "no"}), ("status", {"removed": 0}), ("Status", {})]
    ingest(
        backend,
        write_lines(tmp_path / "a.jsonl", *(upsert(urn, *it, systemMetadata={"runId": run}) for it in bad)),
    )
    page = list_failures(backend, Selection(run=run), count=1)
    assert [(group.cause, group.count) for group in page.groups] == [
        ("invalid-aspect", 2),
        ("unknown-aspect", 1),
    ]
    assert (page.total, [row.aspect for row in page.results]) == (3, ["Status"])
    assert list_failures(backend, Selection(run=run, reason="TRUE OR FALSE")).total == 2
    assert list_failures(backend, Selection(run=run, reason="%")).total == 0
    assert find_failure(backend, page.results[0].id)["proposal"]["aspect"] == {"json": {}}
