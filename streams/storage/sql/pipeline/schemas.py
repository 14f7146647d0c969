"""The tables of the schema registry."""

from collections.abc import Iterable

from streams.storage.ports.pipeline import Schemas, SubjectSchema
from streams.storage.sql.transaction import Lock, Repository

# Lower ids are left to other registries, so that a record framed for one of them is not misread.
_FIRST_ID = 1_000_000
_LAST_ID = 2**31 - 1


class SqlSchemas(Repository, Schemas):
    def find_id(self, subject: str, fingerprint: bytes) -> int | None:
        query = """
            select id from avro_schema join subject_version on schema_id = id
            where subject = %s and fingerprint = %s
        """
        row = self.tx.execute(query, [subject, fingerprint]).fetchone()
        return int(row[0]) if row else None

    def add(self, subject: str, fingerprint: bytes, definition: str) -> int:
        self.tx.take_lock(Lock.REGISTRY)
        schema_id = _FIRST_ID + int.from_bytes(fingerprint[:8], "big") % (_LAST_ID - _FIRST_ID - 1000)
        query = "select 1 from avro_schema where id = %s and fingerprint <> %s"
        while self.tx.execute(query, [schema_id, fingerprint]).fetchone():
            schema_id += 1
        query = (
            "insert into avro_schema (id, fingerprint, definition) values (%s, %s, %s) on conflict do nothing"
        )
        self.tx.execute(query, [schema_id, fingerprint, definition])
        query = """
            insert into subject_version (subject, version, schema_id)
            select %(subject)s, coalesce(max(version), 0) + 1, %(id)s
            from subject_version where subject = %(subject)s
            on conflict do nothing
        """
        self.tx.execute(query, {"subject": subject, "id": schema_id})
        return schema_id

    def definition(self, schema_id: int) -> str | None:
        row = self.tx.execute("select definition from avro_schema where id = %s", [schema_id]).fetchone()
        return str(row[0]) if row else None

    def versions(self) -> list[tuple[str, int, int]]:
        query = "select subject, version, schema_id from subject_version order by subject, version"
        return self.tx.execute(query).fetchall()

    def unpublished(self) -> list[SubjectSchema]:
        query = """
            select subject, version, fingerprint, definition
            from subject_version join avro_schema on id = schema_id where not is_published
        """
        return [SubjectSchema(*row) for row in self.tx.execute(query)]

    def mark_published(self, schemas: Iterable[SubjectSchema]) -> None:
        query = "update subject_version set is_published = true where subject = %s and version = %s"
        self.tx.execute_many(query, sorted((it.subject, it.version) for it in schemas))

    def mark_all_unpublished(self) -> None:
        self.tx.execute("update subject_version set is_published = false")
