"""Edits of who is in a group, and of which assets are in a data product."""

from functools import partial

from streams.model.curation import ChangeItems, ChangeMembers, ChangeProducts, Now
from streams.model.text import quoted
from streams.model.urns.identity import identify
from streams.rules.curation.changes import Changes, refusal
from streams.rules.curation.values import with_items

_PRODUCT, _END = "dataProductProperties", "destinationUrn"


def change_members(changes: Changes, group: str, edit: ChangeMembers) -> None:
    """A user leaves an ingested membership too, or it would still be in the group."""
    if changes.value(group, "origin").get("type") == "EXTERNAL":
        raise refusal(f"{quoted(group)} comes from an identity provider: change its members there")
    for user in edit.add:
        changes.require_named(user, "corpuser")
        _change(changes, user, ChangeItems("nativeGroupMembership", ("nativeGroups",), add=[group]))
    for user in edit.remove:
        _change(changes, user, ChangeItems("nativeGroupMembership", ("nativeGroups",), remove=[group]))
        _change(changes, user, ChangeItems("groupMembership", ("groups",), remove=[group]))


def change_products(changes: Changes, assets: list[str], edit: ChangeProducts) -> None:
    """Edits each product's `assets`, and their copy in each asset's `dataProducts`, which search reads."""
    state, left = changes.state, list(edit.remove)
    for product in edit.add:
        changes.require_named(product, "dataProduct")
    if edit.replace:
        held_in = state.naming("dataProduct", _PRODUCT, ("assets", _END), assets)
        state.require_locks(held_in)
        left += [product for product in held_in if product not in edit.add]
    for product in edit.add:
        _change(changes, product, _associations(_PRODUCT, "assets", assets, []))
    for product in left:
        _change(changes, product, _associations(_PRODUCT, "assets", [], assets))
    copy = _associations("dataProducts", "dataProducts", list(edit.add), left)
    for asset in assets:
        if copy.aspect in identify(state.model, asset)[1].aspects:
            _change(changes, asset, copy)


def _associations(aspect: str, array: str, add: list[str], remove: list[str]) -> ChangeItems:
    added, removed = ([{_END: urn} for urn in urns] for urns in (add, remove))
    stamps = {"created": Now.STAMP, "lastModified": Now.STAMP}
    return ChangeItems(aspect, (array,), added, removed, key=(_END,), when_new=stamps)


def _change(changes: Changes, urn: str, edit: ChangeItems) -> None:
    changes.change(urn, edit.aspect, partial(with_items, edit, changes.stamp))
