"""Brings lineage that the first release stored under today's rules of ownership and of edits."""

import logging
from collections.abc import Sequence

from streams.errors import Refusal
from streams.model.pipeline.records import Origin
from streams.rules.entity_state import EntityState
from streams.rules.lineage.items import COLUMN_FIELDS, LINEAGE_FIELDS
from streams.rules.lineage.manual import withhold_columns
from streams.rules.lineage.pipelines import infer_claims
from streams.rules.lineage.provenance import PROVENANCE
from streams.storage.ports.unit_of_work import UnitOfWork

log = logging.getLogger(__name__)

_WITH_COLUMNS = [aspect for aspect, fields in LINEAGE_FIELDS.items() if COLUMN_FIELDS.intersection(fields)]


def upgrade_lineage(work: UnitOfWork, state: EntityState, urns: Sequence[str]) -> None:
    """Records who owns edges that several wrote, and withholds the column edges of removed table edges."""
    shared = (
        work.versions.with_several_writers(urns, LINEAGE_FIELDS)
        if state.policy.merge_pipeline_lineage
        else []
    )
    for urn in urns:
        try:
            for aspect in (aspect for owner, aspect in shared if owner == urn):
                infer_claims(state, urn, aspect, work.versions.read_all(urn, [aspect])[aspect])
            for aspect in _WITH_COLUMNS if state.aspect(urn, PROVENANCE) else ():
                withhold_columns(state, urn, aspect, Origin())
        except Refusal as refusal:  # one value over a limit must not keep the rest from starting
            log.warning("the lineage of %s stays as it was stored: %s", urn, refusal.reason)
