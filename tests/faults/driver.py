"""Runs the whole pipeline under load while a seeded plan of faults strikes it.

Faults strike one after another, each once its role has records waiting. They heal in the background, so
they overlap.
"""

import pickle
import random
import statistics
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx

from streams.errors import Unavailable
from streams.service.admin.setup import set_up
from streams.service.pipeline.roles import DEFAULT_WORKERS, FOLLOWERS, ROLES
from streams.service.write.submit import receipt_of
from tests.faults.calls import DONE, UNKNOWN, Caller
from tests.faults.checker import Finding, judge
from tests.faults.evidence import gather
from tests.faults.load import RECORDS_PER_ENTITY, SUBMISSION
from tests.faults.network import running_network
from tests.faults.plan import COPY, plan
from tests.faults.rig import lag_of, open_load, reports, site_of, wait_until_consuming
from tests.faults.servers import DATABASE
from tests.faults.strikes import GROUP_TIMEOUT_SECONDS, TIMEOUT_SECONDS, brokers
from tests.support.databases import with_port
from tests.support.proxy import Proxy
from tests.support.stack import ALL_ROLES, Stack, eventually, namespace

_TOP_UP = 200
# Without a limit, the writers would do most of a long run's work in peace, after the last fault.
_MAX_BACKLOG = 20_000
_CALL_PAUSE_SECONDS = 0.1
_MAX_CRASHES = 5
# Most conditions ask Kafka, which would otherwise spend more on them than on the load.
_POLL_SECONDS = 0.2


