import pytest
from msgspec.structs import replace

from streams.model.pipeline.hooks import Hook, HookKind
from streams.model.pipeline.records import Origin
from streams.model.privileges import Privilege

FORMS, VALUES = HookKind.ASSIGN_FORM, HookKind.REMOVE_VALUES


def test_hooks_are_kept_in_order_with_their_position_until_they_are_done(storage):
    origin = Origin("urn:li:corpuser:a", "load", grants={Privilege.WRITE: ("urn:li:tag:*",)})
    first, second = Hook((5, 1), "urn:li:form:b", FORMS, origin), Hook((7, 0), "urn:li:form:a", FORMS, origin)
    moved = replace(first, after="urn:li:tag:m")
    with storage.unit_of_work() as work:
        work.hooks.save([second, first, moved])
        assert (work.hooks.queued(FORMS, 9), work.hooks.queued(FORMS, 1)) == ([moved, second], [moved])
        assert (work.hooks.queued(FORMS, 9, second.urn), work.hooks.queued(VALUES, 9)) == ([second], [])
        backlog = work.hooks.backlog()
        assert (work.hooks.lock(first), backlog[FORMS][:3], backlog[VALUES].hooks) == (moved, (2, 5, 7), 0)
        assert backlog[FORMS].oldest_seconds == pytest.approx(work.clock() / 1e6, abs=600)
        work.hooks.save([replace(it, is_done=True) for it in (first, second)])
        assert (work.hooks.lock(first), work.hooks.backlog()[FORMS]) == (None, (0, 0, 0, 0))
