"""Kafka, a database and OpenSearch, and Neo4j if it is wanted, started and stopped together."""

from dataclasses import dataclass

from streams.local.processes.process import stop_all, wait_until_ready
from streams.local.servers.kafka import Kafka
from streams.local.servers.mysql import Mysql
from streams.local.servers.neo4j import Neo4j
from streams.local.servers.postgres import Postgres
from streams.local.servers.search import OpenSearch
from streams.local.servers.server import Server


@dataclass(frozen=True)
class Services:
    kafka: Kafka
    database: Postgres | Mysql
    search: OpenSearch
    neo4j: Neo4j | None = None

    @property
    def servers(self) -> list[Server]:
        # The slowest to start comes first.
        return [it for it in (self.search, self.neo4j, self.database, self.kafka) if it]

    @property
    def settings(self) -> dict[str, str]:
        return {
            "kafka_bootstrap": self.kafka.bootstrap,
            "database_url": self.database.url,
            "search_url": self.search.url,
        } | (self.neo4j.client_settings if self.neo4j else {})

    def start(self) -> None:
        """Start the servers side by side. If one fails, none is left running."""
        try:
            for server in self.servers:
                server.launch()
            wait_until_ready(self.servers)
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        stop_all(self.servers)
