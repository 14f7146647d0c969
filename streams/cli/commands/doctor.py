"""`streams doctor`."""

from contextlib import closing

import typer

from streams.cli.output.console import JsonFlag, out, print_json

_STYLES = {"ok": "green", "failed": "bold red", "skipped": "yellow"}


def doctor(as_json: JsonFlag = False) -> None:
    """Check the outside services, changing nothing. Exits with 1 on a fault."""
    from streams.config import load_settings
    from streams.service.admin.doctor import Verdict, examine
    from streams.service.backend import Backend

    findings = []
    # Not `open_backend`, which would stop at a database that is down.
    with closing(Backend(load_settings())) as backend:
        for finding in examine(backend):
            findings.append(finding)
            if not as_json:
                out.print(f"{finding.verdict:<8}", style=_STYLES[finding.verdict], end="")
                out.print(f"{finding.check}: {finding.detail}")
                if finding.settings:
                    out.print(f"{'':<8}Check {', '.join(finding.settings)}.")
    healthy = all(it.verdict is not Verdict.FAILED for it in findings)
    if as_json:
        print_json({"ok": healthy, "results": findings})
    if not healthy:
        raise typer.Exit(1)
