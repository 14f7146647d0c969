from contextlib import closing

import pytest

from streams.model.pipeline.records import ChangeType
from streams.model.pipeline.write_set import OverBudget
from streams.model.queries.timeseries import Selection
from streams.storage.ports.entities import Order, Scope
from streams.storage.ports.history import PointFilter

A, B, C = (f"urn:li:dataset:(urn:li:dataPlatform:hive,{name},PROD)" for name in "abc")
COLUMN = f"urn:li:schemaField:({A},amount)"
BOX = "urn:li:container:box"
PROPERTIES, PROFILE = "datasetProperties", "datasetProfile"


def named(name):
    return {"name": name, "customProperties": {}, "tags": []}


def test_a_value_comes_back_byte_for_byte_under_its_exact_urn(work, put):
    upper = A.replace(",a,", ",A,")
    written = put(work, A, PROPERTIES, named("\0 \U0001f600 é")).aspects[A, PROPERTIES]
    put(work, B, PROPERTIES, named("other"))

    found = work.entities.read([A, upper, "urn:\0"], [PROPERTIES])

    assert {urn: entity.aspects for urn, entity in found.items()} == {A: {PROPERTIES: written}}
    assert work.entities.namesakes([upper, C]) == {upper: A}


def test_an_entity_is_unknown_until_written_and_leaves_its_revision_when_erased(work, put):
    work.entities.lock([C])
    put(work, A, "status", {"removed": True})
    revision = put(work, B, PROPERTIES, named("b")).entities[B].revision
    put(work, B, "datasetKey", None, change_type=ChangeType.DELETE)

    assert work.entities.presence([A, B, C]) == {A: True, B: False}
    erased = work.entities.read([B])[B]
    assert (erased.aspects, erased.revision > revision) == ({}, True)
    assert list(work.entities.read([A, B, C], ["ownership"], tombstones=False)) == [A]
    assert work.entities.scan("", 10, "urn:li:dataset:%") == [A, B]
    assert work.entities.scan(A, 10, "%,_,PROD)") == [B]
    assert work.entities.page_of_type("dataset", 0, 10, None) == (1, [A])


def test_a_tokens_patterns_cover_columns_and_only_the_star_is_special(work, put):
    for urn in (A, B, COLUMN):
        put(work, urn, "status", {"removed": False})

    assert work.entities.columns_of([A, B]) == {A: [COLUMN], B: []}
    assert (work.entities.count_columns([A, B]), work.entities.count_columns([B])) == (1, 0)
    assert work.entities.page_of_type("dataset", 0, 10, ["*,b,*"]) == (1, [B])
    assert work.entities.page_of_type("dataset", 1, 10, ["*"]) == (2, [B])
    counts = [work.aspects.count_named("status", "urn:li:%", it) for it in (None, [A], ["%"], [])]
    assert counts == [3, 2, 0, 0]


def test_the_reader_of_a_write_sees_what_is_stored_within_its_budget(work, put):
    stored = put(work, A, PROPERTIES, named("a")).aspects[A, PROPERTIES]
    other = put(work, B, PROPERTIES, named("b")).aspects[B, PROPERTIES]
    put(work, B, "siblings", {"siblings": [A], "primary": True})
    writes, reader = work.entities.lock([A])

    assert reader.locked_aspects([(A, PROPERTIES), (A, "status")]) == {(A, PROPERTIES): stored}
    assert reader.other_aspects([B, C, "\0"], [PROPERTIES, "status"]) == {(B, PROPERTIES): other}
    assert reader.naming_as_sibling(A) == [B]
    writes.bytes_left = len(stored.json) - 1
    with pytest.raises(OverBudget):
        reader.locked_aspects([(A, PROPERTIES)])


