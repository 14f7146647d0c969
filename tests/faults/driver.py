"""Runs the whole pipeline under load while a seeded plan of faults strikes it.

Faults strike one after another, each once its role has records waiting. They heal in the background, so
they overlap.
"""

import random
import statistics
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

from streams.errors import Unavailable
from streams.service.write.submit import receipt_of
from tests.faults import faults
from tests.faults.checker import check
from tests.faults.load import SUBMISSION
from tests.faults.rig import lag_of, open_load, reports, site_of, wait_until_consuming
from tests.support.proxy import Proxy
from tests.support.stack import ALL_ROLES, Stack, eventually, namespace

TIMEOUT_SECONDS = 240
_TOP_UP = 200
# Without a limit, the writers would do most of a long run's work in peace, after the last fault.
_MAX_BACKLOG = 20_000


@contextmanager
def fault_run(servers, folder, *, seed, proposals):
    settings = {"group_timeout_seconds": faults.GROUP_TIMEOUT_SECONDS, "partitions": 4, "batch_records": 1000}
    with ExitStack() as held:
        backend = held.enter_context(namespace(servers.settings, **settings))
        stack = Stack(backend, folder)
        search, registry = (held.enter_context(Proxy(url)) for url in (servers.search.url, stack.url))
        healers = held.enter_context(ThreadPoolExecutor(32))
        held.enter_context(stack).launch("api")
        stack.env["STREAMS_SEARCH_URL"] = search.url
        stack.env["STREAMS_REGISTRY_URL"] = stack.registry_url.replace(stack.url, registry.url)
        load = held.enter_context(open_load(backend, seed=seed, entities=max(proposals // 25, 100)))
        yield Run(servers, stack, load, search, registry, healers, random.Random(seed), proposals)


class Run:
    def __init__(self, servers, stack, load, search, registry, healers, chance, proposals):
        self.servers, self.stack, self.backend, self.load = servers, stack, stack.backend, load
        self.search, self.registry, self.chance = search, registry, chance
        self.workers = [stack.launch(role) for role in ("writer", *ALL_ROLES)]
        # For each kind of fault, how many records its role had waiting at each strike.
        self.struck = defaultdict(list)
        self.applied_amid_faults = 0
        self._healers = healers
        self._healing = {}
        self._proposals = proposals
        self._started = time.monotonic()

    def go(self, fault_count):
        """Returns the checker's findings."""
        wait_until_consuming(self.backend, *self.workers)
        plan = faults.plan(self.chance, fault_count)
        for number, fault in enumerate(plan):
            self.until(lambda run: lag_of(run.backend, "writer") < _MAX_BACKLOG, "the writers to catch up")
            strike = self.until(fault.aim, f"a target for: {fault.name}")
            self._send(max((self._proposals - self.load.good) // (len(plan) + 1 - number), _TOP_UP))
            waiting = self.until(lambda run, fault=fault: run._waiting(fault.role), f"work for: {fault.name}")
            strike()
            self.struck[fault.name].append(waiting)
            print(
                f"{time.monotonic() - self._started:5.0f} s  {fault.name} ({waiting:,} waiting)", flush=True
            )
        self.until(lambda run: run.top_up() or not any(map(run.is_healing, run._healing)), "faults to heal")
        self.applied_amid_faults = self.until(
            lambda run: receipt_of(run.backend, SUBMISSION), "a count"
        ).applied
        self._send(_TOP_UP)
        while (missing := self._proposals - self.load.good) > 0:
            self._send(min(missing + _TOP_UP, 10_000))
        self.stack.wait(TIMEOUT_SECONDS)
        return check(site_of(self.backend), self.load)

    def summary(self, findings):
        load = self.load
        return "\n".join(
            [
                f"{'Fault':<44}Times  Median records waiting",
                *(
                    f"{name:<44}{len(waiting):>5}  {statistics.median(waiting):>22,.0f}"
                    for name, waiting in sorted(self.struck.items())
                ),
                f"{sum(map(len, self.struck.values()))} faults in {time.monotonic() - self._started:.0f} s",
                f"{load.good:,} good proposals, {len(load.committed) - load.good:,} bad records, "
                f"{len(load.aborted):,} aborted records, {len(load.jobs):,} OpenLineage events",
                f"{self.applied_amid_faults:,} had been applied when the last fault healed",
                f"{len(findings)} findings",
            ]
        )

    def until(self, condition, what):
        """Waits through outages, and fails as soon as a worker dies unasked or a fault does not heal."""

        def attempt():
            for worker in self.workers:
                assert worker.poll() is None, f"{worker.log}: {worker.log.read_text()[-3000:]}"
            for subject in list(self._healing):
                self.is_healing(subject)
            with suppress(Unavailable):
                return condition(self)
            return None

        return eventually(attempt, what, TIMEOUT_SECONDS)

    def heal(self, subject, work):
        """No other fault strikes the subject until the work is done."""
        self._healing[subject] = self._healers.submit(work)

    def is_healing(self, subject):
        healing = self._healing.get(subject)
        if healing and healing.done():
            healing.result()
        return bool(healing and not healing.done())

    def consuming(self, role):
        """The role's workers that are in good health and have partitions."""
        seen = reports(self.backend)
        return [
            it
            for it in self.workers
            if it.role == role and not self.is_healing(it) and it.pid in seen and seen[it.pid].partitions
        ]

    def top_up(self):
        """Sends a little more if the writers have run dry."""
        time.sleep(0.05)
        if not lag_of(self.backend, "writer"):
            self.load.send(_TOP_UP)

    def _send(self, count):
        self.load.send(count)
        self.load.send_runs(self.backend.topics.openlineage, 5)

    def _waiting(self, role):
        if waiting := lag_of(self.backend, role):
            return waiting
        if role == "openlineage":
            self.load.send_runs(self.backend.topics.openlineage, 20)
        else:
            self.top_up()
        return lag_of(self.backend, role)
