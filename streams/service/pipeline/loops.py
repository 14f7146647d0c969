"""Finds the aspects that are being rewritten in a loop, from their stored versions."""

import logging
import threading
from collections import Counter

from streams import metrics
from streams.errors import Unavailable
from streams.model.pipeline.rewrites import Loop
from streams.projections.views.loops import QUIET, WINDOW, WRITES, loop_in
from streams.rules.lineage.provenance import PROVENANCE
from streams.service.backend import Backend
from streams.storage.ports.unit_of_work import UnitOfWork
from streams.translate.openlineage.proposals import PIPELINE

log = logging.getLogger(__name__)

_MAX_EXAMINED = 200
_MEASURE_SECONDS = 15


def find_loops(work: UnitOfWork) -> list[Loop]:
    """Lists the loops, fastest first."""
    found = (
        loop_in(urn, aspect, versions)
        for (urn, aspect), versions in work.activity.rewritten(WRITES, WINDOW, QUIET, _MAX_EXAMINED).items()
        # Provenance follows its lineage. OpenLineage's events name no run, and each may change its job.
        if aspect != PROVENANCE and any(it.pipeline != PIPELINE for it in versions[-WRITES:])
    )
    return sorted(filter(None, found), key=lambda it: (-it.per_minute, it.urn, it.aspect))


def measure(backend: Backend, shown: set[str]) -> set[str]:
    """Sets the metric, and returns the aspects that it has now. `shown` are those that it had."""
    counts = Counter(it.aspect for it in backend.storage.read(find_loops))
    for aspect, count in counts.items():
        metrics.REWRITE_LOOPS.labels(aspect).set(count)
    for aspect in shown - counts.keys():
        metrics.REWRITE_LOOPS.remove(aspect)
    return set(counts)


def measure_until(backend: Backend, stopping: threading.Event) -> None:
    """Keeps the metric current until told to stop. Every writer runs this."""
    shown: set[str] = set()
    while not stopping.wait(_MEASURE_SECONDS):
        try:
            shown = measure(backend, shown)
        except Unavailable as outage:
            log.debug("loops were not looked for: %s", outage)
