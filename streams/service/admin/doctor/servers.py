"""Whether each server answers, lets us in, and is of a version that we work with."""

import re

import httpx

from streams.errors import StreamsError
from streams.kafka.inspection import connection_fault
from streams.kafka.registry.client import RemoteRegistry
from streams.search.index import indexes
from streams.service.admin.doctor.findings import Finding, Verdict, failed, passed, skipped
from streams.service.backend import Backend
from streams.storage.postgres.migrate import refuse_newer
from streams.storage.postgres.server import DatabaseServer, describe_server

_OLDEST_POSTGRES = 14  # the first that lets a column choose its compression
_SEARCH_MAJORS = ("2", "3", "8", "9")


def check_database(backend: Backend) -> Finding:
    try:
        server = backend.db.run(describe_server)
        if fault := database_fault(server):
            return failed("PostgreSQL", fault, "database_url")
        refuse_newer(backend.db)
    except StreamsError as error:
        return failed("PostgreSQL", str(error), "database_url")
    tables = "" if server.has_tables else "; `streams migrate` will make the tables"
    return passed("PostgreSQL", f"version {server.major_version}{tables}")


def database_fault(server: DatabaseServer) -> str | None:
    if server.major_version < _OLDEST_POSTGRES:
        return f"it is version {server.major_version}, and {_OLDEST_POSTGRES} or later is needed"
    if server.encoding != "UTF8":
        return f"the database's encoding is {server.encoding}, and UTF8 is needed"
    if server.read_only:
        return "the database is read-only, as a standby is"
    if not (server.may_write if server.has_tables else server.may_create):
        return f"the user may not {'write to the' if server.has_tables else 'create'} tables"
    return None


def check_search(backend: Backend) -> Finding:
    try:
        version = backend.search.version()
        indexes.existing(backend.search)
    except StreamsError as error:
        named = re.findall(r"STREAMS_SEARCH_[A-Z_]+", str(error))
        return failed("search", str(error), *named or ["search_url"])
    if version.partition(".")[0] not in _SEARCH_MAJORS:
        needed = "Elasticsearch 8 or 9, or OpenSearch 2 or 3, is needed"
        return failed("search", f"its version is {version or 'not given'}; {needed}", "search_url")
    return passed("search", f"version {version}")


def check_registry(backend: Backend, database: Finding) -> Finding:
    if not (url := backend.settings.registry_url):
        if database.verdict is not Verdict.OK:
            return skipped("registry", database)
        return passed("registry", "the built-in one, in PostgreSQL")
    try:
        RemoteRegistry(url, backend.settings).schema(1)  # "no such schema" is a registry's answer too
    except OSError as error:
        return failed("registry", f"its certificates cannot be read: {error}", "registry_ca_file")
    except (StreamsError, httpx.InvalidURL) as error:
        return failed("registry", str(error), *_registry_settings(str(error)))
    return passed("registry", "it answers")


def check_kafka(backend: Backend) -> Finding:
    if fault := connection_fault(backend.settings):
        return failed("Kafka", fault.reason, *fault.settings)
    return passed("Kafka", f"{backend.settings.kafka_bootstrap} answers")


def _registry_settings(reason: str) -> tuple[str, ...]:
    if re.search(r"answered 40[13]\b", reason):
        return "registry_username", "registry_password"
    return ("registry_ca_file",) if "certificate" in reason.lower() else ("registry_url",)
