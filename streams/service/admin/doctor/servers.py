"""Checks that each server answers, lets us in, and is of a version that we work with."""

import re

import httpx

from streams.errors import StreamsError
from streams.kafka.inspection import connection_fault
from streams.kafka.registry.client import RemoteRegistry
from streams.neo4j import schema
from streams.search.index import capacity, indexes
from streams.service.admin.doctor.findings import Finding, Verdict, failed, passed, skipped
from streams.service.backend import Backend
from streams.storage.opening import server_name

_SEARCH_MAJORS = ("2", "3", "8", "9")


def check_database(backend: Backend) -> Finding:
    name = server_name(backend.settings)
    try:
        server = backend.storage.check()
        backend.storage.refuse_newer()
    except StreamsError as error:
        return failed(name, str(error), "database_url")
    return passed(name, server)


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


def check_neo4j(backend: Backend) -> Finding:
    try:
        with backend.neo4j.transaction() as run:
            version = schema.version(run)
    except StreamsError as error:
        return failed("Neo4j", str(error), *re.findall(r"STREAMS_NEO4J_[A-Z_]+", str(error)) or ["neo4j_url"])
    if int(version.partition(".")[0]) < 5:
        return failed("Neo4j", f"its version is {version}; 5 is needed", "neo4j_url")
    return passed("Neo4j", f"version {version}")


def check_index_is_writable(backend: Backend) -> Finding:
    try:
        blocks = capacity.write_blocks(backend.search)
    except StreamsError as error:
        return failed("search index", str(error))
    if blocks:
        cure = "Free space if the disk is full; otherwise set that to null"
        return failed("search index", f"it is read-only: {'; '.join(blocks)}. {cure}")
    return passed("search index", "nothing blocks writes")


def check_registry(backend: Backend, database: Finding) -> Finding:
    if not (url := backend.settings.registry_url):
        if database.verdict is not Verdict.OK:
            return skipped("registry", database)
        return passed("registry", f"the built-in one, in {server_name(backend.settings)}")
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
