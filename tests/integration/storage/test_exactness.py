"""What one database takes, and how it compares and orders it, holds for the other too."""

import random
from contextlib import closing

import orjson
import pytest
from msgspec.structs import replace

from streams.model.limits import MAX_COLUMN_URN_BYTES, MAX_MENTIONED_URN_LENGTH, MAX_RUN_ID_LENGTH
from streams.model.pipeline.records import ChangeType
from streams.model.queries.search import Criterion
from streams.model.queries.timeseries import Selection
from streams.storage.ports.entities import Order, Scope
from streams.storage.ports.pipeline import OutboxRow
from tests.support.samples import dataset

# Any collation but a binary one without padding takes some of these for the same.
ALIKE = [
    f"urn:li:tag:{name}"
    for name in (
        "e",
        "E",
        "é",
        "e\u0301",
        "É",
        "e e",
        "e  e",
        "e\u200b",
        "ss",
        "ß",
        "😀",
        "😁",
        "\uffee",
        "ｅ",
    )
]
# What a statement, a pattern, an array or JSON would give a meaning.
SYNTAX = [
    "it's",
    "\\",
    "\\'",
    "a\\",
    "%s",
    "%(x)s",
    "%b",
    "%",
    "_",
    '"',
    "';--",
    "/*",
    "{a}",
    "null",
    " = any(x",
]
MIB = 1024 * 1024


def tag(name):
    return {"name": name}


@pytest.mark.parametrize("together", [False, True])
def test_urns_that_look_alike_are_different_entities_in_the_order_of_code_points(work, put, together):
    if together:
        writes, _ = work.entities.lock(ALIKE)
        assert len({it.id for it in writes.entities.values()}) == len(ALIKE)
    for urn in ALIKE:
        put(work, urn, "tagProperties", tag(urn), run=urn)

    for urn in ALIKE:
        [(found, entity)] = work.entities.read([urn]).items()
        assert (found, entity.aspects["tagProperties"].value()) == (urn, tag(urn))
        assert work.entities.scan("", 10, urn) == [urn]
        assert work.entities.page_of_type("tag", 0, 10, [urn]) == (1, [urn])
        assert list(work.runs.entities(urn, False, 0, 10).values()) == [urn]
    assert work.entities.scan("", 100, None) == sorted(ALIKE)
    assert work.entities.page_of_type("tag", 0, 100, None)[1] == sorted(ALIKE)
    assert sorted(it.run_id for it in work.runs.page(0, 100, True)) == sorted(ALIKE)

    put(work, ALIKE[0], "tagKey", None, change_type=ChangeType.DELETE)
    assert work.entities.presence(ALIKE) == {urn: urn != ALIKE[0] for urn in ALIKE}


def test_trailing_spaces_count(work, put):
    urn, padded = "urn:li:tag:e", "urn:li:tag:e "
    for run in ("night", "night "):
        put(work, urn if run == "night" else "urn:li:tag:other", "tagProperties", tag("e"), run=run)

    assert (work.entities.read([padded]), work.aspects.count_of([padded])) == ({}, 0)
    assert len({it.id for it in work.entities.lock([urn, padded])[0].entities.values()}) == 2
    assert list(work.runs.entities("night", False, 0, 10).values()) == [urn]
    assert {it.run_id: it.rows for it in work.runs.page(0, 10, True)} == {"night": 2, "night ": 2}


def test_an_underscore_in_a_pattern_is_one_character_of_any_width(work, put):
    for urn in ALIKE:
        put(work, urn, "tagProperties", tag("x"))

    assert work.entities.scan("", 100, "urn:li:tag:_") == sorted(it for it in ALIKE if len(it) == 12)


@pytest.mark.parametrize("text", SYNTAX)
def test_text_stays_text(work, put, text):
    urn, other = f"urn:li:tag:{text.replace('(', '').replace(')', '')}x", "urn:li:tag:other"
    put(work, other, "tagProperties", tag("other"))
    put(work, urn, "tagProperties", tag(text), run=text)

    assert work.entities.read([urn, text])[urn].aspects["tagProperties"].value() == tag(text)
    assert work.aspects.count_of([urn, text]) == 2
    assert work.entities.page_of_type("tag", 0, 10, [urn, text]) == (1, [urn])
    assert list(work.runs.entities(text, False, 0, 10).values()) == [urn]
    assert work.entities.scan(urn[:-1], 1, None) == [urn]


