"""Opens the storage that the settings name. Only that database's driver is imported."""

import re

from streams.config import Settings
from streams.errors import Fatal, needs_extra
from streams.storage.ports.unit_of_work import Storage

POSTGRESQL, MYSQL = "PostgreSQL", "MySQL"


def server_name(settings: Settings) -> str:
    """Says which database the settings name."""
    return server_of(settings.database_url.get_secret_value() if settings.database_url else "")


def server_of(url: str) -> str:
    """Says which database a URL is for. PostgreSQL's connection strings need no scheme."""
    return MYSQL if re.match(r"\s*(jdbc:)?(mysql|mariadb)\b", url, re.I) else POSTGRESQL


def open_storage(settings: Settings) -> Storage:
    if settings.database_url is None:
        raise Fatal(
            "no stack was found: this command needs the database, and cannot work through the API. "
            "Run `streams up`, or set STREAMS_DATABASE_URL for outside services"
        )
    url = settings.database_url.get_secret_value()
    if server_name(settings) == MYSQL:
        with needs_extra("mysql", "STREAMS_DATABASE_URL"):
            from streams.storage.mysql.unit_of_work import MysqlStorage

        return MysqlStorage(url, settings)
    from streams.storage.postgres.unit_of_work import PostgresStorage

    return PostgresStorage(url, settings)
