"""`streams pipelines list|withdraw`."""

from typing import Annotated

import typer

from streams.cli.options import Actor, DryRun, made_by
from streams.cli.output.console import JsonFlag, out, print_json, print_table, show_time
from streams.errors import BadRequest

group = typer.Typer(
    name="pipelines",
    help="List the pipelines that own lineage, or withdraw the edges of a retired one.",
    no_args_is_help=True,
)


@group.command("list")
def list_owners(as_json: JsonFlag = False) -> None:
    """List the pipelines that own lineage edges, and when each last sent some."""
    from streams.bootstrap import open_backend
    from streams.service.lifecycle.pipelines import list_pipelines

    with open_backend() as backend:
        found = list_pipelines(backend)
    if as_json:
        print_json({"results": found})
    elif found:
        rows = (
            (
                it.name or "(unnamed)",
                it.entities,
                it.edges,
                it.column_edges,
                it.shared,
                show_time(it.last_seen),
            )
            for it in found
        )
        print_table(["PIPELINE", "ENTITIES", "EDGES", "COLUMN EDGES", "SHARED", "LAST SEEN"], rows)
    else:
        out.print("No pipeline owns an edge.")


@group.command()
def withdraw(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="The pipeline's name.")] = None,
    unnamed: Annotated[
        bool,
        typer.Option("--unnamed", help="In place of a name: the runs and scripts that name no pipeline."),
    ] = False,
    dry_run: DryRun = False,
    actor: Actor = None,
    as_json: JsonFlag = False,
) -> None:
    """Remove a pipeline's edges, except those that another pipeline or a person asserts too."""
    from msgspec import structs

    from streams.bootstrap import open_backend
    from streams.rules.lineage.claims import UNNAMED
    from streams.service.lifecycle.pipelines import withdraw_pipeline
    from streams.service.write.submit import new_submission_id

    if bool(name) == unnamed:
        raise BadRequest("give either a pipeline's name or --unnamed; see `streams pipelines list`")
    origin = structs.replace(made_by(actor), submission=new_submission_id())
    with open_backend() as backend:
        done = withdraw_pipeline(backend, name or UNNAMED, origin, dry_run=dry_run)
    if as_json:
        print_json(done, id=None if dry_run else origin.submission, dry_run=dry_run)
        return
    if dry_run:
        print_table(["URN"], ([urn] for urn in done.urns))
    out.print(f"Entities: {done.entities:,}")
    out.print(f"Edges removed: {done.edges_removed:,}")
    out.print(f"Column edges removed: {done.column_edges_removed:,}")
    out.print(f"Edges kept, as others assert them too: {done.kept:,}")
    undo = f"To undo it: streams rollback {origin.submission}"
    out.print("This was a dry run: nothing has changed." if dry_run else undo)
