"""Kafka, PostgreSQL and OpenSearch, started and stopped together."""

from dataclasses import dataclass

from streams.local.processes.process import stop_all, wait_until_ready
from streams.local.servers.kafka import Kafka
from streams.local.servers.postgres import Postgres
from streams.local.servers.search import OpenSearch
from streams.local.servers.server import Server


@dataclass(frozen=True)
class Services:
    kafka: Kafka
    postgres: Postgres
    search: OpenSearch

    @property
    def servers(self) -> list[Server]:
        return [self.search, self.postgres, self.kafka]  # the slowest to start comes first

    @property
    def settings(self) -> dict[str, str]:
        return {
            "kafka_bootstrap": self.kafka.bootstrap,
            "database_url": self.postgres.url,
            "search_url": self.search.url,
        }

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
