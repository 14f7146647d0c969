from streams.model.pipeline.records import NO_RUN, Origin, propose
from streams.model.urns.urn import SYSTEM_ACTOR
from streams.rules.decide import apply
from tests.support.aspects import tags
from tests.support.samples import STAMP, dataset

ANN = "urn:li:corpuser:ann"


def tag(entities, urn, name, actor=SYSTEM_ACTOR, **metadata):
    entities.write(propose(urn, "globalTags", tags(name), system_metadata=metadata), origin=Origin(actor))
    return entities.aspects(urn)["globalTags"]


def stamps(metadata):
    return metadata["aspectCreated"], metadata["aspectModified"]


def test_only_the_system_user_may_send_stamps_and_not_the_ones_it_read(entities):
    urn = dataset("orders")
    sent = {"aspectCreated": STAMP, "aspectModified": STAMP | {"time": 2}}
    forged = tag(entities, dataset("other"), "a", ANN, **sent)
    assert stamps(forged.system_metadata) == ({"time": forged.changed_at, "actor": ANN},) * 2
    assert stamps(tag(entities, urn, "a", **sent).system_metadata) == stamps(sent)
    echoed = tag(entities, urn, "b", **sent)
    assert stamps(echoed.system_metadata) == (STAMP, {"time": echoed.changed_at, "actor": SYSTEM_ACTOR})


def test_proposals_that_share_their_system_metadata_each_get_their_own_stamps_and_versions(entities):
    first, second, sent = dataset("first"), dataset("second"), {"runId": "shared"}

    def work(state):
        for urn, name, actor in [(first, "a", SYSTEM_ACTOR), (second, "a", ANN), (second, "b", ANN)]:
            apply(state, propose(urn, "globalTags", tags(name), system_metadata=sent), Origin(actor))

    entities.run(work, [first, second])

    found = [(it.urn, it.system_metadata) for it in entities.writes.changes if it.aspect == "globalTags"]
    assert [(urn, it["version"], it["lastRunId"], it["aspectModified"]["actor"]) for urn, it in found] == [
        (first, "1", NO_RUN, SYSTEM_ACTOR),
        (second, "1", NO_RUN, ANN),
        (second, "2", "shared", ANN),
    ]
    assert sent == {"runId": "shared"}
