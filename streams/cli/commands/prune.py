"""`streams prune`."""

from typing import Annotated

import typer

from streams.cli.output.console import JsonFlag, out, print_json


def prune(
    keep: Annotated[int | None, typer.Option(min=0, help="Old versions to keep of each aspect.")] = None,
    older_than: Annotated[
        str | None,
        typer.Option(metavar="AGE", help="Only versions replaced longer ago than this, such as 90d."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count them.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Erase old versions of aspects. With no option, applies STREAMS_RETAINED_VERSIONS."""
    from streams.bootstrap import open_backend
    from streams.model.queries.times import parse_duration
    from streams.service.lifecycle import retention

    age = None if older_than is None else parse_duration(older_than)
    with open_backend() as backend:
        count = retention.prune(backend, keep=keep, older_than_ms=age, dry_run=dry_run)
    if as_json:
        print_json({"versions": count, "dry_run": dry_run})
    else:
        out.print(f"Old versions {'that would be ' if dry_run else ''}erased: {count:,}")
