"""Alation's dataflows, paths and job reports."""

import hashlib
from abc import abstractmethod
from collections.abc import Collection, Iterable, Sequence

import msgspec

from streams.model.alation import Dataflow, Path
from streams.model.metamodel.schema import Json
from streams.model.pipeline.journal import DataflowWrites
from streams.storage.ports.integrations import Dataflows
from streams.storage.sql.transaction import (
    Lock,
    Repository,
    Row,
)

_REPORT = {"report": "bytea"}
_REPORT_SECONDS = 7 * 86_400


class SqlDataflows(Repository, Dataflows):
    _TOUCHES: str  # the condition that a path touches one of the keys in `%s`

    def lock(self) -> None:
        self.tx.take_lock(Lock.DATAFLOWS)

    def all_dataflows(self) -> list[Dataflow]:
        query = "SELECT id, submitted FROM alation_dataflow WHERE submitted IS NOT NULL ORDER BY id"
        return _dataflows(self.tx.execute(query))

    def find_dataflows(self, *, ids: Collection[int] = (), keys: Collection[str] = ()) -> list[Dataflow]:
        query = """
            SELECT id, submitted FROM alation_dataflow
            WHERE (id = ANY(%s::bigint[]) OR "key" = ANY(%s::text[])) AND submitted IS NOT NULL
            ORDER BY id
        """
        rows = self.tx.execute(query, [list(ids), list(keys)])
        return _dataflows(rows)

    def save_dataflows(self, dataflows: Sequence[Dataflow]) -> list[Dataflow]:
        query = """
            INSERT INTO alation_dataflow ("key", submitted) VALUES (%s, %s)
            ON CONFLICT ("key") DO UPDATE SET submitted = excluded.submitted
        """
        self.tx.execute_many(query, [(each.key, msgspec.json.encode(each)) for each in dataflows])
        saved = {each.key: each for each in self.find_dataflows(keys=[each.key for each in dataflows])}
        return [saved[each.key] for each in dataflows]

    def delete_dataflows(self, keys: Collection[str]) -> None:
        query = 'UPDATE alation_dataflow SET submitted = NULL WHERE "key" = ANY(%s::text[])'
        self.tx.execute(query, [list(keys)])

    def all_paths(self) -> list[Path]:
        return _paths(self.tx.execute("SELECT submitted FROM alation_path ORDER BY id"))

    def find_paths(self, touching: Collection[str]) -> list[Path]:
        query = f"SELECT submitted FROM alation_path WHERE {self._TOUCHES} ORDER BY id"
        return _paths(self.tx.execute(query, [list(touching)]))

    def delete_paths(self, touching: Collection[str]) -> list[Path]:
        query = f"SELECT id, submitted FROM alation_path WHERE {self._TOUCHES} ORDER BY id"
        rows = self.tx.fetch(query, [list(touching)])
        self._delete_paths([row[:1] for row in rows])
        return _paths(row[1:] for row in rows)

    def add_paths(self, paths: Iterable[tuple[Path, Collection[str]]]) -> None:
        encoded = [(msgspec.json.encode(path), sorted(touches)) for path, touches in paths]
        self._put_paths([(hashlib.sha256(data).digest(), data, touches) for data, touches in encoded])

    def add_report(self, report: Json) -> int:
        query = "DELETE FROM alation_job WHERE finished_at < now() - make_interval(secs => %s)"
        self.tx.execute(query, [_REPORT_SECONDS])
        return self.tx.insert_numbered("alation_job", _REPORT, [(msgspec.json.encode(report),)])[0]

    def find_report(self, job_id: int) -> Json | None:
        row = self.tx.execute("SELECT report FROM alation_job WHERE id = %s", [job_id]).fetchone()
        return None if row is None else dict(msgspec.json.decode(row[0]))

    def redo(self, writes: DataflowWrites) -> None:
        rows = [(it.id, it.key, msgspec.json.encode(it)) for it in writes.saved]
        query = 'DELETE FROM alation_dataflow WHERE id = %s OR "key" = %s'
        self.tx.execute_many(query, [it[:2] for it in rows])
        self.tx.insert_rows("alation_dataflow", {"id": "int8", "key": "text", "submitted": "bytea"}, rows)
        self.delete_dataflows(writes.deleted_keys)
        self.delete_paths(writes.cleared_keys)
        self.add_paths(writes.paths)
        if self.find_report(writes.job_id) is None:
            report = writes.job_id, msgspec.json.encode(writes.report)
            self.tx.insert_rows("alation_job", {"id": "int8"} | _REPORT, [report])
        for table in ("alation_dataflow", "alation_job"):
            self.tx.skip_used_ids(table)

    def _delete_paths(self, ids: Sequence[Row]) -> None:
        self.tx.delete_rows("alation_path", {"id": "int8"}, ids)

    @abstractmethod
    def _put_paths(self, rows: Sequence[tuple[bytes, bytes, list[str]]]) -> None:
        """Stores each digest, path and its keys. A known path keeps its id, and takes the new keys."""


def _dataflows(rows: Iterable[tuple[int, bytes]]) -> list[Dataflow]:
    return [
        msgspec.structs.replace(msgspec.json.decode(data, type=Dataflow), id=number) for number, data in rows
    ]


def _paths(rows: Iterable[tuple[bytes]]) -> list[Path]:
    return [msgspec.json.decode(data, type=Path) for (data,) in rows]
