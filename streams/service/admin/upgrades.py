"""Corrects what earlier releases stored. Each upgrade runs once, and resumes after an interruption."""

from collections.abc import Sequence
from typing import NamedTuple

from streams.model.pipeline.records import Origin
from streams.rules.derived import health, products
from streams.rules.derived.defaults import correct_platform
from streams.rules.derived.dropped_columns import mark_dropped
from streams.rules.entity_state import EntityState, for_each
from streams.rules.lineage.items import LINEAGE_FIELDS
from streams.rules.lineage.siblings import can_pair, candidates, review_pairs
from streams.service.admin.lineage_upgrade import upgrade_lineage
from streams.service.backend import Backend
from streams.service.write import bulk_edits
from streams.service.write.browse_paths import derive_paths
from streams.service.write.transaction import commit
from streams.storage.ports.unit_of_work import UnitOfWork


class Upgrade(NamedTuple):
    name: str  # recorded in the database, so it never changes
    aspects: tuple[str, ...]  # it visits each entity that has one of these
    change: bulk_edits.BatchChange  # it may be run again for the same batch

    def take(self, work: UnitOfWork) -> list[str]:
        return work.upgrades.take_entities(self.name, self.aspects, bulk_edits.BATCH_ENTITIES)


def _review_siblings(_: UnitOfWork, state: EntityState, urns: Sequence[str]) -> None:
    datasets = [urn for urn in urns if can_pair(urn, "upstreamLineage")]
    for_each(datasets, lambda urn: review_pairs(state, urn, candidates(state, urn), Origin()))


def _derive_platforms(_: UnitOfWork, state: EntityState, urns: Sequence[str]) -> None:
    for urn in urns:
        correct_platform(state, urn)


def _summarise_health(_: UnitOfWork, state: EntityState, urns: Sequence[str]) -> None:
    for_each(urns, lambda urn: health.review(state, urn))


def _list_products(_: UnitOfWork, state: EntityState, urns: Sequence[str]) -> None:
    for_each(urns, lambda urn: products.follow(state, urn, {}))


UPGRADES: tuple[Upgrade, ...] = (
    Upgrade("lineage-provenance", tuple(LINEAGE_FIELDS), upgrade_lineage),
    Upgrade("browse-paths-follow-containers", ("container",), derive_paths),
    Upgrade("siblings-follow-lineage", ("siblings", "upstreamLineage"), _review_siblings),
    Upgrade(
        "platforms-of-tools", ("chartKey", "dashboardKey", "dataFlowKey", "dataJobKey"), _derive_platforms
    ),
    Upgrade("dropped-columns", ("schemaFieldKey",), lambda _, state, urns: mark_dropped(state, urns)),
    Upgrade("health-summaries", ("assertionKey", "incidentKey", "incidentsSummary"), _summarise_health),
    Upgrade("products-of-assets", (products.PROPERTIES,), _list_products),
)


def run_upgrades(backend: Backend) -> None:
    """Runs those that are not finished. Processes that start together share the work."""
    finished = backend.storage.run(lambda work: work.upgrades.finished())
    for upgrade in UPGRADES:
        next_batch = bulk_edits.NextBatch(upgrade.take, upgrade.change)
        while upgrade.name not in finished and commit(backend, next_batch):
            pass
