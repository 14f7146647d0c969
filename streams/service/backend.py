"""The model, storage, Kafka and other servers that services work with. Each is opened on first use."""

from functools import cached_property
from typing import TYPE_CHECKING

from streams.config import Settings
from streams.errors import Fatal, needs_extra
from streams.kafka.admin import Admin
from streams.kafka.producer import Publisher
from streams.kafka.registry.schemas import Registry, Schemas
from streams.kafka.topics import Topics
from streams.model.metamodel.loading import load_model
from streams.model.metamodel.registry import Model
from streams.service.schema_registry import StoredRegistry
from streams.storage.opening import open_storage
from streams.storage.ports.unit_of_work import Storage

if TYPE_CHECKING:
    from streams.neo4j.connection import Neo4j
    from streams.search.engine import Engine


class Backend:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.topics = Topics.of(settings)

    @cached_property
    def model(self) -> Model:
        return load_model(self.settings.schema_folder)

    @cached_property
    def storage(self) -> Storage:
        return open_storage(self.settings)

    @cached_property
    def publisher(self) -> Publisher:
        return Publisher(self.settings)

    @cached_property
    def admin(self) -> Admin:
        return Admin(self.settings)

    @cached_property
    def registry(self) -> StoredRegistry:
        """The registry that the API serves."""
        return StoredRegistry(self.storage)

    @cached_property
    def schemas(self) -> Schemas:
        inputs: Registry = self.registry
        if self.settings.registry_url:
            from streams.kafka.registry.client import RemoteRegistry  # its HTTP client is slow to import

            inputs = RemoteRegistry(self.settings.registry_url, self.settings)
        return Schemas(
            self.model, self.topics, inputs, inputs if self.settings.registry_register else self.registry
        )

    @cached_property
    def search(self) -> "Engine":
        from streams.search.engine import Engine  # its client is slow to import, and writers never need it

        return Engine(self.settings)

    @cached_property
    def neo4j(self) -> "Neo4j":
        if not self.settings.neo4j_url:
            raise Fatal("the neo4j role is off. Set STREAMS_NEO4J_URL to turn it on")
        with needs_extra("neo4j", "STREAMS_NEO4J_URL"):
            from streams.neo4j.connection import Neo4j

        return Neo4j(self.settings)

    def group(self, role: str) -> str:
        return self.settings.group_prefix + role

    def close(self) -> None:
        for name in ("storage", "publisher", "search", "neo4j"):
            if name in self.__dict__:
                getattr(self, name).close()
        for name in ("storage", "registry", "schemas", "admin"):
            self.__dict__.pop(name, None)
