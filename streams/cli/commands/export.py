"""`streams export`."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from streams.cli.output.console import JsonFlag, counted, err, out, print_json
from streams.cli.output.progress import progress_bar


def export(
    file: Annotated[
        Path, typer.Argument(help="Ending in .json or .jsonl, with or without .gz; - is standard output.")
    ],
    types: Annotated[
        list[str] | None, typer.Option("--type", help="Only this entity type. May be repeated.")
    ] = None,
    platforms: Annotated[
        list[str] | None, typer.Option("--platform", help="Only this platform's entities. May be repeated.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write one consistent snapshot of the catalogue as a DataHub file."""
    from streams.bootstrap import open_backend
    from streams.service.files import export as service
    from streams.service.files.sinks import STANDARD_OUTPUT

    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the partial file goes
    progress = service.ExportProgress()
    with (
        open_backend() as backend,
        progress_bar(
            "Exporting", lambda: (progress.records, progress.total, counted(progress.records, "record"))
        ),
    ):
        records = service.export(backend, file, _listed(types), _listed(platforms), progress)
    if as_json and file != STANDARD_OUTPUT:
        print_json({"file": str(file), "records": records})
    else:
        (err if file == STANDARD_OUTPUT else out).print(f"Wrote {counted(records, 'record')} to {file}")


def _listed(options: list[str] | None) -> list[str]:
    return [name.strip() for option in options or () for name in option.split(",")]
