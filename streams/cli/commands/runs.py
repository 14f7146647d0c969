"""`streams runs` and `streams rollback`."""

from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.options import Actor, DryRun, made_by
from streams.cli.output.console import JsonFlag, out, print_json, print_table, show_time
from streams.errors import BadRequest, NotFound

if TYPE_CHECKING:
    from streams.service.lifecycle.rollback import Rollback


def runs(
    run_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="A run id or a submission id.")] = None,
    limit: Annotated[int, typer.Option(min=1)] = 50,
    offset: Annotated[int, typer.Option(min=0)] = 0,
    as_json: JsonFlag = False,
) -> None:
    """List the runs, newest first, or the aspects whose current value one run wrote."""
    from streams.bootstrap import open_backend
    from streams.service.lifecycle.runs import describe_run, list_runs

    with open_backend() as backend:
        if run_id is None:
            found = list_runs(backend, offset, limit)
            results: object = found
            headings = ["RUN", "ASPECTS", "LAST CHANGE"]
            rows = [[run.run_id, run.rows, show_time(run.timestamp)] for run in found]
        else:
            aspects = describe_run(backend, run_id, offset, limit)
            results = [{"urn": it.urn, "aspect": it.aspect, "timestamp": it.timestamp} for it in aspects]
            headings = ["URN", "ASPECT", "CHANGED"]
            rows = [[each.urn, each.aspect, show_time(each.timestamp)] for each in aspects]
    if as_json:
        print_json({"results": results})
        return
    print_table(headings, rows)
    if len(rows) == limit:
        out.print(f"There may be more: add --offset {offset + limit}.")


def rollback(
    run_id: Annotated[str, typer.Argument(metavar="ID", help="A run id, or the id that `ingest` printed.")],
    soft: Annotated[
        bool, typer.Option("--soft", help="Only soft-delete the entities that it created.")
    ] = False,
    hard: Annotated[
        bool,
        typer.Option("--hard", help="Erase the entities that it created, with what others added to them."),
    ] = False,
    dry_run: DryRun = False,
    actor: Actor = None,
    as_json: JsonFlag = False,
) -> None:
    """Undo what a run changed, except where a later run has changed it again."""
    from streams.bootstrap import open_backend
    from streams.model.text import quoted
    from streams.service.lifecycle import rollback as rollbacks
    from streams.service.lifecycle.runs import is_known

    if soft and hard:
        raise BadRequest("give --soft or --hard, not both")
    mode = rollbacks.Mode.SOFT if soft else rollbacks.Mode.HARD if hard else rollbacks.Mode.EXACT
    with open_backend() as backend:
        if not is_known(backend, run_id):
            raise NotFound(
                f"no run or submission {quoted(run_id)} has changed anything that is kept; see `streams runs`"
            )
        done = rollbacks.rollback(backend, run_id, made_by(actor), dry_run=dry_run, mode=mode)
    if as_json:
        rows = [{"urn": row.urn, "aspect": row.aspect} for row in done.rows]
        print_json(done, rows=rows, dry_run=dry_run)
    else:
        _report(done, soft, dry_run)


def _report(done: "Rollback", soft: bool, dry_run: bool) -> None:
    if dry_run and done.rows:
        print_table(["URN", "ASPECT"], ([row.urn, row.aspect] for row in done.rows))
    counts = {
        "Aspects reverted": done.aspects_reverted,
        "Entities changed": done.entities_affected,
        f"Entities {'soft-deleted' if soft else 'erased'}": done.entities_deleted,
        "Timeseries points erased": done.timeseries_rows,
        f"Other runs' aspects {'hidden' if soft else 'erased'}": done.aspects_affected,
        "Aspects left, as the value before the run is no longer kept": done.aspects_unrecoverable,
    }
    for position, (label, count) in enumerate(counts.items()):
        if count or position == 0:
            out.print(f"{label}: {count:,}")
    if dry_run:
        out.print("This was a dry run: nothing has changed.")
