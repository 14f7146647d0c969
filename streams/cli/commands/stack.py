"""`streams up` and `streams down`."""

from typing import Annotated

import typer

from streams.cli.output.console import JsonFlag, out
from streams.local.databases import Database


def up(
    detach: Annotated[bool, typer.Option("--detach", "-d", help="Leave it running and return.")] = False,
    demo: Annotated[bool, typer.Option("--demo", help="Load a small sample catalogue.")] = False,
    port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, envvar="STREAMS_API_PORT", show_default="8080", help="The HTTP port."),
    ] = None,
    kafka_port: Annotated[
        int | None, typer.Option(min=1, max=65535, show_default="9092", help="Kafka's port.")
    ] = None,
    writers: Annotated[
        int | None, typer.Option(min=1, max=32, show_default="1", help="How many writer processes.")
    ] = None,
    database: Annotated[
        Database | None,
        typer.Option(show_default="postgres", help="The database of a new home, which then keeps it."),
    ] = None,
    neo4j: Annotated[
        bool, typer.Option("--neo4j", help="Also start Neo4j, and mirror the graph into it.")
    ] = False,
    neo4j_port: Annotated[
        int | None, typer.Option(min=1, max=65535, show_default="7687", help="Neo4j's port. Implies --neo4j.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Start Kafka, PostgreSQL or MySQL, OpenSearch, the API and the workers on this machine."""
    from streams.cli import local_stack

    options = local_stack.Options(
        port=port,
        kafka_port=kafka_port,
        writers=writers,
        neo4j=neo4j,
        neo4j_port=neo4j_port,
        database=database,
    )
    local_stack.up(options, detach=detach, with_demo=demo, as_json=as_json)


def down() -> None:
    """Stop the local stack. Its data is kept."""
    from streams import config
    from streams.local import stack

    stopped = stack.stop()
    out.print("Stopped. The data is kept." if stopped else f"No stack is running in {config.home()}.")
