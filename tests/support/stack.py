"""A namespace on the shared services, and the processes that run in it."""

import json
import os
import secrets
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx
from pydantic import SecretStr

from streams.config import Settings
from streams.errors import Unavailable
from streams.local.processes.ports import free_port
from streams.model.pipeline.fetch import Fetch, Span
from streams.model.pipeline.hooks import HookKind
from streams.service.admin.setup import set_up
from streams.service.backend import Backend
from streams.service.curation import form_assignment
from streams.service.pipeline import offsets
from streams.service.pipeline.merge import finish_merge
from streams.service.pipeline.progress import wait_until_idle
from streams.service.pipeline.roles import ROLES, roles_of
from streams.service.pipeline.status import pipeline_status
from streams.service.write import browse_paths, hooks, outbox_relay
from tests.support import databases
from tests.support.kafka import read_ranges
from tests.support.services import running_services

# Those of every deployment.
ALL_ROLES = tuple(name for name, role in ROLES.items() if not role.needs_setting)


def eventually(condition, what="the condition", timeout=120):
    """Waits until the condition gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.05)
    return result


@contextmanager
def named_or_new_services(**options):
    """STREAMS_TEST_SERVICES may name a JSON file of settings for services that are already running."""
    if running := os.environ.get("STREAMS_TEST_SERVICES"):
        yield json.loads(Path(running).read_text())
    else:
        with running_services(**options) as services:
            yield services.settings


@contextmanager
def namespace(services, *, create=True, **overrides):
    """A backend with a database, topics, groups and a search index of its own."""
    name = f"t{secrets.token_hex(5)}"
    own = {
        "database_url": databases.create_database(services["database_url"], name),
        "topic_prefix": f"{name}.",
        "group_prefix": f"{name}.",
        "search_index": name,
        "partitions": 3,
        "api_port": free_port(),
    }
    with closing(Backend(Settings(**services | own | overrides))) as backend:
        try:
            if create:
                set_up(backend)
            yield backend
        finally:
            _remove(backend, services, name)


def _remove(backend, services, name):
    with suppress(Unavailable, httpx.HTTPError, *databases.ERRORS):
        if ours := [topic for topic in backend.admin.find(backend.topics.all()) if topic.startswith(name)]:
            for future in backend.admin.client.delete_topics(ours).values():
                backend.admin.result(future)
        databases.drop_database(services["database_url"], name)
        for index in httpx.get(f"{services['search_url']}/{name}*/_settings/index.uuid", timeout=60).json():
            httpx.delete(f"{services['search_url']}/{index}", timeout=60)


def next_fetch(backend, role_name):
    """All that the role has yet to read, as one fetch."""
    role = ROLES[role_name]
    topics = backend.admin.describe(role.topics(backend))
    starts = offsets.stored_offsets(backend, role, topics)
    ranges = {
        it: (starts[it], end) for it, end in backend.admin.end_offsets(starts).items() if end > starts[it]
    }
    records = read_ranges(backend, ranges)
    spans = [
        Span(
            topic,
            topics[topic].id,
            number,
            *bounds,
            [it for it in records if (it.topic, it.partition) == (topic, number)],
        )
        for (topic, number), bounds in ranges.items()
    ]
    return Fetch(backend.group(role_name), spans)


def drain(backend, *roles):
    """Runs the roles' services in this process, on the real topics, and relays the outbox. None means all."""
    for name in (name for name in ROLES if name in (roles or ALL_ROLES)):
        _handle_unread(backend, name)
    relay_all(backend)
    if "search" in (roles or ALL_ROLES):
        wait_until_idle(backend, roles=["search"])
        if forms := hooks.queued(backend, HookKind.ASSIGN_FORM):
            for hook in forms:
                form_assignment.assign(backend, hook)
            drain(backend, *roles)


def _handle_unread(backend, role_name):
    relay_all(backend)
    role = ROLES[role_name]
    handle = partial(role.handler().handle, backend)
    try:
        if role.writes:
            topics = backend.admin.describe(role.topics(backend))
            finish_merge(backend, backend.group(role_name), topics, handle, lambda _: True, threading.Event())
        if (fetch := next_fetch(backend, role_name)).spans:
            handle(fetch)
    except Unavailable as outage:
        if outage.service != "the outbox":
            raise
        _handle_unread(backend, role_name)


def relay_all(backend):
    """What a writer does beside consuming: relays the outbox, follows browse paths and removes values."""
    while (
        outbox_relay.relay_once(backend) != 0
        or browse_paths.follow_once(backend)
        or hooks.remove_values(backend)
    ):
        pass


class Stack:
    python = sys.executable

    def __init__(self, backend, folder):
        self.backend = backend
        self.folder = folder
        self.url = f"http://127.0.0.1:{backend.settings.api_port}"
        self.registry_url = f"{self.url}/schema-registry/api/"
        self.bootstrap = backend.settings.kafka_bootstrap
        self.processes = []
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("STREAMS_")}
        self.env["STREAMS_HOME"] = str(folder)
        for name in backend.settings.model_fields_set:
            value = getattr(backend.settings, name)
            value = value.get_secret_value() if isinstance(value, SecretStr) else value
            value = ",".join(value) if isinstance(value, tuple) else value
            if value is not None:
                self.env[f"STREAMS_{name.upper()}"] = (
                    json.dumps(value) if isinstance(value, dict | list) else str(value)
                )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for process in self.processes:
            process.kill()
            process.wait()

    def launch(self, role, **env):
        """Starts a worker, or "api", and does not wait. The process has `role` and `log` attributes."""
        log = self.folder / f"{role}-{len(self.processes)}.log"
        command = [self.python, "-m", "streams", *(["serve"] if role == "api" else ["worker", role])]
        with log.open("wb") as output:
            process = subprocess.Popen(
                command, env=self.env | env, stdout=output, stderr=output, cwd=self.folder
            )
        process.role, process.log = role, log
        self.processes.append(process)
        return process

    def start(self, *roles):
        """Starts them and waits until each is ready."""
        started = [self.launch(role) for role in roles]
        for process in started:
            eventually(lambda process=process: self._is_ready(process), f"{process.role} to start", 180)
        return started

    def running(self, role):
        return [process for process in self.processes if process.role == role and process.poll() is None]

    def workers(self):
        """What each live worker reports, by pid."""
        return {worker["pid"]: worker for worker in pipeline_status(self.backend).workers}

    def wait(self, timeout=180):
        """Until all that was published has passed every role that was started."""
        roles = {role.name for it in self.processes if it.role != "api" for role in roles_of(it.role)}
        try:
            wait_until_idle(self.backend, timeout, roles)
        except Exception as error:
            error.add_note("\n".join(f"{it.log.name}: {it.log.read_text()[-1500:]}" for it in self.processes))
            raise

    def cli(self, *arguments, check=True, stdin=None):
        """Runs `streams`; the result has `stdout`, `stderr`, `returncode` and `json()`."""
        command = [self.python, "-m", "streams", *map(str, arguments)]
        done = subprocess.run(command, env=self.env, input=stdin, capture_output=True, text=True, timeout=300)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        done.json = lambda: json.loads(done.stdout)
        return done

    def _is_ready(self, process):
        assert process.poll() is None, process.log.read_text()
        if process.role != "api":
            time.sleep(0.1)
            reports = [it for it in pipeline_status(self.backend).workers if it["pid"] == process.pid]
            return [it["problem"] for it in reports] == [None] * (len(roles_of(process.role)) or 1)
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/health").is_success
        return False