def test_the_reader_finds_the_entities_that_name_a_urn_at_a_path(work, put):
    product, child, parent = "urn:li:dataProduct:p", "urn:li:domain:child", "urn:li:domain:parent"
    first, second, third = (f"urn:li:api:{name}" for name in "abc")  # which have no side effect to lock
    put(
        work, product, "dataProductProperties", {"assets": [{"destinationUrn": it} for it in (first, second)]}
    )
    put(work, child, "domainProperties", {"name": A, "parentDomain": parent})
    _, reader = work.entities.lock([A])

    assets = "dataProductProperties", ["assets", "destinationUrn"]
    assert [reader.naming(*assets, urns) for urns in ([third, first, second], [third], [])] == [
        [product],
        [],
        [],
    ]
    parents = "domainProperties", ["parentDomain"]
    assert [reader.naming(*parents, [urn]) for urn in (parent, A)] == [[child], []]
    assert reader.entities_about(first) == [product]


def test_aspects_are_counted_measured_and_dated(work, put):
    writes = put(work, A, PROPERTIES, named("needle"))
    put(work, B, PROPERTIES, named("b"))
    stored, entity = writes.aspects[A, PROPERTIES], writes.entities[A]

    assert work.aspects.count_of([A]) == len(writes.written)
    assert work.aspects.any_has([C, "a\0", A], PROPERTIES) and not work.aspects.any_has([C, A], "status")
    assert not work.aspects.any_has([C], PROPERTIES) and not work.aspects.any_has([], PROPERTIES)
    assert work.aspects.sizes([A, C], [PROPERTIES]) == {A: len(stored.json), C: 0}
    assert work.aspects.last_seen([(A, PROPERTIES)]) == {(A, PROPERTIES): (stored.last_seen, stored.actor)}
    slots = [(A, PROPERTIES, False), (A, "status", False), (A, "datasetKey", True)]
    assert work.aspects.last_changes(slots, "none") == [stored.revision, 0, entity.revision]
    assert work.aspects.mentioning(PROPERTIES, b'"needle"', "", 10) == [A]
    assert work.aspects.mentioning(PROPERTIES, b'"needle"', A, 10) == []
    assert work.aspects.entities_with([PROPERTIES], 0, 10, max_bytes=1) == {entity.id: A}
    assert list(work.aspects.entities_with([PROPERTIES], entity.id, 10, 10**6).values()) == [B]


def test_old_versions_are_kept_up_to_a_limit_and_can_be_expired(work, put):
    for number in range(1, 6):
        writes = put(work, A, PROPERTIES, named(f"v{number}"), retained=3, pipeline=f"p{number}")
    entity_id = writes.entities[A].id

    def kept():
        return [it.version for it in work.versions.read_all(A, [PROPERTIES])[PROPERTIES]]

    assert kept() == [2, 3, 4, 5]
    found = [work.versions.read_one(A, PROPERTIES, version) for version in (0, -1, 2, 1)]
    assert [it and it.value()["name"] for it in found] == ["v5", "v4", "v2", None]
    assert work.versions.read_old([(entity_id, PROPERTIES, 2)]) == {(entity_id, PROPERTIES): found[2]}
    assert work.versions.replaced_by(writes.changes[0]) == found[1]
    assert work.versions.with_several_writers([A], [PROPERTIES]) == [(A, PROPERTIES)]
    assert work.versions.entities_after(0, 10) == {entity_id: A}
    assert (work.versions.expire([entity_id], 1, work.clock(), dry_run=True), kept()) == (2, [2, 3, 4, 5])
    assert (work.versions.expire([entity_id], 1, work.clock(), dry_run=False), kept()) == (2, [4, 5])


def test_points_are_read_by_time(work, put):
    for urn, time in ((A, 1), (B, 2), (A, 3)):
        put(work, urn, PROFILE, {"timestampMillis": time, "rowCount": time}, run=f"run-{time}")
    everything = Selection(entity_type="dataset", aspect=PROFILE)

    assert [it.time for it in work.points.newest_first(everything)] == [3, 2, 1]
    assert {it.urn: it.time for it in work.points.by_entity(everything, 1, oldest_first=True)} == {A: 1, B: 2}
    assert work.entities.read([A], latest_points=True)[A].aspects[PROFILE].value()["rowCount"] == 3
    assert work.points.count([A, B], PointFilter(PROFILE, start=2)) == {A: 1, B: 1}
    assert [slot[:3] for slot in work.points.find([A], PointFilter(run="run-3"), 10)] == [(A, PROFILE, 3)]


