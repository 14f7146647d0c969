"""`streams rewind`."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.output.console import JsonFlag, counted, err, out, print_json, show_time

if TYPE_CHECKING:
    from streams.service.pipeline.rewind import Rewind

_QUESTION = "They overwrite later edits and deletes that did not come through Kafka. Apply them again?"
_MERGED_ALREADY = ", where an event that was merged before changes nothing"


def rewind(
    to: Annotated[str, typer.Option(metavar="TIME", help="Such as 2026-03-01T12:00:00Z, or `2h ago`.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Apply again, in order, what producers have published since a time. The workers keep running."""
    from streams.bootstrap import open_backend
    from streams.model.queries.times import parse_time
    from streams.service.pipeline import rewind as service

    millis, console = parse_time(to), err if as_json else out
    with open_backend() as backend:
        plan = service.plan_rewind(backend, millis)
        console.print(f"{counted(plan.records, 'record')} since {show_time(millis)} to apply again.")
        for topic, records in _by_topic(plan).items():
            note = _MERGED_ALREADY if topic == backend.topics.openlineage else ""
            console.print(f"  {records:,} in {topic}{note}")
        warnings = list(_warnings(plan))
        for warning in warnings:
            console.print(warning, style="yellow")
        if plan.records and not yes:
            typer.confirm(_QUESTION, abort=True, err=True)
        moved = service.rewind(backend, plan) if plan.records else 0
    if as_json:
        print_json({"to": millis, "records": moved, "topics": _by_topic(plan), "warnings": warnings})
    elif moved:
        out.print(f"Rewound by {counted(moved, 'record')}. `streams wait` returns once they are applied.")


def _by_topic(plan: "Rewind") -> Counter[str]:
    records: Counter[str] = Counter()
    for it in plan.partitions:
        records[it.partition_id.topic] += it.records
    return +records


def _warnings(plan: "Rewind") -> Iterator[str]:
    for it in plan.partitions:
        if it.cut_short:
            topic, _, number = it.partition_id
            yield (
                f"Kafka no longer has offsets 0 to {it.offset - 1} of {topic}:{number}. "
                "Any of them published since that time cannot be applied again."
            )
