"""A column that is an entity of its own leaves search when it is dropped, and keeps what it was given."""

import pytest

from streams.model.pipeline.records import ChangeType, Origin, propose
from streams.model.queries.search import SearchRequest
from streams.model.urns.urn import column_urn
from streams.service.lifecycle.rollback import rollback
from streams.service.read.entities import get_entities
from streams.service.search.queries import search
from tests.support.aspects import column, schema, tags, typed
from tests.support.lineage import store, tables
from tests.support.samples import unique
from tests.support.stack import drain

pytestmark = pytest.mark.search_engine


def test_it_is_found_only_while_the_schema_has_it(backend):
    [table], word, run = tables("a"), unique("w"), unique("run")
    gone, retyped = column_urn(table, "gone"), column_urn(table, typed("int"))
    dropping = schema(column(typed("double")))

    def found(*changes):
        store(backend, *changes)
        drain(backend, "search")
        return {hit.urn for hit in search(backend, SearchRequest(text=word)).hits}

    labelled = [(urn, "globalTags", tags(word)) for urn in (gone, retyped)]
    assert found((table, "schemaMetadata", schema(column("gone"), column(typed("int")))), *labelled) == {
        gone,
        retyped,
    }
    assert found(propose(table, "schemaMetadata", dropping, system_metadata={"runId": run})) == {retyped}
    assert get_entities(backend, [gone])[gone].values()["globalTags"] == tags(word)
    rollback(backend, run, Origin())
    assert found() == {gone, retyped}
    assert found((table, "schemaMetadata", dropping)) == {retyped}
    assert found(propose(table, "schemaMetadata", None, ChangeType.DELETE)) == {gone, retyped}
