"""The databases that a local stack can run."""

from enum import StrEnum


class Database(StrEnum):
    """Its value names the server's data folder and its log."""

    POSTGRES = "postgres"
    MYSQL = "mysql"

    @property
    def server_name(self) -> str:
        return {Database.POSTGRES: "PostgreSQL", Database.MYSQL: "MySQL"}[self]
