import json

import pytest

from streams.errors import BadRequest, NotFound
from streams.service.lifecycle.retention import prune
from streams.service.read.entities import get_versions
from streams.service.read.timeline import timeline
from streams.storage.sql.pipeline.journal import SqlJournal
from tests.support.aspects import column, owners, schema, tags
from tests.support.samples import unique

DAY = 24 * 3600 * 1000


def test_history_shows_what_each_version_changed(cli, put, urn):
    put(urn, "monday", schemaMetadata=schema(column("amount")))
    put(urn, "tuesday", schemaMetadata=schema(column("amount", "DECIMAL")))
    heading, *changes = cli("history", urn, "--limit", "1").stdout.strip().splitlines()
    assert heading.startswith("schemaMetadata v2 (current)")
    assert heading.endswith("run tuesday")
    assert changes == [
        "  The type of column amount changed from INT to DECIMAL.",
        '  ~ fields[amount].nativeDataType: "INT" → "DECIMAL"',
    ]
    listed = json.loads(cli("history", urn, "--aspect", "schemaMetadata", "--json").stdout)
    assert [it["version"] for it in listed["results"]] == [2, 1]


def test_the_history_of_a_missing_entity_is_an_error(cli, urn):
    with pytest.raises(NotFound, match="does not exist"):
        cli("history", urn)


def test_the_timeline_covers_any_entity_type(backend, put):
    chart = f"urn:li:chart:(looker,{unique()})"
    put(chart, globalTags=tags("a"), ownership=owners("ops"))
    put(chart, ownership=owners())
    events = [
        event for it in timeline(backend, chart, ["owner"], start=-1, end=0) for event in it.change_events
    ]
    assert [(it.category, it.operation) for it in events] == [("OWNERSHIP", "ADD"), ("OWNERSHIP", "REMOVE")]
    assert timeline(backend, chart, end=1) == []
    with pytest.raises(BadRequest, match="is not a category"):
        timeline(backend, chart, ["COLOUR"])


def test_pruning_goes_by_count_and_by_when_a_version_was_replaced(backend, cli, put, urn, monkeypatch):
    def kept():
        return [it.version for it in get_versions(backend, urn)["globalTags"]]

    real_clock = SqlJournal.current_clock
    for days_ago in (50, 40, 30, 1, 0):
        with monkeypatch.context() as past:
            past.setattr(
                SqlJournal, "current_clock", lambda it, ago=days_ago: real_clock(it) - ago * DAY * 1000
            )
            put(urn, globalTags=tags(days_ago))
    assert json.loads(cli("prune", "--older-than", "10d", "--dry-run", "--json").stdout)["versions"] == 2
    assert prune(backend) == 0
    assert prune(backend, keep=3, older_than_ms=10 * DAY) == 1
    assert kept() == [2, 3, 4, 5]
    cli("prune", "--older-than", "10d")
    assert kept() == [3, 4, 5]
    cli("prune", "--keep", "0")
    assert kept() == [5]
