"""`streams backup` and `streams restore`, for the local stack, and `streams roll-forward`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.output.console import JsonFlag, out, print_json
from streams.cli.output.progress import showing_steps
from streams.errors import BadRequest, Fatal

if TYPE_CHECKING:
    from streams.local.home import State

Until = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="Undo what came after this time: 2026-03-01T12:00:00Z, or `2h ago`."),
]
SkipProposals = Annotated[
    bool, typer.Option("--skip-proposals", help="With --until, do not apply the later proposals again.")
]


def backup(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="Where to write the dump.")],
    as_json: JsonFlag = False,
) -> None:
    """Save the local stack's database with pg_dump or mysqldump, while it runs."""
    from rich.filesize import decimal

    from streams.storage.backups import dump

    _, database_url = _running_stack()
    dump(_programs_for(database_url), database_url, file)
    size = file.stat().st_size
    if as_json:
        print_json({"file": str(file), "bytes": size})
    else:
        out.print(f"Wrote {file} ({decimal(size)}).")


def restore(
    file: Annotated[Path, typer.Argument(help="A dump from `streams backup`.")],
    until: Until = None,
    skip_proposals: SkipProposals = False,
    as_json: JsonFlag = False,
) -> None:
    """Replace the local stack's database with a backup, and roll it forward from Kafka."""
    from streams.bootstrap import open_backend
    from streams.config import load_settings
    from streams.local import home, stack
    from streams.service.admin import restore as service
    from streams.service.backend import Backend
    from streams.storage.backups import staged, swap_in

    millis = _time_to_stop(until, skip_proposals)
    state, database_url = _running_stack()
    with home.locked("restore"), showing_steps() as report:
        report("Loading the backup beside the current database")
        with staged(_programs_for(database_url), database_url, file) as staged_url:
            # This refuses a backup that is too new, while the old database is still there.
            with open_backend(load_settings(database_url=staged_url), to_migrate=True) as restored:
                if millis is not None:
                    service.stop_at(restored, millis, skip_proposals)
            with stack.workers_paused(state, report):
                with closing(Backend(load_settings())) as replaced:
                    service.save_the_rest(replaced)
                swap_in(database_url, staged_url)
                report("Rolling forward from the journal")
                with open_backend(to_migrate=True) as restored:
                    warnings = service.catch_up(restored)
    _report(f"Restored {file}, and rolled it forward.", {"file": str(file)}, warnings, as_json)


def roll_forward(
    until: Until = None, skip_proposals: SkipProposals = False, as_json: JsonFlag = False
) -> None:
    """Bring a database that you have restored up to date from Kafka, or up to a time."""
    from streams.bootstrap import open_backend
    from streams.service.admin import restore as service

    millis = _time_to_stop(until, skip_proposals)
    with open_backend(to_migrate=True) as restored, showing_steps() as report:
        if millis is not None:
            service.stop_at(restored, millis, skip_proposals)
        report("Rolling forward from the journal")
        warnings = service.catch_up(restored)
    _report("Rolled the database forward.", {}, warnings, as_json)


def _time_to_stop(until: str | None, skip_proposals: bool) -> int | None:
    from streams.model.queries.times import parse_time

    if skip_proposals and until is None:
        raise BadRequest("--skip-proposals needs --until")
    return None if until is None else parse_time(until)


def _report(done: str, fields: dict[str, str], warnings: list[str], as_json: bool) -> None:
    if as_json:
        print_json(fields | {"warnings": warnings})
        return
    for warning in warnings:
        out.print(warning, style="yellow")
    out.print(f"{done} `streams wait` returns once the workers have caught up.")


def _programs_for(database_url: str) -> Path:
    from streams.local.installer.install import install, install_mysql
    from streams.storage.opening import MYSQL, server_of

    return (install_mysql() if server_of(database_url) == MYSQL else install().prefix) / "bin"


def _running_stack() -> tuple["State", str]:
    from streams import config
    from streams.local import stack

    stack.refuse_outside_services()
    state = stack.running()
    database_url = config.load_settings().database_url
    if state is None or database_url is None:
        raise Fatal(f"no stack is running in {config.home()}. Start it with `streams up --detach`.")
    return state, database_url.get_secret_value()
