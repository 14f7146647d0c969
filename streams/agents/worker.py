"""One worker process, from set-up to shutdown."""

import asyncio
import logging
import os
import sys
import threading
from functools import partial
from typing import Any

import faust

from streams.agents.app import App, build_app
from streams.agents.consumer import Source
from streams.agents.dispatcher import Dispatcher
from streams.agents.followers import Followers
from streams.agents.health import Health, serve_health
from streams.agents.runner import Runner
from streams.agents.watcher import Watcher
from streams.memory_tuning import tune_for_batches
from streams.service.admin.presence import Presence
from streams.service.admin.setup import set_up
from streams.service.backend import Backend
from streams.service.lifecycle.expiry import schedule
from streams.service.pipeline import offsets
from streams.service.pipeline.roles import roles_of
from streams.service.pipeline.starting import reporting_waits

log = logging.getLogger(__name__)


def run(backend: Backend, kind: str) -> int:
    """Runs a worker until SIGTERM or SIGINT, commits the batch in hand, and returns the exit code."""
    settings, roles, stopping = backend.settings, roles_of(kind), threading.Event()
    is_alone = len(roles) == 1
    runners = [
        Runner(Health(it.name, settings.stuck_after_seconds), stopping, None if is_alone else 1)
        for it in roles
    ]
    health_port = serve_health([it.health for it in runners], settings.health_host, settings.health_port)

    def set_up_roles() -> list[Dispatcher]:
        set_up(backend, search=False)
        return [Dispatcher(backend, *each) for each in zip(roles, runners, strict=True)]

    with reporting_waits(backend, [it.name for it in roles], health_port):
        dispatchers = runners[0].until_done(set_up_roles, [it.health for it in runners[1:]])
    presence = runners[0].until_done(lambda: Presence(backend, kind))
    source: Source = dispatchers[0] if is_alone else Followers(backend.group(kind), dispatchers)
    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    app = build_app(settings, source, loop)
    watchers = [Watcher(app, it, health_port) for it in dispatchers]
    for dispatcher, watcher in zip(dispatchers, watchers, strict=True):
        start, runner = partial(_start_role, dispatcher, watcher), dispatcher.runner
        if is_alone:
            runner.until_done(start)
        else:  # one whose service is away must not keep the others from starting
            runner.submit(start)
        runner.in_background(partial(watcher.watch_until, stopping))

    log.info("consuming %s as the group %s", " and ".join(source.topics), source.group)
    sys.setswitchinterval(min(it.switch_seconds for it in roles))
    _consume(app, runners[0])
    for runner, watcher in zip(runners, watchers, strict=True):
        if watcher.has_started:
            runner.finish()
        watcher.retire()
    presence.leave()
    if not all(it.has_started for it in watchers):
        os._exit(0)  # Python would wait for the role's thread, which may be building an index
    return 0


def _start_role(dispatcher: Dispatcher, watcher: Watcher) -> None:
    """Readies a role's index and offsets, and starts what it does beside consuming."""
    backend, role, runner = dispatcher.backend, dispatcher.role, dispatcher.runner
    jobs = role.start(backend)
    offsets.stored_offsets(backend, role, dispatcher.topics)  # fixes where a new group starts
    for job in jobs:
        runner.in_background(partial(job, backend, runner.stopping))
    if role.name in schedule.JOBS:
        runner.in_background(partial(schedule.expire_until, backend, role.name, runner.stopping))
    watcher.has_started = True


def _consume(app: App, runner: Runner) -> None:
    tune_for_batches()
    process = _FaustProcess(app, loop=app.loop, quiet=True, redirect_stdouts=False)
    process.stopping, process.spinner = runner.stopping, None
    try:
        process.execute_from_commandline()
    except SystemExit:
        pass  # Faust always ends so
    except Exception:
        log.exception("Faust failed")
    if not runner.stopping.is_set():
        runner.start_again("Faust stopped after an error")


class _FaustProcess(faust.Worker):
    logger = logging.getLogger("faust.worker")
    stopping: threading.Event

    def _setup_logging(self) -> None:
        """Does nothing: our logging is set up already."""

    def _schedule_shutdown(self, signal: Any) -> None:
        self.stopping.set()
        super()._schedule_shutdown(signal)
