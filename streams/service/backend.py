"""What the services work with. Each part is made on first use, so a command connects only where it must."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from streams.config import Settings
from streams.kafka.admin import Admin
from streams.kafka.producer import Publisher
from streams.kafka.registry.schemas import Registry, Schemas
from streams.kafka.topics import Topics
from streams.model.metamodel.loading import load_model
from streams.model.metamodel.registry import Model
from streams.service.pipeline.schema_registry import StoredRegistry
from streams.storage.postgres.database import Database, Tx
from streams.storage.postgres.entities import locking

if TYPE_CHECKING:
    from streams.search.engine import Engine


class Backend:
    def __init__(self, settings: Settings, clock: Callable[[Tx], int] = locking.clock) -> None:
        self.settings = settings
        self.topics = Topics.of(settings)
        self.clock = clock

    @cached_property
    def model(self) -> Model:
        return load_model(self.settings.schema_folder)

    @cached_property
    def db(self) -> Database:
        return Database(self.settings)

    @cached_property
    def publisher(self) -> Publisher:
        return Publisher(self.settings)

    @cached_property
    def admin(self) -> Admin:
        return Admin(self.settings)

    @cached_property
    def registry(self) -> StoredRegistry:
        """The registry that the API serves."""
        return StoredRegistry(self.db)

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

    def group(self, role: str) -> str:
        return self.settings.group_prefix + role

    def close(self) -> None:
        for name in ("db", "publisher", "search"):
            if name in self.__dict__:
                getattr(self, name).close()
        self.__dict__.pop("admin", None)
