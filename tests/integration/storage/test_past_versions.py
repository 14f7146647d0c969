from tests.support.samples import dataset

A, B = dataset("a"), dataset("b")
PROPERTIES = "datasetProperties"


def test_the_version_of_a_revision_is_read_or_else_the_oldest_that_is_kept(work, put):
    def write(urn, name):
        value = {"name": name, "customProperties": {}, "tags": []}
        return put(work, urn, PROPERTIES, value, retained=2).aspects[urn, PROPERTIES].revision

    revisions = [write(A, f"a{number}") for number in range(1, 5)]
    write(B, "b1")

    def names(revision):
        found = work.versions.read_nearest([A, B, "urn:\0"], [PROPERTIES, "status"], revision)
        return {slot: stored.value()["name"] for slot, stored in found.items()}

    assert names(revisions[2]) == {(A, PROPERTIES): "a3", (B, PROPERTIES): "b1"}
    assert [names(it)[A, PROPERTIES] for it in (*revisions, revisions[3] - 1)] == [
        "a2",
        "a2",
        "a3",
        "a4",
        "a3",
    ]
