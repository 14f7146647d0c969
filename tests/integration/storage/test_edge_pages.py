from streams.model.queries.graph import Edge
from streams.projections.graph.aspect_edges import PAGE_BYTES, sort_key
from streams.projections.graph.edge_owner import Stamp


def stored(work, urn, **edges_by_aspect):
    [owner], _ = work.edges.lock({urn: {}})
    for aspect, edges in edges_by_aspect.items():
        owner.set_edges(aspect, edges, Stamp(1))
    work.edges.save([owner])
    [found] = work.edges.find([urn])
    return found


def of_size(urn, share_of_a_page):
    return [Edge(urn, "To", "x", details="d" * int(PAGE_BYTES * share_of_a_page))]


def test_a_load_ends_before_the_owner_that_does_not_fit(work):
    small = stored(work, "small", one=of_size("small", 0.6), other=of_size("small", 0.6))
    empty, large = stored(work, "empty"), stored(work, "large", one=of_size("large", 1.1))
    assert work.edges.load([(small, ["one"]), (empty, None), (large, None)]) == 2
    assert (list(small.open_edges), small.unloaded, large.aspects()) == (["one"], set(), set())
    assert work.edges.load([(large, None), (empty, None)]) == 1
    assert (large.open_edges, large.unloaded) == ({}, {"one"})


def test_edges_are_read_in_the_order_in_which_python_sorts_them(work):
    typed = "urn:li:schemaField:(t,[version=2.0].[type=int].z)"
    names = ["b", "B", "a b", "ab", "é", "\uffff", "😀", typed, "urn:li:schemaField:(t,a)"]
    edges = [Edge(a, "To", b, via=via) for a in names for b in names for via in ("q", None)]
    owner = stored(work, "owner", one=edges, other=edges[:1])
    assert [it.edge for it in work.edges.read_in_order(owner, "one")] == sorted(edges, key=sort_key)
