from streams.model.pipeline.records import ChangeType
from tests.support.samples import dataset

STORED, ERASED, WATCHED = map(dataset, "abc")


def test_a_peek_gives_what_a_lock_would_and_creates_nothing(work, put):
    put(work, STORED, "status", {"removed": True})
    put(work, ERASED, "status", {"removed": False})
    put(work, ERASED, "datasetKey", None, change_type=ChangeType.DELETE)
    about = {"type": "CUSTOM", "customAssertion": {"type": "dbt", "entity": WATCHED}}
    put(work, "urn:li:assertion:a", "assertionInfo", about)

    peeked, reader = work.entities.peek([STORED, ERASED, WATCHED, dataset("new")])

    new = peeked.entities.pop(dataset("new"))
    assert (new.revision, new.present, new.has_rows) == (0, False, False)
    assert list(peeked.subjects) == [WATCHED] and not peeked.entities.pop(WATCHED).present
    assert peeked.entities == work.entities.lock([STORED, ERASED])[0].entities
    assert reader.locked_aspects([(STORED, "status")])[STORED, "status"].value() == {"removed": True}
