"""`pipelines list` and `pipelines withdraw`."""

from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.actor import Actor, made_by
from streams.cli.output.console import JsonFlag, out, print_json, print_table, show_time
from streams.errors import BadRequest

if TYPE_CHECKING:
    from streams.service.lifecycle.pipelines import Withdrawal


def register(app: typer.Typer) -> None:
    group = typer.Typer(
        help="List the pipelines that own lineage, or withdraw the edges of a retired one.",
        no_args_is_help=True,
    )
    group.command("list")(list_owners)
    group.command()(withdraw)
    app.add_typer(group, name="pipelines")


def list_owners(as_json: JsonFlag = False) -> None:
    """List the pipelines that own lineage edges, and when each last sent some."""
    import msgspec

    from streams.bootstrap import open_backend
    from streams.service.lifecycle.pipelines import list_pipelines

    with open_backend() as backend:
        found = list_pipelines(backend)
    if as_json:
        print_json({"results": msgspec.to_builtins(found)})
    elif found:
        print_table(
            ["PIPELINE", "ENTITIES", "EDGES", "COLUMN EDGES", "SHARED", "LAST SEEN"],
            (
                [
                    it.name or "(unnamed)",
                    it.entities,
                    it.edges,
                    it.column_edges,
                    it.shared,
                    show_time(it.last_seen),
                ]
                for it in found
            ),
        )
    else:
        out.print("No pipeline owns an edge.")


def withdraw(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="The pipeline's name.")] = None,
    unnamed: Annotated[
        bool,
        typer.Option("--unnamed", help="In place of a name: the runs and scripts that name no pipeline."),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would change.")] = False,
    actor: Actor = None,
    as_json: JsonFlag = False,
) -> None:
    """Remove a pipeline's edges, except those that another pipeline or a person asserts too."""
    from msgspec import structs

    from streams.bootstrap import open_backend
    from streams.service.lifecycle.pipelines import UNNAMED, withdraw_pipeline
    from streams.service.write.submit import new_submission_id

    if bool(name) == unnamed:
        raise BadRequest("give either a pipeline's name or --unnamed; see `streams pipelines list`")
    origin = structs.replace(made_by(actor), submission=new_submission_id())
    with open_backend() as backend:
        done = withdraw_pipeline(backend, name or UNNAMED, origin, dry_run=dry_run)
    if as_json:
        print_json(structs.asdict(done) | {"id": None if dry_run else origin.submission, "dry_run": dry_run})
        return
    _report(done, dry_run)
    out.print(
        "This was a dry run: nothing has changed."
        if dry_run
        else f"To undo it: streams rollback {origin.submission}"
    )


def _report(done: "Withdrawal", dry_run: bool) -> None:
    if dry_run:
        print_table(["URN"], ([urn] for urn in done.urns))
    out.print(f"Entities: {done.entities:,}")
    out.print(f"Edges removed: {done.edges_removed:,}")
    out.print(f"Column edges removed: {done.column_edges_removed:,}")
    out.print(f"Edges kept, as others assert them too: {done.kept:,}")
