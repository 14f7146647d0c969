"""The `streams` command. Command modules import what they need when they run, so that it starts quickly."""

import importlib
import pkgutil
import sys

import typer
from typer.models import CommandInfo, TyperInfo

from streams.cli import commands
from streams.cli.output.console import print_error
from streams.errors import StreamsError

_HELP_PANELS = {
    "Run": "up down status wait worker serve migrate",
    "Load and change": "ingest failed delete runs rollback pipelines export",
    "Look": "get search lineage impact history",
}


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="A back end for DataHub's metadata, built as a stream processor over Kafka.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.callback()(lambda: None)
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").register(app)
    _group_help(app)
    return app


def _group_help(app: typer.Typer) -> None:
    panels = {name: panel for panel, names in _HELP_PANELS.items() for name in names.split()}
    order = list(panels)

    def name_of(entry: CommandInfo | TyperInfo) -> str:
        return entry.name or getattr(entry.callback, "__name__", "")

    entries: list[CommandInfo | TyperInfo] = [*app.registered_commands, *app.registered_groups]
    for entry in entries:
        entry.rich_help_panel = panels.get(name_of(entry), "Operate")
    app.registered_commands.sort(
        key=lambda it: order.index(name_of(it)) if name_of(it) in panels else len(order)
    )


def main() -> None:
    try:
        build_app()(prog_name="streams")
    except StreamsError as error:
        print_error(str(error))
        sys.exit(1)