def test_the_longest_urns_are_told_apart_by_their_last_characters(work, put):
    draw, table = random.Random(3), dataset("wide")
    start = f"urn:li:schemaField:({table},"
    room = MAX_COLUMN_URN_BYTES - len(start) - 2
    path = "".join(chr(draw.randrange(0x20000, 0x2A000)) for _ in range(room // 4)) + "x" * (room % 4)
    columns = [f"{start}{path}{last})" for last in "Aab"]
    run = "".join(chr(draw.randrange(0x20000, 0x2A000)) for _ in range(MAX_RUN_ID_LENGTH))
    for urn in reversed(columns):
        put(work, urn, "status", {"removed": False}, run=run)

    assert {len(it.encode()) for it in columns} == {MAX_COLUMN_URN_BYTES}
    assert work.entities.scan("", 10, None) == sorted(work.entities.columns_of([table])[table]) == columns
    assert work.aspects.mentioning("status", b"false", columns[0], 10) == columns[1:]
    assert [it.run_id for it in work.runs.page(0, 10, False)] == [run]


def test_the_longest_mentioned_urn_is_found_and_no_other(work, put):
    start = "urn:li:glossaryNode:"
    parents = [start + "😀" * (MAX_MENTIONED_URN_LENGTH - len(start) - 1) + last for last in "ab"]
    terms = ["urn:li:glossaryTerm:a", "urn:li:glossaryTerm:b"]
    for term, parent in zip(terms, parents, strict=True):
        put(
            work, term, "glossaryTermInfo", {"definition": "", "termSource": "INTERNAL", "parentNode": parent}
        )

    _, reader = work.entities.peek(terms)
    assert reader.naming("glossaryTermInfo", ["parentNode"], parents[:1]) == terms[:1]


def test_the_largest_values_are_kept_though_a_statement_doubles_their_apostrophes(work, put):
    urn, values = dataset("large"), [{"description": last.rjust(16 * MIB - 1000, "'")} for last in "ab"]
    for value in values:
        put(work, urn, "editableDatasetProperties", value)

    versions = work.versions.read_all(urn, ["editableDatasetProperties"])["editableDatasetProperties"]
    assert [it.value()["description"] for it in versions] == [it["description"] for it in values]
    with closing(work.export.stream(Scope([], []), Order([], [], []))) as rows:
        assert versions[1].json in [it.stored.json for it in rows]


def test_an_outbox_row_may_be_larger_than_a_packet_and_hold_any_bytes(work):
    noise = random.Random(5).randbytes(35 * MIB)
    row = OutboxRow(noise, 3, len(noise), b"'\\" * 8, 7, noise[::-1])
    for each in (row, small := OutboxRow(bytes(range(256)), 1, 256)):
        work.outbox.append(each)

    [(first, whole), (_, second)] = work.outbox.oldest(100 * MIB)
    assert (whole == row, second) == (True, small)
    work.outbox.hold_row(first, left := row._replace(messages=noise[: 9 * MIB], redo=None))
    assert work.outbox.read(first) == left
    work.outbox.remove([first])
    assert work.outbox.read(first) is None


def test_a_point_with_thousands_of_fields_is_kept_and_found_by_any_of_them(work, put):
    urn = dataset("busy")
    for time in range(300):
        put(
            work,
            urn,
            "operation",
            {"timestampMillis": 1 + time, "operationType": "INSERT", "lastUpdatedTimestamp": 1},
        )
    properties = {f"key{number}": "value" for number in range(3000)}
    first = {"timestampMillis": 0, "operationType": "DROP", "lastUpdatedTimestamp": 1}
    put(work, urn, "operation", first | {"customProperties": properties})

    wanted = [[Criterion("customProperties.key2999", ["value"])]]
    selection = Selection(entity_type="dataset", aspect="operation", urns=[urn], filter=wanted)
    assert [it.time for it in work.points.candidates(selection, 1, oldest_first=False)] == [0]


def test_a_point_of_a_custom_aspect_may_nest_thousands_of_values(work, put):
    urn = dataset("nested")
    writes = put(work, urn, "datasetProfile", {"timestampMillis": 1})
    [(slot, point)] = writes.points.items()
    value = 1
    for _ in range(3):
        value = {f"key{number}": value for number in range(20)}
    writes, _ = work.entities.lock([urn])
    writes.points[slot] = replace(point, json=orjson.dumps({"first": value, "second": value}))
    writes.written_points.add(slot)
    work.entities.save(writes, 0)

    wanted = [[Criterion("second.key19.key19.key19", ["1"])]]
    selection = Selection(entity_type="dataset", aspect="datasetProfile", urns=[urn], filter=wanted)
    assert [it.time for it in work.points.candidates(selection, 1, oldest_first=False)] == [1]


def test_a_reader_may_stop_early(storage, put):
    with storage.unit_of_work(discard=True) as work:
        for number in range(40):
            put(work, dataset(f"t{number}"), "editableDatasetProperties", {"description": "x" * 300_000})
        with closing(work.export.stream(Scope([], []), Order([], [], []))) as rows:
            assert next(rows).urn == dataset("t0")

    assert storage.read(lambda work: work.entities.presence([dataset("t0")])) == {}
