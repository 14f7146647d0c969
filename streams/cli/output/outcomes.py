"""Waiting for a submission's outcomes and showing them, for `ingest` and `failed replay`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from streams.cli.output.console import out, print_error
from streams.cli.output.progress import progress_bar

if TYPE_CHECKING:
    from streams.service.backend import Backend

WaitFlag = Annotated[
    bool, typer.Option("--wait", help="Wait until it is stored and searchable; count the outcomes.")
]
Timeout = Annotated[
    float, typer.Option(min=0, help="With --wait: seconds without progress; 0 waits for ever.")
]

_SHOWN_FAILURES = 20
# Proposals a second. The indexes may still have the whole load before them.
_SLOWEST_INDEXING_RATE = 100


def await_outcomes(backend: "Backend", submission: str, proposals: int, timeout: float) -> dict[str, Any]:
    """Waits until a submission of at least `proposals` is applied and indexed, and counts its outcomes."""
    from msgspec import to_builtins

    from streams.service.files.ingest import wait_for_outcomes, wait_for_roles
    from streams.service.pipeline.failures import Selection, list_failures
    from streams.service.write.submit import receipt_of

    done = [0]
    with progress_bar("Applying", lambda: (done[-1], proposals, f"{done[-1]:,} of {proposals:,} proposals")):
        wait_for_outcomes(backend, submission, proposals, timeout or None, done.append)
    with progress_bar("Indexing", lambda: (0, None, "")):
        wait_for_roles(backend, timeout + proposals // _SLOWEST_INDEXING_RATE if timeout else None)
    receipt = receipt_of(backend, submission)
    first = list_failures(backend, Selection(run=submission), count=_SHOWN_FAILURES, newest_first=False)
    counts = {name: getattr(receipt, name) for name in ("applied", "unchanged", "failed", "unresolved")}
    return counts | {"failures": to_builtins(first.results)}


def show_outcomes(submission: str, outcomes: dict[str, Any]) -> None:
    for failure in outcomes["failures"]:
        subject = f" (in {failure['aspect']} of {failure['urn']})" if failure["urn"] else ""
        print_error(f"{failure['position'] or 'failure ' + str(failure['id'])}: {failure['reason']}{subject}")
    out.print("{applied:,} applied, {unchanged:,} unchanged, {failed:,} failed".format(**outcomes))
    if unresolved := outcomes["unresolved"]:
        out.print(f"{unresolved:,} named a definition that did not exist yet, and were kept")
    if outcomes["failures"]:
        out.print(f"To see the failures: streams failed list --run {submission}")
