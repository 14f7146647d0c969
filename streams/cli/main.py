"""The `streams` command. Commands import what they need when they run, so that it starts quickly."""

import sys
from collections.abc import Callable

import typer

from streams.cli.commands import (
    backup,
    delete,
    doctor,
    export,
    failed,
    get,
    history,
    ingest,
    lineage,
    pipelines,
    prune,
    rewind,
    run,
    runs,
    search,
    stack,
    status,
    token,
    topics,
    verify,
)
from streams.cli.output.console import print_error
from streams.errors import StreamsError

# Every command and group of commands, by its panel in `streams --help`.
_COMMANDS: dict[str, list[Callable[..., None] | typer.Typer]] = {
    "Run": [stack.up, stack.down, status.status, status.wait, run.worker, run.serve, run.migrate],
    "Load and change": [
        *(ingest.ingest, delete.delete, runs.runs, runs.rollback, export.export),
        *(failed.group, pipelines.group),
    ],
    "Look": [get.get, search.search, lineage.impact, history.history, lineage.group],
    "Operate": [
        *(backup.backup, backup.restore, doctor.doctor, prune.prune, rewind.rewind),
        *(verify.verify, verify.reindex, token.group, topics.group),
    ],
}


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="A back end for DataHub's metadata, built as a stream processor over Kafka.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for panel, commands in _COMMANDS.items():
        for command in commands:
            if isinstance(command, typer.Typer):
                app.add_typer(command, rich_help_panel=panel)
            else:
                app.command(rich_help_panel=panel)(command)
    return app


def main() -> None:
    try:
        build_app()(prog_name="streams")
    except StreamsError as error:
        print_error(str(error))
        sys.exit(1)
