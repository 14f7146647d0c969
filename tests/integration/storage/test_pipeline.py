from dataclasses import replace
from types import SimpleNamespace

import pytest

from streams.errors import Cause, PositionLost, Refusal
from streams.model.pipeline.failure import CUT_BYTES, change_failure_of, cut_to_size, failure_of
from streams.model.pipeline.fetch import Fetch, KeptRecord, PartitionId, Span
from streams.model.pipeline.receipt import Receipt
from streams.model.pipeline.records import Origin, propose
from streams.model.privileges import Privilege
from streams.projections.search.documents import Refused
from streams.storage.ports.expiry import Aged
from streams.storage.ports.failures import Selection
from streams.storage.ports.offsets import LostRange, Position
from streams.storage.ports.pipeline import Hold, OutboxRow, WorkerReport

PARTITION = PartitionId("topic", "id", 0)
GRANTS = {Privilege.READ: ("urn:li:tag:*",)}


def record(offset):
    content = {"key": b"k", "value": b"\0\xff", "headers": (), "timestamp": 0}
    return SimpleNamespace(topic="topic", partition=0, offset=offset, leader_epoch=offset // 2, **content)


def fetch(start, end):
    return Fetch("group", [Span(*PARTITION, start, end, [record(it) for it in range(start, end)])])


def failure(offset, cause=Cause.BROKEN_RULE):
    proposal, origin = propose("urn:li:tag:t", "status", {}), Origin(grants=GRANTS)
    return failure_of(record(offset), proposal, origin, Refusal(cause, f"Wrong at {offset}")), 7


def test_a_record_is_claimed_once_and_none_is_skipped(work):
    work.offsets.start("group", {PARTITION: 0})
    assert [it.offset for it in work.offsets.claim(fetch(0, 2))] == [0, 1]
    work.offsets.start("group", {PARTITION: 0})
    assert [it.offset for it in work.offsets.claim(fetch(1, 3))] == [2]
    assert work.offsets.claim(fetch(0, 2)) == []
    with pytest.raises(PositionLost):
        work.offsets.claim(fetch(4, 5))
    assert (work.offsets.read("group"), work.offsets.read("other")) == ({PARTITION: 3}, {})


def test_a_lost_range_is_kept_once(work):
    lost = LostRange("group", *PARTITION, 3, 9)
    work.offsets.add_lost_ranges([lost, lost])
    assert work.offsets.recent_lost_ranges() == [lost]


def test_the_mark_of_a_rewind_never_goes_back(work):
    for reached in (2, 1):
        work.offsets.mark_repeats({PARTITION: reached})
    again = fetch(0, 4)
    assert [it.offset for it in work.offsets.repeats_in(again, again.records())] == [0, 1]
    work.offsets.cut_repeats({PARTITION: 1})
    assert [it.offset for it in work.offsets.repeats_in(again, again.records())] == [0]


def test_an_offset_keeps_the_leader_epoch_of_the_last_record_claimed(work):
    work.offsets.start("group", {PARTITION: 0})
    for claimed in (fetch(0, 3), fetch(0, 1), Fetch("group", [Span(*PARTITION, 3, 4, [])])):
        work.offsets.claim(claimed)
    assert work.offsets.positions("group") == {PARTITION: Position(4, 1, None)}
    work.offsets.move("group", {PARTITION: 9})
    assert work.offsets.positions("group") == {PARTITION: Position(9, None, None)}


def test_during_a_merge_no_partition_takes_another_fetch(work):
    added = PARTITION._replace(partition=1)
    work.offsets.start("group", {PARTITION: 0})
    for end in (2, 1):
        work.offsets.begin_merge("group", {PARTITION: end})
    work.offsets.start("group", {added: 0})
    work.offsets.claim(replace(fetch(0, 2), merged=True))
    assert work.offsets.positions("group") == {PARTITION: Position(2, 0, 2), added: Position(0, None, 0)}
    with pytest.raises(PositionLost):
        work.offsets.claim(fetch(2, 3))
    work.offsets.end_merge("group")
    assert len(work.offsets.claim(fetch(2, 3))) == 1


def test_the_outbox_gives_its_oldest_batches_up_to_a_size(work):
    for batch in (b"\0one", b"two", b"three"):
        work.outbox.append(OutboxRow(batch, message_count=2, size=10))

    oldest = work.outbox.oldest(max_bytes=11)
    work.outbox.remove([batch_id for batch_id, _ in oldest])

    assert [row.messages for _, row in oldest] == [b"\0one", b"two"]
    backlog = work.outbox.backlog()
    assert (backlog.messages, backlog.size, backlog.first_id > oldest[1][0]) == (2, 10, True)


def test_receipts_add_up_until_they_expire(work):
    work.receipts.add({"mine": Receipt(applied=1), "other": Receipt(applied=5)})
    work.receipts.add({"mine": Receipt(applied=1, failed=3)})
    work.expiry.remove_aged(Aged.RECEIPTS, 1, 10)
    assert work.receipts.read("mine") == Receipt(applied=2, failed=3)
    work.expiry.remove_aged(Aged.RECEIPTS, -1, 10)
    assert work.receipts.read("mine") == Receipt()


def test_a_failure_is_kept_whole_and_replayed_once(work):
    first, second, third = work.failures.add([failure(0), failure(1), failure(2, Cause.OVER_LIMIT)])

    kept = work.failures.read(first)
    assert (kept.value, kept.proposal, kept.revision, kept.grants) == (
        b"\0\xff",
        failure(0)[0].proposal,
        7,
        GRANTS,
    )
    assert [(it.count, it.latest_id) for it in work.failures.group_by_cause(Selection())] == [
        (2, second),
        (1, third),
    ]
    assert [it.id for it in work.failures.page(Selection(reason="wrong"), 1, 5, newest_first=True)] == [
        second,
        first,
    ]
    assert work.failures.read_batch(Selection(), 0, work.failures.last_id(), max_bytes=1) == [kept]
    assert (work.failures.mark_replayed([first]), work.failures.mark_replayed([first, second])) == (
        {first},
        {second},
    )
    assert (work.failures.count(), work.failures.read(first).row.replayed_at > 0) == (1, True)


def test_after_a_rewind_a_failure_that_recurs_keeps_its_id_and_a_cured_one_goes(work):
    recurring, _ = work.failures.add([failure(0), failure(1)])
    assert work.failures.settle(fetch(0, 2).records(), [failure(0), failure(2)])[0] == [failure(2)]
    assert [it.id for it in work.failures.page(Selection(), 0, 5, newest_first=False)] == [recurring]


def test_a_failure_whose_record_was_cut_says_so_and_recurs_too(work):
    long = record(0)
    long.value = b"x" * (CUT_BYTES + 1)
    (cut,) = cut_to_size([whole := failure_of(long, None, Origin(), Refusal(Cause.OVER_LIMIT, "Long"))], 10)
    (failure_id,) = work.failures.add([(cut, 0)])

    assert work.failures.settle([long], [(whole, 0)]) == ([], [])
    kept = work.failures.read(failure_id)
    assert (kept.value, kept.is_cut) == (long.value[:CUT_BYTES], True)


def test_a_workers_last_report_counts(work):
    report = WorkerReport("host", 1, "writer", 80, 3, 0, "joining")
    work.workers.save(report)
    work.workers.save(ready := report._replace(problem=None))
    assert work.workers.live(60) == [ready]
    work.workers.remove(report)
    assert work.workers.live(60) == []


def test_a_schemas_id_follows_from_its_fingerprint(work):
    one, clashing = bytes(32), bytes(31) + b"\1"
    ids = [work.schemas.add(*it) for it in (("a", one, "one"), ("b", one, "again"), ("a", clashing, "two"))]

    assert ids == [1_000_000, 1_000_000, 1_000_001]
    assert (work.schemas.find_id("b", one), work.schemas.find_id("b", clashing)) == (ids[0], None)
    assert [work.schemas.definition(it) for it in (ids[0], 1)] == ["one", None]
    assert work.schemas.versions() == [("a", 1, ids[0]), ("a", 2, ids[2]), ("b", 1, ids[0])]


def test_a_revoked_token_is_not_found_and_frees_its_name(work):
    token = work.tokens.add(b"first", "ci", "actor", GRANTS)
    assert (work.tokens.find_live(b"first"), token.grants) == (token, GRANTS)
    assert work.tokens.add(b"second", "ci", "actor", GRANTS) is None

    assert work.tokens.revoke("ci").revoked_at
    assert (work.tokens.find_live(b"first"), work.tokens.revoke("ci")) == (None, None)
    assert work.tokens.add(b"second", "ci", "actor", GRANTS)
    assert len(work.tokens.read_all()) == 2


def test_a_search_index_is_listed_from_its_start_until_it_is_removed(work):
    indexes = work.search_indexes
    indexes.add("alias", "index", "format")
    indexes.save_checkpoint("index", 5)
    assert (indexes.live("alias"), indexes.read_checkpoint("index")) == ([("index", False, "format")], 5)
    assert (indexes.mark_complete("index"), indexes.live("alias")[0].complete) == (True, True)
    indexes.remove(["index"])
    assert (indexes.mark_complete("index"), indexes.live("alias")) == (False, [])


def test_the_newest_refusal_of_a_document_is_kept(work):
    for revision in (2, 1):
        work.search_indexes.record_refusals([Refused("urn", revision, "why")])
    assert work.search_indexes.read_refusals(["urn"]) == {"urn": Refused("urn", 2, "why")}
    work.search_indexes.forget_refusals(["urn"])
    assert work.search_indexes.read_refusals(["urn"]) == {}


def test_a_held_row_keeps_its_place_and_is_passed_over_until_a_hold_is_lifted(work):
    work.outbox.remove([row_id for row_id, _ in work.outbox.oldest(10**9)])
    for name in (b"first", b"second"):
        work.outbox.append(OutboxRow(name, 2, 10, name, 1, b"redo"))
    (first, _), (second, _) = work.outbox.oldest(100)
    holds = [Hold("a", b"key", False, first, "cause", "cure"), Hold("b", None, True, second, "cause", "cure")]
    work.outbox.hold_row(first, OutboxRow(b"left", 1, 4))
    for hold in holds * 2:
        work.outbox.set_holds(hold.topic, [hold])

    assert [row_id for row_id, _ in work.outbox.oldest(100)] == [second]
    assert work.outbox.read(first) == OutboxRow(b"left", 1, 4, b"first", 1, None)
    backlog = work.outbox.backlog()
    assert (backlog.messages, backlog.size, backlog.held_size, work.outbox.holds()) == (3, 14, 4, holds)

    work.outbox.lift_holds("a")
    assert [row_id for row_id, _ in work.outbox.oldest(100)] == [first, second]
    assert (work.outbox.holds(), work.outbox.read(second + 1)) == (holds[1:], None)


def test_large_values_are_kept_by_digest_until_a_time_after_they_were_put(work):
    before = work.clock() - 60_000_000
    for _ in range(2):
        work.large_values.put({"a": b"\0one", "b": b"two"})
    assert [work.large_values.get(it) for it in "ac"] == [b"\0one", None]
    assert work.large_values.remove_before(before, 5) == 0
    assert [work.large_values.remove_before(work.clock(), 1) for _ in range(3)] == [1, 1, 0]


def test_a_large_value_stays_while_an_open_failure_names_it(work):
    work.large_values.put({"digest": b"value"})
    record = KeptRecord("changes", headers=[("streams-reference", b"digest")])
    failure = change_failure_of("events", record, None, Origin(), Refusal(Cause.INVALID_ASPECT, "why"))
    ids = work.failures.add([(failure, 0)])
    assert work.large_values.remove_before(work.clock(), 5) == 0
    work.failures.mark_replayed(ids)
    assert work.large_values.remove_before(work.clock(), 5) == 1
