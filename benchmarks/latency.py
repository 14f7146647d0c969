"""From publishing to being searchable, under a steady load."""

import statistics
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from benchmarks.rig import RunDoesNotCount
from streams.kafka.messages.message import Message
from streams.model.pipeline.records import Proposal, propose
from streams.service.write.submit import proposal_message

_TICK_SECONDS = 0.05
_PROBES_A_TICK = 2


def searchable_p99(stack: Any, proposals: Sequence[Proposal], rate: float) -> float:
    """Each tick's proposals end with probes, timed from when the tick was due."""
    backend, step = stack.backend, int(rate * _TICK_SECONDS)
    ticks: list[tuple[list[str], list[Message]]] = []
    for start in range(0, len(proposals), step):
        probes = [f"urn:li:tag:probe-{start}-{number}" for number in range(_PROBES_A_TICK)]
        batch = [
            *proposals[start : start + step],
            *(propose(urn, "tagProperties", {"name": "probe"}) for urn in probes),
        ]
        ticks.append((probes, [proposal_message(backend, proposal, []) for proposal in batch]))
    started = time.perf_counter()
    due = {
        urn: started + number * _TICK_SECONDS for number, (probes, _) in enumerate(ticks) for urn in probes
    }
    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(_delays, backend.search, due)
        for probes, messages in ticks:
            time.sleep(max(due[probes[0]] - time.perf_counter(), 0))
            backend.publisher.publish(messages)
        return statistics.quantiles(watching.result(), n=100, method="inclusive")[98]


def _delays(engine: Any, due: dict[str, float]) -> list[float]:
    waiting, delays = dict(due), []
    while waiting:
        time.sleep(0.1)
        asked_at = time.perf_counter()
        if asked_at > min(waiting.values()) + 300:
            raise RunDoesNotCount("a probe never became searchable")
        urns = [urn for urn, at in waiting.items() if at <= asked_at]
        query = {"query": {"terms": {"urn": urns}}, "size": len(urns), "_source": ["urn"]}
        hits = engine.request("POST", f"/{engine.alias}/_search", query)["hits"]["hits"]
        delays += [time.perf_counter() - waiting.pop(hit["_source"]["urn"]) for hit in hits]
    return delays
