"""Recordings of real clients, kept outside the repository because they are other people's work."""

import json
import os
from pathlib import Path

import pytest

ROOT = Path(os.environ.get("STREAMS_CORPUS") or Path(__file__).resolve().parents[3] / "shared" / "corpus")


def corpus_folder(name):
    """`datahub`, `openlineage` or `java-sdk`. Skips the test where the folder is absent."""
    if not (ROOT / name).is_dir():
        pytest.skip(f"the {name} corpus is not here; set STREAMS_CORPUS to the folder that holds it")
    return ROOT / name


def java_recording(name):
    """The exchanges of one recorded run of a Java client."""
    return [
        json.loads(line)
        for line in (corpus_folder("java-sdk") / f"{name}.jsonl").read_bytes().splitlines()
        if line
    ]


def datahub_files():
    return sorted(corpus_folder("datahub").rglob("*.json"))


def datahub_records():
    """Every (path, record) of the DataHub corpus."""
    for path in datahub_files():
        records = json.loads(path.read_bytes())
        yield from ((path, record) for record in (records if isinstance(records, list) else [records]))
