"""`streams delete`."""

from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.actor import Actor, made_by
from streams.cli.output.console import JsonFlag, err, out, print_error, print_json
from streams.errors import BadRequest

if TYPE_CHECKING:
    from streams.service.lifecycle.delete import Deletion
    from streams.service.lifecycle.references import Cleanup


def register(app: typer.Typer) -> None:
    app.command()(delete)


def delete(
    urns: Annotated[list[str], typer.Argument(metavar="URN...")],
    hard: Annotated[bool, typer.Option("--hard", help="Erase the entity and its history for good.")] = False,
    aspect: Annotated[str | None, typer.Option(help="Erase only this aspect and its history.")] = None,
    since: Annotated[str | None, typer.Option(help="With a timeseries aspect: the earliest point.")] = None,
    until: Annotated[str | None, typer.Option(help="With a timeseries aspect: the latest point.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Bring back a soft-deleted entity.")] = False,
    references: Annotated[
        bool | None,
        typer.Option(
            "--references/--keep-references",
            help="With --hard: take the URN out of other entities' aspects. The default for tags, terms, "
            "domains, users, groups and other labels.",
            show_default=False,
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would change.")] = False,
    actor: Actor = None,
    as_json: JsonFlag = False,
) -> None:
    """Soft-delete entities, or erase them or one of their aspects."""
    import msgspec

    from streams.bootstrap import open_backend
    from streams.model.queries.times import parse_time
    from streams.service.lifecycle import delete as deletes
    from streams.service.lifecycle.references import delete_references, is_label

    if undo and (hard or aspect):
        raise BadRequest("--undo brings back a soft-deleted entity; what --hard or --aspect erased is gone")
    if (since or until) and not aspect:
        raise BadRequest("--since and --until need --aspect, with the name of a timeseries aspect")
    if references is not None and (aspect or not hard):
        raise BadRequest("--references and --keep-references need --hard, without --aspect")
    start, end = (parse_time(text) if text else None for text in (since, until))
    origin = made_by(actor)
    cleanups = {}
    with open_backend() as backend:
        if aspect:
            done = deletes.delete_aspect(backend, urns, aspect, origin, start=start, end=end, dry_run=dry_run)
        elif hard:
            done = deletes.hard_delete(backend, urns, origin, dry_run=dry_run)
            # A missing entity is cleaned up after too, so that a second try finishes an interrupted one.
            for urn in (*done.entities, *done.missing):
                if is_label(urn) if references is None else references:
                    cleanups[urn] = delete_references(backend, urn, origin, dry_run=dry_run)
        else:
            done = deletes.soft_delete(backend, urns, origin, undo=undo, dry_run=dry_run)
    if as_json:
        print_json(
            msgspec.to_builtins(done) | {"references": msgspec.to_builtins(cleanups), "dry_run": dry_run}
        )
    else:
        action = (
            f"erase {aspect} of" if aspect else "erase" if hard else "reinstate" if undo else "soft-delete"
        )
        _report(action, done, cleanups, dry_run)
    missing = [urn for urn in done.missing if not (urn in cleanups and cleanups[urn].total)]
    for urn in missing:
        print_error(f"{urn} does not exist")
    if missing:
        raise typer.Exit(1)


def _report(action: str, done: "Deletion", cleanups: "dict[str, Cleanup]", dry_run: bool) -> None:
    verb, *rest = action.split()
    lead = f"Would {action}" if dry_run else " ".join([f"{verb.capitalize()}d", *rest])
    for urn in done.entities:
        out.print(f"{lead} {urn}", soft_wrap=True)
    for urn, cleanup in cleanups.items():
        if cleanup.total:
            out.print(f"References to {urn}: {cleanup.total}", soft_wrap=True)
        for reason in cleanup.kept:
            err.print(f"Kept: {reason}", soft_wrap=True)
    if done.entities:
        out.print(f"Aspects: {done.rows:,}. Timeseries points: {done.timeseries_rows:,}.")
    else:
        out.print("Nothing to change.")
