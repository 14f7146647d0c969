from hypothesis import given
from hypothesis import strategies as st

from streams.model.queries.graph import Edge
from streams.projections.graph.edge_owner import ERASED, STATUS, EdgeOwner, Stamp

KEY = "datasetKey"
CHANGES = st.tuples(st.sampled_from([KEY, ERASED, STATUS, "one", "two"]), st.sets(st.sampled_from("abc")))


def edge(destination, **more):
    return Edge("self", "To", destination, **more)


def state_after(changes):
    owner = EdgeOwner("self", 1)
    for revision, (slot, destinations) in changes:
        if owner.has_applied(slot, revision):
            continue
        if slot == ERASED:
            owner.erase(KEY, revision)
        elif slot in (KEY, STATUS):
            owner.set_deleted(slot == STATUS and bool(destinations), revision, hard=slot == KEY)
        else:
            owner.set_edges(slot, map(edge, destinations), Stamp(revision))
        owner.mark_applied(slot, revision)
    return {name: set(held) for name, held in owner.open_edges.items() if held}, set(owner.deleted_since)


@given(st.lists(CHANGES, max_size=8), st.randoms())
def test_any_order_and_any_repeats_end_in_the_same_state(changes, random):
    in_order = list(enumerate(changes, 1))
    assert state_after(random.sample(in_order * 2, len(in_order) * 2)) == state_after(in_order)


def test_new_stamps_make_no_history_and_new_properties_do():
    owner = EdgeOwner("self", 1)
    owner.set_edges("one", [edge("a", created_on=5, updated_on=5)], Stamp(10))
    owner.set_edges("one", [edge("a", created_on=6, updated_on=6)], Stamp(20))
    assert owner.ended == []
    owner.set_edges("one", [edge("a", details="{}")], Stamp(30))
    [(_, ended, until)], [held] = owner.ended, owner.open_edges["one"].values()
    assert (ended.since, until, ended.edge.updated_on) == (10, 30, 6)
    assert (held.since, held.created_on) == (30, 5)
