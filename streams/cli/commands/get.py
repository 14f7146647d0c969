"""`streams get`."""

from typing import Annotated

import orjson
import typer

from streams.cli.output.console import JsonFlag, out, print_json, show_time
from streams.errors import NotFound


def get(
    urns: Annotated[list[str], typer.Argument(metavar="URN...")],
    aspect: Annotated[list[str] | None, typer.Option("--aspect", "-a", help="Only these aspects.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show the current aspects of entities. A timeseries aspect shows its latest point."""
    from streams.bootstrap import open_backend
    from streams.model.urns.identity import identify
    from streams.service.read.shown import get_entities

    with open_backend() as backend:
        wanted = [identify(backend.model, urn)[0] for urn in urns]
        found = get_entities(backend, wanted, aspect or None, latest_points=True)
    entities = [found[urn] for urn in wanted if urn in found]
    if as_json:
        print_json({entity.urn: dict(sorted(entity.values().items())) for entity in entities})
    else:
        for entity in entities:
            out.print(entity.urn, style="bold")
            for name, stored in sorted(entity.aspects.items()):
                version = f"version {stored.version}" if stored.version else "latest point"
                out.print(f"\n{name}  ({version}, {show_time(stored.changed_at)})", style="cyan")
                out.print(orjson.dumps(stored.value(), option=orjson.OPT_INDENT_2).decode())
    if missing := [urn for urn in wanted if urn not in found]:
        raise NotFound(f"no such entity: {', '.join(missing)}")
