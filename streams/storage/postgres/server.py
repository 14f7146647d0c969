"""What PostgreSQL says of itself and of our user."""

from typing import NamedTuple

from streams.storage.postgres.database import Tx


class DatabaseServer(NamedTuple):
    major_version: int
    encoding: str
    read_only: bool
    has_tables: bool
    may_create: bool
    may_write: bool


def describe_server(tx: Tx) -> DatabaseServer:
    query = """
        select current_setting('server_version_num')::int / 10000, current_setting('server_encoding'),
               current_setting('transaction_read_only')::bool, to_regclass('migration') is not null,
               coalesce(has_schema_privilege(current_schema(), 'create'), false),
               coalesce(has_table_privilege(to_regclass('migration'), 'insert'), false)
    """
    return DatabaseServer(*tx.execute(query).fetchall()[0])
