"""The one node that is the mirror's lock, and says how far it has come. It goes when Neo4j is emptied."""

import msgspec

from streams.neo4j.cypher import Run

MIXED = "mixed"


class Fill(msgspec.Struct, frozen=True):
    """Where a comparison with the store stands. It passes the store's entities, and then each label's."""

    # Tells it from a fill that was started before or after it.
    id: str
    label: str | None = None
    after: str = ""


class Marker(msgspec.Struct, frozen=True):
    """A row that was committed to the store after all that the mirror has read there."""

    id: bytes
    time: int
    term: int


class Progress(msgspec.Struct):
    # The catalogue that is mirrored, by its store and its change log.
    store_id: int = 0
    topic_id: str = ""
    marker: Marker | None = None
    # That of the last fill to start, or MIXED if a process of another format has written since.
    format: str = ""
    fill: Fill | None = None
    # For each partition, an offset below which the mirror has every change, or the fill will bring it.
    offsets: dict[str, int] = {}
    # The labels that have their constraint.
    labels: list[str] = []


def read(run: Run, lock: bool = False) -> Progress | None:
    """With `lock`, every other writer of the mirror waits until the transaction ends."""
    locking = "SET n.name = 'mirror'" if lock else ""
    found = run(f"MATCH (n:StreamsMirror) {locking} RETURN coalesce(n.progress, '{{}}')")
    return None if found is None else msgspec.json.decode(found, type=Progress)


def create(run: Run) -> None:
    run("MERGE (:StreamsMirror {name: 'mirror'})")


def save(run: Run, progress: Progress) -> None:
    run("MATCH (n:StreamsMirror) SET n.progress = $progress", progress=msgspec.json.encode(progress).decode())
