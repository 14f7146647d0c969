"""An asset's `dataProducts` follows the products that list it, through any order of writes and deletes."""

import pytest

from streams.errors import Refusal
from streams.model.pipeline.records import Origin, propose
from streams.model.privileges import Privilege
from streams.model.validation.validator import canonical_json
from streams.rules.derived.defaults import create_entity
from streams.service.admin.upgrades import run_upgrades
from streams.service.lifecycle.delete import delete_aspect, hard_delete
from streams.service.lifecycle.rollback import Mode, rollback
from streams.service.read.entities import get_entities
from streams.service.write.proposals import write
from streams.service.write.transaction import edit
from tests.support.lineage import erase, store
from tests.support.samples import dataset, unique
from tests.support.search import found, where
from tests.support.stack import drain

PROPERTIES, LIVE = "dataProductProperties", {"removed": False}


@pytest.fixture
def product():
    return f"urn:li:dataProduct:{unique()}"


@pytest.fixture
def tables(backend):
    urns = sorted(dataset(unique()) for _ in range(2))
    store(backend, *((urn, "status", LIVE) for urn in urns))
    return urns


def listing(product, *assets, ports=()):
    return (
        product,
        PROPERTIES,
        {"assets": [{"destinationUrn": it, "outputPort": it in ports} for it in assets]},
    )


def products(backend, *assets):
    """For each asset, whether it is an output port of each of its products."""
    entities = get_entities(backend, assets)
    values = (entities[it].values().get("dataProducts", {"dataProducts": []}) for it in assets)
    return [{it["destinationUrn"]: it["outputPort"] for it in each["dataProducts"]} for each in values]


def test_an_ingested_product_is_a_filter_of_its_assets(backend, product, tables):
    first, second = tables
    store(backend, listing(product, first, second, ports=[first]), listing(other := f"{product}2", second))
    assert products(backend, *tables) == [{product: True}, {product: False, other: False}]
    drain(backend, "search")
    assert sorted(found(backend, filter=where("dataProduct", product))) == tables

    store(backend, listing(product, second, ports=[second]))
    assert products(backend, *tables) == [{}, {product: True, other: False}]
    delete_aspect(backend, [product], PROPERTIES, Origin())
    assert products(backend, second) == [{other: False}]
    hard_delete(backend, [other], Origin())
    assert products(backend, second) == [{}]


def test_an_asset_that_comes_later_or_comes_back_has_its_products(backend, product):
    along, late = dataset(unique()), dataset(unique())
    unusable = late.replace("PROD", "prod")
    store(backend, listing(product, along, late, unusable), (along, "status", LIVE))
    assert get_entities(backend, [late]) == {}
    store(backend, (late, "status", LIVE))
    assert products(backend, along, late) == [{product: False}] * 2
    store(backend, erase(along), (along, "status", LIVE))
    assert products(backend, along) == [{product: False}]


@pytest.mark.parametrize("mode", Mode)
def test_a_rollback_takes_back_what_its_run_did_to_assets(backend, product, tables, mode):
    store(backend, listing(product, tables[0]))
    metadata = {"runId": unique("run")}
    changes = listing(product, tables[1]), listing(f"{product}2", *tables)
    write(backend, [propose(*each, system_metadata=metadata) for each in changes], Origin())
    rollback(backend, metadata["runId"], Origin(), mode=mode)
    assert products(backend, *tables) == [{product: False}, {}]


def test_a_limited_token_cannot_move_an_asset_beyond_its_limit(backend, product, tables):
    own, foreign = tables
    limited = Origin(synchronous=True, grants={Privilege.WRITE: (product, own)})
    store(backend, listing(product, foreign))
    write(backend, [propose(*listing(product, foreign, own))], limited)
    for change in (propose(*listing(product, own)), erase(product)):
        with pytest.raises(Refusal, match="does not cover"):
            write(backend, [change], limited)
    assert products(backend, *tables) == [{product: False}] * 2


def test_the_upgrade_follows_the_products_that_a_release_stored(backend, product, tables):
    def without_rules(state):
        create_entity(state, product, state.model.entities["dataProduct"], Origin(), {})
        state.put(product, PROPERTIES, canonical_json(listing(product, tables[0])[2]), {}, Origin())

    edit(backend, [product], without_rules)
    with backend.storage.database.transaction() as tx:
        tx.execute("delete from upgrade where name = 'products-of-assets'")
    run_upgrades(backend)
    assert products(backend, *tables) == [{product: False}, {}]
