"""`streams diagnose`."""

from typing import Annotated

import typer

from streams.cli.output.console import JsonFlag, print_json


def diagnose(
    urn: Annotated[str, typer.Argument(metavar="URN", help="The table, dashboard or column that is wrong.")],
    column: Annotated[
        str | None, typer.Option(help="Count only the schema changes that can reach this column.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Such as '3 days ago'. The default is '24h ago'.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """List what happened upstream of an entity that may have made it wrong."""
    from streams.bootstrap import open_backend
    from streams.cli.output.diagnosis_report import print_diagnosis
    from streams.model.queries.diagnosis import DiagnosisQuery
    from streams.model.queries.times import parse_time
    from streams.service.diagnosis.diagnose import diagnose as find_causes

    query = DiagnosisQuery(urn, column, None if since is None else parse_time(since))
    with open_backend() as backend:
        found = find_causes(backend, query)
        if as_json:
            print_json(found)
        else:
            print_diagnosis(backend.model, found)
