"""One worker process, from set-up to shutdown."""

import asyncio
import logging
import threading
from typing import Any

import faust

from streams.agents.app import App, build_app
from streams.agents.dispatcher import Dispatcher
from streams.agents.health import Health, serve_health
from streams.agents.runner import Runner
from streams.agents.watcher import Watcher
from streams.gc_tuning import tune_for_batches
from streams.service.admin.setup import set_up
from streams.service.backend import Backend
from streams.service.journal import position
from streams.service.lifecycle.expiry import schedule
from streams.service.pipeline.roles import Role
from streams.service.write import browse_paths, outbox_relay

log = logging.getLogger(__name__)

_THREAD_STOP_SECONDS = 5


def run(backend: Backend, role: Role) -> int:
    """Runs a worker until SIGTERM or SIGINT, commits the batch in hand, and returns the exit code."""
    settings = backend.settings
    health = Health(settings.stuck_after_seconds)
    health_port = serve_health(health, settings.health_host, settings.health_port)
    runner = Runner(health)
    runner.until_done(lambda: set_up(backend, search=role.name == "search"))
    dispatcher = runner.until_done(lambda: Dispatcher(backend, role, runner))

    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    app = build_app(settings, dispatcher, loop)
    watcher = Watcher(app, dispatcher, health, health_port)
    threads = [runner.in_background(lambda: watcher.watch_until(runner.stopping))]
    if role.writes:
        threads.append(runner.in_background(lambda: outbox_relay.relay_until(backend, runner.stopping)))
        threads.append(runner.in_background(lambda: position.keep_until(backend, runner.stopping)))
        threads.append(runner.in_background(lambda: browse_paths.follow_until(backend, runner.stopping)))
    if role.name in schedule.JOBS:
        threads.append(
            runner.in_background(lambda: schedule.expire_until(backend, role.name, runner.stopping))
        )
    if role.name == "search":
        from streams.service.indexing.lost_commits import repair_until
        from streams.service.indexing.search_index import (
            upgrade_until,  # the engine's client is slow to import
        )

        threads.append(runner.in_background(lambda: upgrade_until(backend, runner.stopping)))
        threads.append(runner.in_background(lambda: repair_until(backend, runner.stopping)))

    log.info("consuming %s as the group %s", " and ".join(dispatcher.topics), dispatcher.group)
    _consume(app, runner)
    runner.finish()
    for thread in threads:
        thread.join(_THREAD_STOP_SECONDS)
    watcher.retire()
    return 0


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
