"""Alation's dataflows, paths and job reports."""

import hashlib
from collections.abc import Collection, Iterable, Sequence

import msgspec

from streams.model.alation import Dataflow, Path
from streams.model.metamodel.schema import Json
from streams.model.pipeline.journal import DataflowWrites
from streams.storage.ports.integrations import Dataflows
from streams.storage.postgres.bulk import skip_used_ids
from streams.storage.postgres.database import Repository

_REPORT_DAYS = 7


class PostgresDataflows(Repository, Dataflows):
    def lock(self) -> None:
        self.tx.execute("LOCK TABLE alation_dataflow IN EXCLUSIVE MODE")

    def all_dataflows(self) -> list[Dataflow]:
        query = "SELECT id, submitted FROM alation_dataflow WHERE submitted IS NOT NULL ORDER BY id"
        return _dataflows(self.tx.execute(query))

    def find_dataflows(self, *, ids: Collection[int] = (), keys: Collection[str] = ()) -> list[Dataflow]:
        query = """
            SELECT id, submitted FROM alation_dataflow
            WHERE (id = ANY(%s::bigint[]) OR key = ANY(%s::text[])) AND submitted IS NOT NULL ORDER BY id
        """
        rows = self.tx.execute(query, [list(ids), list(keys)])
        return _dataflows(rows)

    def save_dataflows(self, dataflows: Sequence[Dataflow]) -> list[Dataflow]:
        query = """
            INSERT INTO alation_dataflow (key, submitted) SELECT * FROM unnest(%s::text[], %s::bytea[])
            ON CONFLICT (key) DO UPDATE SET submitted = excluded.submitted
            RETURNING id, submitted
        """
        rows = self.tx.execute(
            query, [[each.key for each in dataflows], [msgspec.json.encode(each) for each in dataflows]]
        )
        return _dataflows(rows)

    def delete_dataflows(self, keys: Collection[str]) -> None:
        query = "UPDATE alation_dataflow SET submitted = NULL WHERE key = ANY(%s::text[])"
        self.tx.execute(query, [list(keys)])

    def all_paths(self) -> list[Path]:
        return _paths(self.tx.execute("SELECT submitted FROM alation_path ORDER BY id"))

    def find_paths(self, touching: Collection[str]) -> list[Path]:
        query = "SELECT submitted FROM alation_path WHERE touches && %s::text[] ORDER BY id"
        return _paths(self.tx.execute(query, [list(touching)]))

    def delete_paths(self, touching: Collection[str]) -> list[Path]:
        query = "DELETE FROM alation_path WHERE touches && %s::text[] RETURNING submitted"
        return _paths(self.tx.execute(query, [list(touching)]))

    def add_paths(self, paths: Iterable[tuple[Path, Collection[str]]]) -> None:
        encoded = [(msgspec.json.encode(path), sorted(touches)) for path, touches in paths]
        query = """
            INSERT INTO alation_path (digest, submitted, touches) VALUES (%s, %s, %s)
            ON CONFLICT (digest) DO UPDATE SET touches = excluded.touches
        """
        self.tx.cursor().executemany(
            query, [(hashlib.sha256(data).digest(), data, touches) for data, touches in encoded]
        )

    def add_report(self, report: Json) -> int:
        query = "DELETE FROM alation_job WHERE finished_at < now() - %s * interval '1 day'"
        self.tx.execute(query, [_REPORT_DAYS])
        query = "INSERT INTO alation_job (report) VALUES (%s) RETURNING id"
        return int(self.scalar(query, [msgspec.json.encode(report)]))

    def find_report(self, job_id: int) -> Json | None:
        row = self.tx.execute("SELECT report FROM alation_job WHERE id = %s", [job_id]).fetchone()
        return None if row is None else dict(msgspec.json.decode(row[0]))

    def redo(self, writes: DataflowWrites) -> None:
        rows = [(it.id, it.key, msgspec.json.encode(it)) for it in writes.saved]
        cursor = self.tx.cursor()
        cursor.executemany("DELETE FROM alation_dataflow WHERE id = %s OR key = %s", [it[:2] for it in rows])
        cursor.executemany("INSERT INTO alation_dataflow OVERRIDING SYSTEM VALUE VALUES (%s, %s, %s)", rows)
        self.delete_dataflows(writes.deleted_keys)
        self.delete_paths(writes.cleared_keys)
        self.add_paths(writes.paths)
        query = "INSERT INTO alation_job OVERRIDING SYSTEM VALUE VALUES (%s, %s) ON CONFLICT DO NOTHING"
        self.tx.execute(query, [writes.job_id, msgspec.json.encode(writes.report)])
        for table in ("alation_dataflow", "alation_job"):
            skip_used_ids(self.tx, table)


def _dataflows(rows: Iterable[tuple[int, bytes]]) -> list[Dataflow]:
    return [
        msgspec.structs.replace(msgspec.json.decode(data, type=Dataflow), id=number) for number, data in rows
    ]


def _paths(rows: Iterable[tuple[bytes]]) -> list[Path]:
    return [msgspec.json.decode(data, type=Path) for (data,) in rows]
