import pytest

from streams.model.records import Origin, propose
from streams.model.search import SearchRequest
from streams.service.search import scroll, search
from streams.service.search_index import rebuild_index
from streams.service.verify_documents import verify_documents
from streams.service.write import write
from streams.store.reads import scan_urns
from tests.support.corpus import datahub_records

pytestmark = pytest.mark.search_engine


def test_every_entity_of_the_corpus_is_indexed_and_found_by_its_name(backend):
    latest = {
        (it["entityUrn"], it["aspectName"]): it["aspect"]["json"]
        for _, it in datahub_records()
        if it.get("changeType") == "UPSERT" and it.get("entityUrn") and "json" in it.get("aspect", ())
    }
    write(backend, [propose(*key, value) for key, value in latest.items()], Origin(), atomic=False)
    rebuild_index(backend)
    assert list(verify_documents(backend)) == []

    everything = {"all_types": True, "include_soft_deleted": True, "include_old_versions": True}
    hits = scroll(backend, SearchRequest(count=9_000, **everything)).hits
    assert [hit.urn for hit in hits] == backend.db.run(lambda tx: scan_urns(tx, "", 9_000, tombstones=False))
    assert len(hits) > 1_000
    for hit in hits[::50]:
        result = search(backend, SearchRequest(text=hit.name, count=100, **everything))
        assert result.hits[0].name.lower() == hit.name.lower()
