"""`streams delete`."""

from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.options import Actor, DryRun, made_by
from streams.cli.output.console import JsonFlag, err, out, print_error, print_json
from streams.errors import BadRequest

if TYPE_CHECKING:
    from streams.service.lifecycle.delete import Deletion
    from streams.service.lifecycle.references import Cleanup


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
    dry_run: DryRun = False,
    actor: Actor = None,
    as_json: JsonFlag = False,
) -> None:
    """Soft-delete entities, or erase them or one of their aspects."""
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
        print_json(done, references=cleanups, dry_run=dry_run)
    else:
        verb = "erase" if aspect or hard else "reinstate" if undo else "soft-delete"
        lead = f"Would {verb}" if dry_run else f"{verb.capitalize()}d"
        _report(f"{lead} {aspect} of" if aspect else lead, done, cleanups)
    missing = [urn for urn in done.missing if not (urn in cleanups and cleanups[urn].total)]
    for urn in missing:
        print_error(f"{urn} does not exist")
    if missing:
        raise typer.Exit(1)


def _report(lead: str, done: "Deletion", cleanups: "dict[str, Cleanup]") -> None:
    for urn in done.entities:
        out.print(f"{lead} {urn}")
    for urn, cleanup in cleanups.items():
        if cleanup.total:
            out.print(f"References to {urn}: {cleanup.total}")
        for reason in cleanup.kept:
            err.print(f"Kept: {reason}")
        if more := cleanup.kept_total - len(cleanup.kept):
            err.print(f"Kept: {more:,} more")
    if done.entities:
        out.print(f"Aspects: {done.rows:,}. Timeseries points: {done.timeseries_rows:,}.")
    else:
        out.print("Nothing to change.")
