"""Edits of who is in a group, and of which assets are in a data product."""

from functools import partial

from streams.model.curation import ChangeItems, ChangeMembers, ChangeProducts, Now
from streams.model.text import quoted
from streams.rules.curation.changes import Changes, refusal
from streams.rules.curation.values import with_items
from streams.rules.derived.products import PROPERTIES

_END = "destinationUrn"
_STAMPS = {"created": Now.STAMP, "lastModified": Now.STAMP}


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
    left, entries = list(edit.remove), [{_END: urn} for urn in assets]
    if edit.replace:
        held_in = changes.state.naming(PROPERTIES, ("assets", _END), assets)
        changes.state.require_locks(held_in)
        left += [product for product in held_in if product not in edit.add]
    for product in edit.add:
        changes.require_named(product, "dataProduct")
        _change(changes, product, ChangeItems(PROPERTIES, ("assets",), entries, (), (_END,), _STAMPS))
    for product in left:
        _change(changes, product, ChangeItems(PROPERTIES, ("assets",), (), entries, (_END,)))


def _change(changes: Changes, urn: str, edit: ChangeItems) -> None:
    changes.change(urn, edit.aspect, partial(with_items, edit, changes.stamp))