def test_what_a_run_wrote_is_told_from_what_others_did(work, put):
    entity_id = put(work, A, PROPERTIES, named("first"), run="first").entities[A].id
    put(work, A, PROPERTIES, named("second"), run="second")

    assert [it.run_id for it in work.runs.page(0, 10, include_soft=True)] == ["second", "first"]
    assert (work.runs.is_known("first"), work.runs.is_known("third")) == (True, False)
    assert [it[:2] for it in work.runs.current_aspects("second", 0, 10, True)] == [(A, PROPERTIES)]
    assert work.runs.entities("second", False, 0, 10) == {entity_id: A}
    assert (
        work.runs.entities("second", False, entity_id, 10) == work.runs.entities("second", True, 0, 10) == {}
    )
    (old,) = work.versions.read_old([(entity_id, PROPERTIES, 1)]).values()
    assert work.versions.size_of_old([(entity_id, PROPERTIES, 1)]) == len(old.json)
    marks = work.runs.footprints("second", {entity_id: A})[A].versions[PROPERTIES]
    assert [(it.version, it.by_run) for it in marks] == [(1, False), (2, True)]
    assert work.runs.first_other_writers("first", [A])[A].run_id == "second"


def test_an_export_gives_first_what_others_depend_on(work, put):
    put(work, A, PROPERTIES, named("a"))
    put(work, "urn:li:tag:t", "tagProperties", {"name": "t"})
    scope = Scope(["dataset", "tag"], [])

    with closing(work.export.stream(scope, Order(["tag"], ["tagKey", "datasetKey"], [PROPERTIES]))) as rows:
        aspects = [row.aspect for row in rows]

    assert (aspects[:3], aspects[-1]) == (["tagKey", "tagProperties", "datasetKey"], PROPERTIES)
    assert work.export.count(scope) == len(aspects)
    assert work.export.count(Scope([], ["urn:li:dataPlatform:hive"])) == len(aspects) - 2


def test_a_queued_container_expands_to_the_entities_below_it(work, put):
    put(work, A, "container", {"container": BOX})
    put(work, B, PROPERTIES, named("elsewhere"))
    work.browse_paths.enqueue([put(work, BOX, "containerProperties", {"name": "box"}).entities[BOX].id])
    queued = work.browse_paths.causes()

    assert (work.browse_paths.expand_containers(), work.browse_paths.expand_containers()) == (True, False)
    assert work.browse_paths.is_pending(queued)
    assert set(work.browse_paths.take(10)) - {BOX} == {A}
    assert not work.browse_paths.is_pending(queued)


def test_placements_give_the_container_and_status_of_what_was_ever_written(work, put):
    put(work, A, "container", {"container": BOX})
    put(work, B, "status", {"removed": True})
    work.entities.lock([C])

    assert sorted(work.browse_paths.placements([A, B, C, BOX, "urn:li:container:\0"])) == [
        (A, True, b'{"container":"%s"}' % BOX.encode(), None),
        (B, True, None, b'{"removed":true}'),
    ]


def test_an_upgrade_visits_each_entity_once(work, put):
    for urn in (A, B, C):
        put(work, urn, PROPERTIES, named("any"))

    assert (sorted(work.upgrades.take_entities("u", [PROPERTIES], 2)), work.upgrades.finished()) == (
        [A, B],
        set(),
    )
    assert (work.upgrades.take_entities("u", [PROPERTIES], 2), work.upgrades.finished()) == ([C], {"u"})
    assert work.upgrades.take_entities("u", [PROPERTIES], 2) == []


def test_a_documents_source_is_the_same_by_urn_and_by_id(work, put, model):
    first, second = (put(work, urn, PROPERTIES, named("any")).entities[urn].id for urn in (A, B))
    ids = work.documents.next_ids(first, 2)

    sources = list(work.documents.of_urns(model, [A, B, C]))

    assert [(it.urn, PROPERTIES in {aspect[0] for aspect in it.aspects}) for it in sources] == [
        (A, True),
        (B, True),
    ]
    assert list(work.documents.of_ids(model, ids)) == sources
    assert (work.documents.id_from_the_end(0), len(work.documents.next_ids(ids.stop, 2))) == (second, 0)
