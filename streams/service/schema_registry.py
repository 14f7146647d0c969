"""The schema registry that we keep in the database."""

import hashlib
import json
from typing import NamedTuple

from fastavro.schema import to_parsing_canonical_form

from streams.errors import BadRequest
from streams.model.limits import MAX_QUERY_VALUES
from streams.model.text import quoted
from streams.model.validation.counts import has_more_values, too_many
from streams.storage.ports.unit_of_work import Storage

_MAX_SUBJECT_LENGTH = 512


class SubjectVersion(NamedTuple):
    subject: str
    version: int
    schema_id: int


class StoredRegistry:
    """The built-in registry. Schemas that encode alike share an id, whatever their annotations.

    Any schema is accepted under any subject: each record is decoded by its own writer's schema.
    """

    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def register(self, subject: str, schema: str) -> int:
        fingerprint = _fingerprint(subject, schema)
        return self._storage.run(
            lambda work: (
                work.schemas.find_id(subject, fingerprint) or work.schemas.add(subject, fingerprint, schema)
            )
        )

    def schema(self, schema_id: int) -> str | None:
        return self._storage.run(lambda work: work.schemas.definition(schema_id))

    def find(self, subject: str, schema: str) -> int | None:
        """Gives the schema's id, if it is registered under the subject."""
        fingerprint = _fingerprint(subject, schema)
        return self._storage.run(lambda work: work.schemas.find_id(subject, fingerprint))

    def versions(self, subject: str | None = None) -> list[SubjectVersion]:
        """Lists the versions of one subject or of all, oldest first."""
        return [
            SubjectVersion(*row)
            for row in self._storage.run(lambda work: work.schemas.versions())
            if subject in (None, row[0])
        ]


def _fingerprint(subject: str, schema: str) -> bytes:
    if len(subject) > _MAX_SUBJECT_LENGTH or not subject.isprintable():
        raise BadRequest(
            f"the subject {quoted(subject)} must be at most {_MAX_SUBJECT_LENGTH} printable characters"
        )
    if has_more_values(schema, MAX_QUERY_VALUES):
        raise BadRequest(too_many("the schema", MAX_QUERY_VALUES).reason)
    try:
        return hashlib.sha256(to_parsing_canonical_form(json.loads(schema)).encode()).digest()
    except Exception as error:  # fastavro raises many types on a bad schema, and documents few
        raise BadRequest(f"not an Avro schema: {quoted(str(error))}") from None
