"""Finds Alation's paths by a table of the keys that each touches."""

from collections.abc import Sequence

from streams.storage.mysql.transaction import MysqlTx
from streams.storage.sql.integrations.alation import SqlDataflows
from streams.storage.sql.transaction import Row

_PATH = {"path_id": "int8"}


class MysqlDataflows(SqlDataflows):
    tx: MysqlTx
    _TOUCHES = "id in (select path_id from alation_touch where touched = any(%s))"

    def _put_paths(self, rows: Sequence[tuple[bytes, bytes, list[str]]]) -> None:
        paths = (it[:2] for it in rows)
        self.tx.insert_rows(
            "alation_path", ("digest", "submitted"), paths, "on duplicate key update digest = digest"
        )
        touches = {digest: keys for digest, _, keys in rows}
        ids = self.tx.fetch("select id, digest from alation_path where digest = any(%s)", [list(touches)])
        self.tx.delete_rows("alation_touch", _PATH, [it[:1] for it in ids])
        touched = ((path_id, key) for path_id, digest in ids for key in set(touches[digest]))
        self.tx.insert_rows("alation_touch", ("path_id", "touched"), touched)

    def _delete_paths(self, ids: Sequence[Row]) -> None:
        super()._delete_paths(ids)
        self.tx.delete_rows("alation_touch", _PATH, ids)
