import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from streams import liveness
from streams.model.pipeline.receipt import Receipt
from streams.storage.ports.unit_of_work import Contended


def count(storage, submission):
    return storage.run(lambda work: work.receipts.read(submission).applied)


def add(work, submission):
    work.receipts.add({submission: Receipt(applied=1)})


def test_it_commits_unless_it_raises_or_is_discarded(storage, name):
    with storage.unit_of_work(discard=True) as work:
        add(work, name)
        assert work.receipts.read(name).applied == 1
    with pytest.raises(KeyError), storage.unit_of_work() as work:
        add(work, name)
        raise KeyError
    assert count(storage, name) == 0

    with storage.unit_of_work() as work:
        add(work, name)
        assert count(storage, name) == 0
    assert count(storage, name) == 1


@pytest.mark.parametrize(("kind", "seen"), [("unit_of_work", 1), ("snapshot", 0), ("graph_snapshot", 0)])
def test_only_a_snapshot_is_blind_to_later_commits(storage, name, kind, seen):
    with getattr(storage, kind)() as work:
        assert work.receipts.read(name).applied == 0
        storage.run(lambda other: add(other, name))
        assert work.receipts.read(name).applied == seen


def test_a_read_with_no_transaction_sees_each_commit(storage, name):
    def twice(work):
        before = work.receipts.read(name).applied
        storage.run(lambda other: add(other, name))
        return before, work.receipts.read(name).applied

    assert storage.read(twice) == (0, 1)


def test_holders_of_a_submission_take_turns_and_each_counts_what_the_last_added(storage, name):
    def take_turn(work):
        seen = work.receipts.lock(name)
        work.receipts.add({name: Receipt(applied=1, unchanged=1, failed=1, unresolved=1)})
        return seen

    with ThreadPoolExecutor(4) as threads:
        assert sorted(threads.map(storage.run, [take_turn] * 20)) == list(range(0, 60, 3))


def test_the_loser_of_a_deadlock_is_run_again_whole(storage, name):
    both_hold_one, tries = threading.Barrier(2, timeout=60), []

    def cross(first, second):
        def locking(work):
            tries.append(first)
            add(work, name)
            work.entities.lock([f"urn:li:tag:{name}{first}"])
            if len(tries) <= 2:
                both_hold_one.wait()
            work.entities.lock([f"urn:li:tag:{name}{second}"])

        storage.run(locking)

    with ThreadPoolExecutor() as threads:
        list(threads.map(cross, "ab", "ba"))
    assert (len(tries) > 2, count(storage, name)) == (True, 2)


def test_writers_that_queue_for_a_new_entity_all_get_it_though_each_rolls_back(storage, name):
    """On InnoDB, the rollback of a new row leaves those who waited for it in a deadlock."""

    def hold(work):
        work.entities.lock([f"urn:li:tag:{name}"])
        time.sleep(0.02)
        return True

    with ThreadPoolExecutor(8) as threads:
        assert all(threads.map(lambda _: storage.run(hold, discard=True), range(16)))


def test_writers_that_name_entities_in_any_order_queue_and_lose_no_update(storage, name):
    urns = [f"urn:li:tag:{name}{number}" for number in range(50)]

    def advance(order):
        try:
            with storage.unit_of_work() as work:
                writes, _ = work.entities.lock(urns[::order])
                for entity in writes.entities.values():
                    entity.revision, entity.changed = entity.revision + 1, True
                work.entities.save(writes, 0)
        except Contended as contended:
            pytest.fail(str(contended))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(advance, [1, -1] * 10))
    with storage.snapshot() as work:
        assert {entity.revision for entity in work.entities.read(urns).values()} == {20}


def test_one_unit_of_work_at_a_time_holds_the_relay_lock(storage):
    with storage.unit_of_work() as work:
        assert work.outbox.try_relay_lock()
        assert not storage.run(lambda other: other.outbox.try_relay_lock())
    assert storage.run(lambda other: other.outbox.try_relay_lock())


def test_one_holder_at_a_time_may_build_an_index(storage):
    with storage.index_build_lock(wait=False) as first, storage.index_build_lock(wait=False) as second:
        assert first and not second
        first.confirm()
    with storage.index_build_lock(wait=True) as third:
        assert third


def test_the_build_lock_can_be_confirmed_by_two_threads_as_its_heartbeat_does(storage):
    with storage.index_build_lock(wait=True) as lock, ThreadPoolExecutor(2) as threads:
        assert list(threads.map(lambda _: lock.confirm(), range(200))) == [None] * 200


def test_each_completed_unit_of_work_is_noted_inside_the_block(storage):
    times = []
    with liveness.on_progress(lambda: times.append("noted")):
        first, second = (storage.run(lambda work: work.clock()) for _ in range(2))
    storage.run(lambda work: work.clock())
    assert (times, 10**15 < first < second) == (["noted", "noted"], True)


def test_a_migrated_database_is_fit_for_use_and_needs_no_more_migrations(storage):
    storage.refuse_newer()
    assert (storage.migrate(), storage.check().startswith("version")) == ([], True)
    assert "@" not in storage.address()
