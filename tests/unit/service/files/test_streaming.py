"""A file's size does not decide how much memory it takes to load."""

import gzip
import json
import tracemalloc

import pytest

from streams.config import Settings
from streams.service.files.load import Load, check_load
from streams.service.files.sources import find_sources
from tests.support.files import upsert

RECORDS = 1000
RECORD = json.dumps(upsert("urn:li:tag:pii", "tagProperties", {"name": "PII", "description": "x" * 50_000}))


@pytest.mark.parametrize("name", ["array.json", "lines.jsonl", "array.json.gz"])
def test_a_large_file_is_never_held_whole(model, tmp_path, name):
    records = [RECORD] * RECORDS
    data = ("\n".join(records) if "lines" in name else f"[{','.join(records)}]").encode()
    (tmp_path / name).write_bytes(gzip.compress(data, 1) if name.endswith(".gz") else data)
    load = Load(find_sources([tmp_path / name]), lambda problem: pytest.fail(problem.reason))

    tracemalloc.start()
    try:
        check_load(model, Settings(), load)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert load.proposals == RECORDS
    assert peak < len(data) / 4
