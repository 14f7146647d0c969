"""Exports a snapshot of the catalogue, as a file that DataHub or `streams ingest` can load."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import orjson

from streams.model.text import printable
from streams.model.urns.platforms import PLATFORM_PREFIX
from streams.rules.derived.values import exported_metadata
from streams.rules.lineage.provenance import PROVENANCE
from streams.service.backend import Backend
from streams.service.files.sinks import write_records
from streams.storage.ports.entities import Order, Row, Scope

# Rules look these up, each perhaps in those before it.
_DEFINITIONS = (
    "dataType", "entityType", "dataPlatform", "dataPlatformInstance", "ownershipType", "lifecycleStageType",
    "structuredProperty",
)  # fmt: skip


@dataclass
class ExportProgress:
    records: int = 0
    total: int | None = None


def export(
    backend: Backend,
    path: Path,
    types: Sequence[str] = (),
    platforms: Sequence[str] = (),
    progress: ExportProgress | None = None,
) -> int:
    """Writes each current aspect and timeseries point as an UPSERT, and returns how many there were."""
    progress = progress or ExportProgress()
    scope = Scope(
        [backend.model.entity_named(name).name for name in types], list(map(_platform_urn, platforms))
    )
    keys = [entity.key.name for entity in backend.model.entities.values()]
    # Writing lineage may write its provenance too, so the exported provenance must come after it.
    order = Order(_DEFINITIONS, first_aspects=keys, last_aspects=[PROVENANCE])
    with backend.storage.snapshot() as work, closing(work.export.stream(scope, order)) as rows:
        progress.total = work.export.count(scope)
        write_records(path, _records(rows, progress))
    return progress.records


def _records(rows: Iterable[Row], progress: ExportProgress) -> Iterator[bytes]:
    for row in rows:
        progress.records += 1
        yield orjson.dumps(
            {
                "entityType": row.entity_type,
                "entityUrn": row.urn,
                "changeType": "UPSERT",
                "aspectName": row.aspect,
                "aspect": {"json": orjson.Fragment(bytes(row.stored.json))},
                "systemMetadata": exported_metadata(row.stored),
            }
        )


def _platform_urn(name: str) -> str:
    return PLATFORM_PREFIX + printable(name).removeprefix(PLATFORM_PREFIX)
