"""A file's size does not decide how much memory it takes to load."""

import gzip
import json

import pytest

from streams.config import Settings
from streams.service.files.load import Load, check_load
from streams.service.files.sources import find_sources
from tests.support.files import upsert
from tests.support.memory import MANY_EMPTY_OBJECTS, allocating_at_most

RECORDS = 1000
RECORD = json.dumps(upsert("urn:li:tag:pii", "tagProperties", {"name": "PII", "description": "x" * 50_000}))


@pytest.mark.parametrize("name", ["array.json", "lines.jsonl", "array.json.gz"])
def test_a_large_file_is_never_held_whole(model, tmp_path, name):
    records = [RECORD] * RECORDS
    data = ("\n".join(records) if "lines" in name else f"[{','.join(records)}]").encode()
    (tmp_path / name).write_bytes(gzip.compress(data, 1) if name.endswith(".gz") else data)
    load = Load(find_sources([tmp_path / name]), lambda problem: pytest.fail(problem.reason))

    with allocating_at_most(len(data) / 4 / 10**6):
        check_load(model, Settings(), load)
    assert load.proposals == RECORDS


@pytest.mark.parametrize("before", [b"", b"x" * 4_500_000], ids=["at once", "after a long string"])
def test_a_record_of_too_many_values_fails_alone_and_is_not_parsed_whole(model, tmp_path, before):
    record = b'{"a":"%s","b":%s}' % (before, MANY_EMPTY_OBJECTS)
    (tmp_path / "input.json").write_bytes(b"[%s,\n%s]" % (record, RECORD.encode()))
    problems = []
    load = Load(find_sources([tmp_path / "input.json"]), problems.append)

    with allocating_at_most(170):
        check_load(model, Settings(), load)

    assert [it.reason for it in problems] == ["the record has too many values; the limit is 2,000,000"]
    assert load.proposals == 1
