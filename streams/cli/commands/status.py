"""`status` and `wait`."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.output import JsonFlag, out, print_json, print_table

if TYPE_CHECKING:
    from streams.service.status import PipelineStatus

_WATCH_SECONDS = 2


def register(app: typer.Typer) -> None:
    app.command()(status)
    app.command()(wait)


def status(
    watch: Annotated[bool, typer.Option("--watch", help="Keep showing it, with rates.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show the endpoints, the workers, their lag and the failures."""
    import msgspec

    from streams.bootstrap import open_backend
    from streams.service.status import pipeline_status

    with open_backend() as backend, suppress(KeyboardInterrupt):
        consumed: dict[str, int] = {}
        read_at = time.monotonic()
        while True:
            current, now = pipeline_status(backend), time.monotonic()
            rates = {
                it.role: (it.consumed - consumed[it.role]) / (now - read_at)
                for it in current.roles
                if consumed
            }
            if as_json:
                print_json(msgspec.to_builtins(current))
            else:
                if watch:
                    out.clear()
                _show(current, rates)
            if not watch:
                return
            consumed, read_at = {it.role: it.consumed for it in current.roles}, now
            time.sleep(_WATCH_SECONDS)


def wait(timeout: Annotated[float, typer.Option(min=0, help="Seconds; 0 waits for ever.")] = 600) -> None:
    """Return once all that has been published is stored and searchable."""
    from streams.bootstrap import open_backend
    from streams.service.progress import wait_until_idle

    with open_backend() as backend:
        wait_until_idle(backend, timeout or None)


def _show(current: "PipelineStatus", rates: dict[str, float]) -> None:
    print_table(
        ["Endpoint", "Address"], ((name.replace("_", " "), url) for name, url in current.endpoints.items())
    )
    out.print()
    print_table(
        ["Role", "Workers", "Lag", *(["Records/s"] if rates else [])],
        (
            [it.role, sum(worker["role"] == it.role for worker in current.workers), f"{it.lag:,}"]
            + ([f"{rates[it.role]:,.0f}"] if rates else [])
            for it in current.roles
        ),
    )
    out.print()
    print_table(
        ["Worker", "Host", "Pid", "Partitions", "Records", "State"],
        (
            (
                it["role"],
                it["host"],
                it["pid"],
                it["partitions"],
                f"{it['records']:,}",
                it["problem"] or "ready",
            )
            for it in current.workers
        ),
    )
    out.print(
        f"\nOutbox: {current.outbox_messages:,} messages, waiting {current.outbox_oldest_seconds:.1f} s"
    )
    out.print(f"Failed: {current.failed:,}" + (" (see `streams failed list`)" if current.failed else ""))
    for it in current.lost:
        offsets = f"offsets {it['first_offset']} to {it['last_offset']} of {it['topic']}:{it['partition']}"
        out.print(
            f"Lost: Kafka removed {offsets} before {it['group']} read them", style="red", soft_wrap=True
        )
