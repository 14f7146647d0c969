"""Alation's dataflows and paths, kept as they were submitted."""

from msgspec import Struct


class Dataflow(Struct, frozen=True, omit_defaults=True):
    external_id: str
    id: int | None = None
    title: str | None = None
    description: str | None = None
    content: str | None = None
    group_name: str | None = None

    @property
    def key(self) -> str:
        return self.external_id.lower()


class PathObject(Struct, frozen=True):
    otype: str
    key: str

    @property
    def kind(self) -> str:
        kind = self.otype.lower()
        return "column" if kind == "attribute" else kind

    @property
    def is_dataflow(self) -> bool:
        return self.kind == "dataflow"


# Segments from source to target. Each object in one feeds every object in the next.
Path = list[list[PathObject]]


def dataflows_in(path: Path) -> dict[str, str]:
    """The external ids that a path names, by their keys."""
    return {each.key.lower(): each.key for segment in path for each in segment if each.is_dataflow}
