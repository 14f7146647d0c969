"""The `streams` command. Command modules import what they need when they run, so that it starts quickly."""

import importlib
import pkgutil
import sys

import typer

from streams.cli import commands
from streams.cli.output import print_error
from streams.errors import StreamsError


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
    return app


def main() -> None:
    try:
        build_app()(prog_name="streams")
    except StreamsError as error:
        print_error(str(error))
        sys.exit(1)
