from streams.model.pipeline.records import Origin, propose
from streams.model.urns.urn import SYSTEM_ACTOR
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
