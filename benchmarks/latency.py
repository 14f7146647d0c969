"""From publishing to being searchable, under a steady load."""

import statistics
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from benchmarks.rig import RunDoesNotCount, bulk_producer
from benchmarks.sides import SideStack
from streams.kafka.messages.message import Message
from streams.kafka.messages.proposals import origin_headers
from streams.model.pipeline.records import Origin, Proposal, propose
from streams.service.write.submit import new_submission_id, proposal_message

_TICK_SECONDS = 0.05
_PROBES_A_TICK = 2


def searchable_p99(stack: SideStack, proposals: Sequence[Proposal], rate: float) -> float:
    """Publishes the proposals at the rate. Each tick's end with probes, timed from when the tick was due."""
    backend, step = stack.backend, max(round(rate * _TICK_SECONDS), 1)
    submission = new_submission_id()
    headers = origin_headers(Origin(submission=submission))
    ticks: list[tuple[list[str], list[Message]]] = []
    for start in range(0, len(proposals), step):
        probes = [f"urn:li:tag:probe-{submission}-{start}-{number}" for number in range(_PROBES_A_TICK)]
        batch = [
            *proposals[start : start + step],
            *(propose(urn, "tagProperties", {"name": "probe"}) for urn in probes),
        ]
        ticks.append((probes, [proposal_message(backend, proposal, headers) for proposal in batch]))
    producer = bulk_producer(backend, {"linger.ms": 5, "delivery.report.only.error": True})
    producer.list_topics(timeout=60)  # connects
    started = time.perf_counter()
    due = {
        urn: started + number * _TICK_SECONDS for number, (probes, _) in enumerate(ticks) for urn in probes
    }
    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(_delays, backend.search, due)
        for probes, messages in ticks:
            time.sleep(max(due[probes[0]] - time.perf_counter(), 0))
            for message in messages:
                producer.produce(message.topic, message.value, message.key, headers=headers)
        delays = watching.result()
    producer.flush()
    if (receipt := stack.wait(submission, len(proposals) + len(due))).failed:
        raise RunDoesNotCount(f"the steady load gave {receipt}")
    return statistics.quantiles(delays, n=100, method="inclusive")[98]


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