@contextmanager
def fault_run(servers, folder, *, seed, proposals, apart):
    settings = {"group_timeout_seconds": GROUP_TIMEOUT_SECONDS, "partitions": 4, "batch_records": 1000}
    with ExitStack() as held:
        backend = held.enter_context(namespace(servers.settings, create=False, **settings))
        if servers.brokers[1:]:
            brokers.create_proposal_topic(backend)
        set_up(backend)
        stack = Stack(backend, folder)
        search, registry = (held.enter_context(Proxy(url)) for url in (servers.search.url, stack.url))
        network = held.enter_context(running_network())
        stack.env |= _relayed_settings(network, servers, backend, search)
        healers = held.enter_context(ThreadPoolExecutor(32))
        held.enter_context(stack)
        entities = max(proposals // RECORDS_PER_ENTITY, 100)
        load = held.enter_context(open_load(backend, seed=seed, entities=entities))
        http = held.enter_context(httpx.Client(base_url=stack.url, timeout=15))
        caller = Caller(http, load, seed=seed)
        run = Run(servers, stack, load, caller, network, search, registry, healers, random.Random(seed))
        run.apart = apart
        held.callback(run.stop_calling)
        yield run


def _relayed_settings(network, servers, backend, search):
    kafka = [network.relay("Kafka", target, port) for port, target in servers.relayed_ports.items()]
    database = network.relay(DATABASE, servers.database.port)
    return {
        "STREAMS_KAFKA_BOOTSTRAP": ",".join(f"127.0.0.1:{port}" for port in kafka),
        "STREAMS_DATABASE_URL": with_port(site_of(backend).database, database),
        "STREAMS_SEARCH_URL": f"http://127.0.0.1:{network.relay('OpenSearch', urlsplit(search.url).port)}",
    }


def _has_checked_its_index(run):
    state = run.backend.storage.run(lambda work: work.journal.state())
    return state.is_current and state.search_term == state.term


class Run:
    def __init__(self, servers, stack, load, caller, network, search, registry, healers, chance):
        self.servers, self.stack, self.backend = servers, stack, stack.backend
        self.load, self.caller, self.chance = load, caller, chance
        self.network, self.search, self.registry = network, search, registry
        self.workers = []  # and the API
        # Each role and the relay have processes of their own. Otherwise the followers share one.
        self.apart = False
        self.copies = []
        # For each kind of fault, how many records its role had waiting at each strike.
        self.struck = defaultdict(list)
        self._crashes = []
        self._healers, self._healing = healers, {}
        self._enough_calls = threading.Event()
        self._started = time.monotonic()

    def go(self, faults, fault_count, proposals):
        """Returns the findings. If there are any, it saves them in the folder, with what they rest on."""
        for name in ("api", "relay") if self.apart else ("api",):
            self.launch(name)
        workers = list(map(self.launch, ("writer", *(ALL_ROLES if self.apart else DEFAULT_WORKERS))))
        wait_until_consuming(self.backend, *workers)
        calling = self.start_calling()
        steps = plan(faults, self.chance, fault_count)
        for number, fault in enumerate(steps):
            self._strike(fault, max((proposals - self.load.good) // (len(steps) + 1 - number), _TOP_UP))
        self.until(lambda run: run.top_up() or not any(map(run.is_healing, run._healing)), "faults to heal")
        self._say(f"the last fault has healed, with {self.until(Run.applied, 'a count'):,} proposals applied")
        self.send(_TOP_UP)
        while (missing := proposals - self.load.good) > 0:
            self.send(min(missing + _TOP_UP, 10_000))
        return self.finish(calling)

    def start_calling(self):
        return self._healers.submit(self.caller.call_until, self._enough_calls, _CALL_PAUSE_SECONDS)

    def finish(self, calling):
        """Ends the calls, waits for every role, and returns the findings."""
        self._finish_calls(calling)
        self._catch_up()
        self._say("every role has caught up")
        return self._check()

    def worker_of(self, role):
        return FOLLOWERS if not self.apart and role in ROLES and not ROLES[role].writes else role

    def launch(self, role):
        role = self.worker_of(role)
        url = self.stack.registry_url.replace(self.stack.url, self.registry.url)
        self.workers.append(
            self.stack.launch(role, **({} if role == "api" else {"STREAMS_REGISTRY_URL": url}))
        )
        return self.workers[-1]

    def until(self, condition, what):
        """Waits through outages, and fails as soon as a fault does not heal."""

        def attempt():
            self._replace_crashed()
            for subject in list(self._healing):
                self.is_healing(subject)
            if self.servers and not self.is_healing(DATABASE):
                assert self.servers.database.running, self.servers.database.output()[-3000:]
            with suppress(Unavailable):
                if result := condition(self):
                    return result
            time.sleep(_POLL_SECONDS)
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

    def healthy(self, role):
        return [it for it in self.workers if it.role == self.worker_of(role) and not self.is_healing(it)]

    def consuming(self, role):
        """The role's workers that are in good health and have partitions, which a relay never has."""
        seen = reports(self.backend)
        return [
            it for it in self.healthy(role) if it.pid in seen and (seen[it.pid].partitions or role == "relay")
        ]

    def applied(self):
        return receipt_of(self.backend, SUBMISSION).applied

    def top_up(self):
        """Sends a little more if the writers have run dry."""
        time.sleep(0.05)
        if not lag_of(self.backend, "writer"):
            self.load.send(_TOP_UP)

    def stop_calling(self):
        self._enough_calls.set()

    def _strike(self, fault, proposals):
        self.until(lambda run: lag_of(run.backend, "writer") < _MAX_BACKLOG, "the writers to catch up")
        strike = self.until(fault.aim, f"a target for: {fault.name}")
        self.send(proposals)
        waiting = self.until(lambda run: run._waiting(fault.role), f"work for: {fault.name}")
        if fault is not COPY:
            self.struck[fault.name].append(waiting)
        self._say(f"{fault.name} ({waiting:,} waiting)")
        strike()

    def send(self, count):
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

    def note_crash(self, worker):
        """An exit unasked, or with a wrong code, is a finding. The run goes on: it may have more to show."""
        self._say(f"{worker.log} crashed with {worker.returncode}: {worker.log.read_text()[-3000:]}")
        self._crashes.append(Finding("crashed", worker.role, str(worker.log)))
        assert len(self._crashes) < _MAX_CRASHES, self._crashes

    def _replace_crashed(self):
        for worker in [it for it in self.workers if it.poll() is not None]:
            self.note_crash(worker)
            self.workers.remove(worker)
            self.launch(worker.role)

    def _finish_calls(self, calling):
        """The last call is one that succeeds, which shows that the API has recovered too."""
        self.stop_calling()
        calling.result()
        self.until(lambda run: run.caller.call() == DONE, "the API to take a write")

    def _catch_up(self):
        """A long run may leave a long backlog, so the timeout is for each step of progress."""

        def lag():
            return sum(lag_of(self.backend, role) for role in ALL_ROLES)

        while (left := self.until(lambda _: [lag()], "the lag")[0]) > _MAX_BACKLOG:
            self._say(f"the roles have {left:,} records to read")
            self.until(
                lambda _, left=left: time.sleep(1) or lag() < max(left - 100_000, _MAX_BACKLOG), "progress"
            )
        self.until(_has_checked_its_index, "the search role to check its index after a restore")
        self.stack.wait(TIMEOUT_SECONDS)
        self._replace_crashed()

    def _check(self):
        load, calls = self.load, self.caller.calls
        evidence = gather(site_of(self.backend), load.at_risk)
        self._say(f"read {len(evidence.changes):,} changes and {len(evidence.events):,} events")
        findings = self._crashes + judge(evidence, load, calls)
        self._say(f"checked\n{self._summary(evidence, findings)}")
        if findings:
            (self.stack.folder / "findings.txt").write_text("\n".join(map("\t".join, findings)))
            account = SimpleNamespace(**{k: v for k, v in vars(load).items() if not k.startswith("_")})
            with (self.stack.folder / "evidence.pickle").open("wb") as file:
                pickle.dump((evidence, account, calls), file)  # the arguments of `judge`
        return findings

    def _summary(self, evidence, findings):
        load, calls = self.load, self.caller.calls
        outcomes = Counter(call.outcome for call in calls)
        unlogged = {it.mark for it in calls if it.at_risk and it.outcome == DONE and it.kind != "DELETE"}
        unlogged.difference_update(change.mark for change in evidence.changes)
        return "\n".join(
            [
                f"{'Fault':<44}Times  Median records waiting",
                *(
                    f"{name:<44}{len(waiting):>5}  {statistics.median(waiting):>22,.0f}"
                    for name, waiting in sorted(self.struck.items())
                ),
                f"{sum(map(len, self.struck.values()))} faults",
                f"{load.good:,} good proposals, {len(load.committed) - load.good:,} bad records, "
                f"{len(load.aborted):,} aborted records, {len(load.jobs):,} OpenLineage events",
                f"{outcomes[DONE]:,} acknowledged calls, {outcomes[UNKNOWN]:,} with a 503 or no reply",
                f"Excused: {len(evidence.dropped):,} records that unclean elections dropped, "
                f"{len(unlogged):,} writes and edits that restores caught in the outbox",
                f"{len(findings)} findings",
                *(
                    f"  {n:,} {it} in: {place}"
                    for (it, place), n in Counter(it[:2] for it in findings).items()
                ),
            ]
        )

    def _say(self, text):
        elapsed, struck = time.monotonic() - self._started, sum(map(len, self.struck.values()))
        line = f"{time.strftime('%X')} {elapsed:5.0f} s {struck:4} faults {self.load.good:10,} sent  {text}"
        print(line, flush=True)
        with (self.stack.folder / "run.log").open("a") as log:
            print(line, file=log)
