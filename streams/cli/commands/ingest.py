"""`streams ingest`."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streams.cli.output.console import JsonFlag, counted, out, print_error, print_json
from streams.cli.output.outcomes import Timeout, WaitFlag, await_outcomes, show_outcomes
from streams.cli.output.progress import progress_bar
from streams.errors import BadRequest

if TYPE_CHECKING:
    from streams.service.files.load import Load, Problem

_MAX_PROBLEMS_IN_JSON = 1000
_COUNTS = ("records", "proposals", "bad_records", "broken_files")


def ingest(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...", help="JSON or JSON Lines, gzipped or not; a folder; or - for standard input."
        ),
    ],
    wait: WaitFlag = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only validate. Needs no services.")] = False,
    timeout: Timeout = 120,
    as_json: JsonFlag = False,
) -> None:
    """Publish files of proposals, snapshots or usage. Exits with 1 if any record fails."""
    from streams.service.files.load import Load
    from streams.service.files.sources import find_sources

    if wait and dry_run:
        raise BadRequest("--dry-run publishes nothing to --wait for; give one or the other")
    problems: list[dict[str, Any]] = []

    def report(problem: "Problem") -> None:
        print_error(f"{problem.position}: {problem.reason}")
        if len(problems) < _MAX_PROBLEMS_IN_JSON:
            problems.append(problem._asdict())

    load = Load(find_sources(files), report)
    result = _check(load) if dry_run else _publish(load, wait, timeout)
    if as_json:
        counts = {name: getattr(load, name) for name in _COUNTS}
        print_json({"files": len(load.sources), **counts, **result, "problems": problems})
    else:
        _show(load, result)
    if problems or result.get("failed"):
        raise typer.Exit(1)


def _check(load: "Load") -> dict[str, Any]:
    from streams.config import load_settings
    from streams.model.metamodel.loading import load_model
    from streams.service.files.load import check_load

    settings = load_settings()
    with progress_bar("Checking", lambda: _progress(load)):
        check_load(load_model(settings.schema_folder), settings, load)
    return {}


def _publish(load: "Load", wait: bool, timeout: float) -> dict[str, Any]:
    from streams.bootstrap import open_backend
    from streams.service.files.ingest import publish_load

    with open_backend() as backend:
        gc.freeze()  # parsing sets the collector off again and again; it need not walk the imports
        with progress_bar("Publishing", lambda: _progress(load)):
            submission = publish_load(backend, load)
        if not wait:
            return {"run_id": submission}
        outcomes = await_outcomes(backend, submission, load.proposals, timeout)
    # What could not even be published has failed too.
    return {"run_id": submission} | outcomes | {"failed": outcomes["failed"] + load.refusals}


def _progress(load: "Load") -> tuple[int, int | None, str]:
    sizes = [source.size for source in load.sources]
    total = None if None in sizes else sum(filter(None, sizes))
    return sum(source.bytes_read for source in load.sources), total, f"{load.records:,} records"


def _show(load: "Load", result: dict[str, Any]) -> None:
    submission = result.get("run_id")
    parts = [
        f"Read {counted(load.records, 'record')} from {counted(len(load.sources), 'file')}: "
        f"{counted(load.proposals, 'proposal')} {'published' if submission else 'valid'}",
        counted(load.bad_records, "bad record") if load.bad_records else "",
        counted(len(load.broken_files), "file") + " not read to the end" if load.broken_files else "",
    ]
    out.print(", ".join(filter(None, parts)))
    if submission and "applied" in result:
        show_outcomes(submission, result)
    if submission and load.proposals:
        out.print(f"Run id: {submission} (to undo the load: streams rollback {submission})")
