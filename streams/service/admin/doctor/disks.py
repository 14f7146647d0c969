"""Checks that there is room under Kafka, the search engine and the local stack."""

import shutil
from collections.abc import Callable, Iterator

from streams.config import home
from streams.errors import Forbidden, StreamsError
from streams.kafka.log_dirs import broker_disks
from streams.model.pipeline.disk import Disk
from streams.search.index.capacity import node_disks
from streams.service.admin.doctor.findings import Finding, Verdict, failed, passed
from streams.service.backend import Backend


def check_kafka_disks(backend: Backend) -> Finding:
    return _check("Kafka's disks", lambda: broker_disks(backend.settings))


def check_search_disks(backend: Backend) -> Finding:
    return _check("search's disks", lambda: node_disks(backend.search))


def check_home() -> Iterator[Finding]:
    """Checks the local stack's folder, if there is one. It does not need the stack to be running."""
    if home().is_dir() and any(home().iterdir()):
        usage = shutil.disk_usage(home())
        yield _check("the local stack's disk", lambda: [Disk(str(home()), usage.total, usage.free)])


def _check(check: str, ask: Callable[[], list[Disk]]) -> Finding:
    try:
        disks = ask()
    except Forbidden as refusal:
        return Finding(check, Verdict.SKIPPED, str(refusal))
    except StreamsError as error:
        return failed(check, str(error))
    if not disks:
        return Finding(check, Verdict.SKIPPED, "it does not tell this user its free space")
    if full := [it for it in disks if it.is_full]:
        return failed(check, f"{'; '.join(map(str, full))}. Free some space, or enlarge the disk")
    return passed(check, str(min(disks, key=lambda it: it.free)))
