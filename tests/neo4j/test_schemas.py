"""Entity types and relationships from a team's own schemas."""

import json
import shutil
from contextlib import contextmanager

import pytest

from streams.errors import Cause
from streams.service.admin.presence import Presence
from streams.service.indexing.neo4j import fill
from streams.service.indexing.neo4j.verify import verify_mirror
from streams.service.pipeline.failures import Selection, list_failures
from streams.service.pipeline.replay import replay
from tests.support.lineage import store, tables
from tests.support.neo4j import (
    cypher,
    downstream_of,
    edges_at,
    fill_all,
    mirror,
)
from tests.support.operations import restarted
from tests.support.samples import upstreams
from tests.support.services import REPOSITORY
from tests.support.stack import drain, relay_all

FEED = "urn:li:feed:(acme,orders)"


def feed_schemas(folder, change):
    """The manual's custom entity type, with a change to the field that has a relationship."""
    shutil.copytree(REPOSITORY / "docs/examples/schemas", folder)
    info = json.loads((folder / "FeedInfo.avsc").read_text())
    change(info["fields"][-1])
    (folder / "FeedInfo.avsc").write_text(json.dumps(info))
    return folder


def test_a_custom_name_stays_text_and_a_changed_schema_is_followed(new_backend, tmp_path):
    name = r"a`]->(x) DETACH DELETE x // \u0060 \\u0060 $rows {é}"
    plain = feed_schemas(tmp_path / "plain", lambda field: None)
    odd = feed_schemas(tmp_path / "odd", lambda field: field["Relationship"]["/*"].update(name=name))
    backend, (a,) = new_backend(schema_folder=plain), tables("a")
    mirror(backend, (FEED, "feedInfo", {"name": "x", "cadence": "DAILY", "sources": [a]}))
    assert cypher(backend, "MATCH (:feed)-[:Consumes]->(n:dataset) RETURN n.urn") == [(a,)]
    with restarted(backend, schema_folder=odd) as backend:
        fill_all(backend)
        assert edges_at(backend, a) == [(a, f"r_{name}", FEED), (FEED, name, a)]
        assert list(verify_mirror(backend)) == []


@contextmanager
def listed_worker(backend, pid, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("os.getpid", lambda: pid)
        presence = Presence(backend, "neo4j")
    try:
        yield
    finally:
        presence.leave()


@pytest.mark.parametrize("survivor", ["Consumes", "Reads"])
def test_workers_of_two_formats_start_no_fill_until_one_has_gone(
    new_backend, tmp_path, monkeypatch, survivor
):
    plain = feed_schemas(tmp_path / "plain", lambda field: None)
    renamed = feed_schemas(
        tmp_path / "renamed", lambda field: field["Relationship"]["/*"].update(name="Reads")
    )
    old, (a,) = new_backend(schema_folder=plain), tables("a")
    with restarted(old, schema_folder=renamed) as new:
        stays, goes = (old, new) if survivor == "Consumes" else (new, old)
        with listed_worker(stays, 1, monkeypatch):
            with listed_worker(goes, 2, monkeypatch):
                for backend, feed in ((new, "urn:li:feed:(acme,new)"), (old, "urn:li:feed:(acme,old)")):
                    mirror(backend, (feed, "feedInfo", {"name": "x", "cadence": "DAILY", "sources": [a]}))
                    assert [fill.fill_once(old), fill.fill_once(new)] == [False, False]
            fill_all(stays)
        assert cypher(stays, "MATCH (:feed)-[r]->(:dataset) RETURN type(r)") == [(survivor,)] * 2


def test_a_value_that_no_longer_fits_its_schema_is_set_aside_and_can_be_replayed(new_backend, tmp_path):
    def nest(field):
        inner = {"name": "urn", "type": "string", "Relationship": field.pop("Relationship")["/*"]}
        field["type"]["items"] = {"type": "record", "name": "Source", "fields": [inner]}

    backend = new_backend(schema_folder=feed_schemas(tmp_path / "plain", lambda field: None))
    a, b = tables("ab")
    info = {"name": "urn", "cadence": "DAILY", "sources": [a]}
    store(backend, (FEED, "feedInfo", info), (b, "upstreamLineage", upstreams(a)))
    relay_all(backend)
    with restarted(backend, schema_folder=feed_schemas(tmp_path / "nested", nest)) as changed:
        drain(changed, "neo4j")
    [failure] = list_failures(backend, Selection(role="neo4j")).results
    assert (failure.urn, failure.cause) == (FEED, Cause.INVALID_ASPECT)
    assert edges_at(backend, a) == downstream_of((b, a))
    assert replay(backend, Selection(role="neo4j")).replayed == 1
    assert edges_at(backend, FEED) == [(a, "r_Consumes", FEED), (FEED, "Consumes", a)]


def test_an_edge_stays_while_any_aspect_asserts_it(new_backend, tmp_path):
    folder = feed_schemas(tmp_path / "schemas", lambda field: None)
    second = json.loads((folder / "FeedInfo.avsc").read_text())
    second |= {
        "name": "More",
        "Aspect": {"name": "more", "entities": ["feed"]},
        "fields": second["fields"][-1:],
    }
    (folder / "More.avsc").write_text(json.dumps(second))
    backend, (a,) = new_backend(schema_folder=folder), tables("a")
    info, edges = {"name": "x", "cadence": "DAILY"}, [(a, "r_Consumes", FEED), (FEED, "Consumes", a)]
    for change, expected in [
        (("feedInfo", info | {"sources": [a]}), edges),
        (("more", {"sources": [a]}), edges),
        (("feedInfo", info), edges),
        (("more", {"sources": []}), []),
    ]:
        mirror(backend, (FEED, *change))
        assert edges_at(backend, a) == expected
