from streams.errors import Cause, Refusal
from streams.model.pipeline.failure import change_failure_of
from streams.model.pipeline.fetch import KeptRecord
from streams.model.pipeline.records import Origin
from streams.storage.ports.failures import Selection

HEADERS = [("streams-revision", b"7"), ("other", b"\0\xff")]


def failure(role, urn):
    record = KeptRecord("changes", 1, 2, urn.encode(), b"value", HEADERS)
    return change_failure_of(role, record, "status", Origin(), Refusal(Cause.UNDECODABLE, "why")), 7


def test_a_failure_keeps_its_role_and_headers_and_is_removed_for_one_role_and_entity(work):
    ids = work.failures.add([failure("search", "a"), failure("search", "b"), failure("graph", "a")])
    work.failures.remove_of_entities("search", ["a"])
    assert [it.id for it in work.failures.page(Selection(), 0, 10, False)] == ids[1:]
    [kept] = work.failures.read_batch(Selection(role="graph"), 0, ids[-1], 1000)
    assert (kept.row.role, kept.row.urn, kept.headers) == ("graph", "a", HEADERS)
