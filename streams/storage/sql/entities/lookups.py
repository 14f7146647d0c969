"""Finds aspects by what their values hold, which each database indexes in its own way."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from streams.storage.sql.transaction import Row

# The aspects of the entities that `entities_about` lists.
ABOUT = "('assertionInfo', 'incidentInfo', 'dataContractProperties', 'dataProductProperties')"


class Lookups(Protocol):
    # For a row of `entity`: whether `entities_about` lists anything.
    IS_SUBJECT: str
    # Follows an entity's id, to say that its URN is in `%s`.
    AMONG_URNS: str
    # Selects the `entity_id` of what lies directly in the container `below.urn`.
    CHILDREN: str
    # The pipeline's name in the system metadata `{}`, in any form, or null.
    PIPELINE_NAME: str

    def entities_about(self, urns: Iterable[str]) -> dict[str, list[str]]:
        """See `Aspects.entities_about`."""

    def naming(self, aspect: str, path: Sequence[str], urns: Sequence[str]) -> list[str]:
        """See `Reader.naming`."""

    def naming_as_sibling(self, urn: str) -> list[str]: ...

    def newest_points(
        self, entity_id: int, name: str, path: Sequence[str], left_out: Sequence[Row]
    ) -> list[Row]:
        """Reads the time, id and `SELECTED` columns of the newest point with each value of a field.

        `left_out` has times and ids.
        """
