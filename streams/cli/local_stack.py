"""The steps of `streams up`, and what it prints."""

import importlib
import shlex
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from streams import config
from streams.cli.output.console import err, out, print_json
from streams.cli.output.progress import showing_steps
from streams.errors import BadRequest, Fatal, needs_extra
from streams.local import demo, home, stack
from streams.local.databases import Database
from streams.local.preload import STREAMS
from streams.local.processes.process import Child
from streams.local.processes.supervisor import CHECK_SECONDS, until_signalled
from streams.service.pipeline.roles import DEFAULT_WORKERS

# DataHub's own, so that its clients need no settings.
DEFAULT_PLAN = home.Plan(port=8080, kafka_port=9092, workers=DEFAULT_WORKERS)
_NEO4J_PORT = 7687
_INDEX_UPGRADE_SECONDS = 60


@dataclass(frozen=True)
class Options:
    """The options that the user gave to `streams up`. None is one that was left out."""

    port: int | None
    kafka_port: int | None
    writers: int | None
    neo4j: bool = False
    neo4j_port: int | None = None
    database: Database | None = None

    def applied_to(self, plan: home.Plan) -> home.Plan:
        others = tuple(role for role in plan.workers if role != "writer")
        writers = ("writer",) * (self.writers or plan.workers.count("writer"))
        neo4j_port = self.neo4j_port or plan.neo4j_port or (_NEO4J_PORT if self.neo4j else None)
        port, kafka_port = self.port or plan.port, self.kafka_port or plan.kafka_port
        return replace(
            plan, port=port, kafka_port=kafka_port, workers=writers + others, neo4j_port=neo4j_port
        )


def up(options: Options, *, detach: bool, with_demo: bool, as_json: bool) -> None:
    stack.refuse_outside_services()
    if options.neo4j or options.neo4j_port:
        with needs_extra("neo4j", "--neo4j"):
            importlib.import_module("streams.neo4j.connection")
    home.create()
    daemon: Child | None = None
    with home.locked("start"), showing_steps() as report:
        database = _database_to_run(options.database)
        if state := stack.running():
            if options.applied_to(state.plan) != state.plan:
                raise BadRequest("the stack is already running with other options. Run `streams down` first.")
            stack.await_phase("ready", state.daemon, report)
        else:
            plan = replace(options.applied_to(DEFAULT_PLAN), database=database)
            daemon = stack.start(plan, report, detach=detach)
        try:
            if daemon:
                _await_index_upgrade(report)
            if with_demo:
                report("Loading the demo catalogue")
                _load_demo()
        except BaseException:
            if daemon:
                stack.stop()
            raise
    attached = daemon if not detach else None
    if as_json:
        print_json(_endpoints())
    else:
        _print_welcome(is_new=daemon is not None, attached=attached is not None, with_demo=with_demo)
    if attached:
        _follow(attached)


def _database_to_run(asked: Database | None) -> Database:
    """A home keeps its database: the other would start empty, on topics that belong to the first."""
    made_with = home.database()
    if made_with and asked and asked is not made_with:
        raise BadRequest(
            f"{config.home()} was made with {made_with.server_name}, and cannot change to"
            f" {asked.server_name}. To move its catalogue, run `streams export FILE` on it, and then, with"
            f" another STREAMS_HOME, `streams up --database {asked}` and `streams ingest FILE`. That keeps"
            " current aspects and timeseries points, but not old versions, past lineage, failures, tokens,"
            " people, producers' schemas, or OpenLineage's and Alation's own records."
        )
    database = made_with or asked or DEFAULT_PLAN.database
    if database is Database.MYSQL:
        with needs_extra("mysql", "a stack on MySQL"):
            importlib.import_module("pymysql")
    return database


def _await_index_upgrade(report: Callable[[str], None]) -> None:
    """Waits a while for an outdated index to be rebuilt. A long rebuild goes on in the background."""
    from streams.bootstrap import open_backend
    from streams.service.indexing.search_index import is_upgrading
    from streams.service.pipeline.progress import WaitTimedOut, wait_for_index_upgrade

    with open_backend() as backend:
        if is_upgrading(backend):
            report("Rebuilding the search index")
            try:
                wait_for_index_upgrade(backend, _INDEX_UPGRADE_SECONDS)
            except WaitTimedOut:
                err.print("The old index serves until the new one is complete. `streams wait` returns then.")


def _load_demo() -> None:
    from streams.bootstrap import open_backend
    from streams.service.read.entities import existing_urns

    with open_backend() as backend, tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "demo.json")
        for load in demo.loads(lambda urn: bool(existing_urns(backend, [urn]))):
            demo.write(file, load)
            command = [*STREAMS, "ingest", "--wait", str(file)]
            Child("Loading the demo", command, log=home.log_file("demo")).run()


def _follow(daemon: Child) -> None:
    """Shows the daemon's log, such as restarts, until it or this command is told to stop."""

    def stop() -> None:
        if daemon.running:
            stack.stop()

    with until_signalled(finish=stop):
        shown = 0
        while daemon.running:
            notes = daemon.output()
            err.print(notes[shown:], end="")
            shown = len(notes)
            time.sleep(CHECK_SECONDS)
    if daemon.exit_code:
        stack.stop()
        raise Fatal(f"the stack ended with exit code {daemon.exit_code}. Its log is {daemon.log}")
    err.print("Stopped. The data is kept.")


def _endpoints() -> dict[str, str]:
    settings = config.load_settings()
    state = stack.running()
    api = f"http://127.0.0.1:{state.plan.port if state else settings.api_port}"
    frontend, password_file = settings.api_frontend_port, home.data_folder() / "neo4j" / "password"
    return {
        "api": api,
        **({"frontend": f"http://127.0.0.1:{frontend}"} if frontend else {}),
        "kafka": settings.kafka_bootstrap,
        "schema_registry": settings.registry_url or f"{api}/schema-registry/api/",
        **({"neo4j": settings.neo4j_url} if settings.neo4j_url else {}),
        **({"neo4j_password_file": str(password_file)} if state and state.plan.neo4j_port else {}),
        "data": str(home.data_folder()),
        "logs": str(home.log_file("any").parent),
    }


_TITLES = {
    "api": "API and web page",
    "frontend": "  also on",
    "kafka": "Kafka",
    "schema_registry": "Schema registry",
    "neo4j": "Neo4j",
    "neo4j_password_file": "  password in",
    "data": "Data",
    "logs": "Logs",
}


def _print_welcome(*, is_new: bool, attached: bool, with_demo: bool) -> None:
    demo_ideas = [
        "streams search orders",
        f"streams lineage {shlex.quote(demo.SHOWCASE)} --direction up",
        f"streams diagnose {shlex.quote(demo.DASHBOARD)}",
    ]
    ideas = demo_ideas if with_demo else ["streams up --detach --demo", "streams ingest FILE --wait"]
    lines = [
        f"Metadata Streams is {'running' if is_new else 'already running'}.",
        "",
        *(f"  {_TITLES[name]:<18}{value}" for name, value in _endpoints().items()),
        "",
        "Try next, in another terminal:" if attached else "Try next:",
        *(f"  {idea}" for idea in [*ideas, "streams status"]),
        "",
        "Ctrl-C stops it." if attached else "`streams down` stops it.",
    ]
    out.print("\n".join(lines))
