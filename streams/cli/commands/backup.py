"""`streams backup` and `streams restore`, for the local stack."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.output.console import JsonFlag, out, print_json
from streams.cli.output.progress import showing_steps
from streams.errors import Fatal

if TYPE_CHECKING:
    from streams.local.home import State


def backup(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="Where to write the dump.")],
    as_json: JsonFlag = False,
) -> None:
    """Save the local stack's database with pg_dump, while it runs."""
    from rich.filesize import decimal

    from streams.local.installer.install import install
    from streams.storage.postgres.backup import dump

    _, database_url = _running_stack()
    dump(install().binary, database_url, file)
    size = file.stat().st_size
    if as_json:
        print_json({"file": str(file), "bytes": size})
    else:
        out.print(f"Wrote {file} ({decimal(size)}).")


def restore(
    file: Annotated[Path, typer.Argument(help="A dump from `streams backup`.")], as_json: JsonFlag = False
) -> None:
    """Replace the local stack's database with a backup. The writers then catch up from Kafka."""
    from streams.bootstrap import open_backend
    from streams.config import load_settings
    from streams.local import stack
    from streams.local.installer.install import install
    from streams.service.admin.restore import prepare_restore
    from streams.service.backend import Backend
    from streams.storage.postgres.backup import staged, swap_in

    state, database_url = _running_stack()
    with showing_steps() as report:
        report("Loading the backup beside the current database")
        with (
            staged(install().binary, database_url, file) as staged_url,
            # Opening refuses a backup from a later release, while the old database is still there.
            open_backend(load_settings(database_url=staged_url)) as restored,
            stack.workers_paused(state, report),
        ):
            with closing(Backend(load_settings())) as current, closing(restored):
                warnings = prepare_restore(current, restored)
            swap_in(database_url, staged_url)
    if as_json:
        print_json({"file": str(file), "warnings": warnings})
        return
    for warning in warnings:
        out.print(warning, style="yellow")
    out.print(
        f"Restored {file}. The writers are catching up from Kafka.\n"
        "Run `streams wait`, then `streams verify --repair` to bring the indexes into line."
    )


def _running_stack() -> tuple["State", str]:
    from streams import config
    from streams.local import stack

    stack.refuse_outside_services()
    state = stack.running()
    database_url = config.load_settings().database_url
    if state is None or database_url is None:
        raise Fatal(f"no stack is running in {config.home()}. Start it with `streams up --detach`.")
    return state, database_url.get_secret_value()
