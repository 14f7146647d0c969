from streams.model.pipeline.receipt import Receipt
from streams.storage.ports.expiry import Aged


def test_a_job_is_due_once_in_its_interval(work):
    assert [work.expiry.take_turn(job, 3600) for job in ("a", "a", "b")] == [True, False, True]
    assert [work.expiry.take_turn("c", 0) for _ in range(2)] == [True, True]


def test_old_rows_go_a_bounded_number_at_a_time(work):
    work.receipts.add({name: Receipt(applied=1) for name in "abc"})

    assert [work.expiry.remove_aged(kind, 1, 2) for kind in Aged] == [0] * len(Aged)
    assert [work.expiry.remove_aged(Aged.RECEIPTS, -1, 2) for _ in range(3)] == [2, 1, 0]
    assert work.receipts.read("a") == Receipt()
