from streams.model.pipeline.records import Status
from tests.support.aspects import owners
from tests.support.patches import remove


def test_owner_types_follow_the_owners(dataset):
    custom = {"owner": "urn:li:corpGroup:ops", "type": "CUSTOM", "typeUrn": "urn:li:ownershipType:on.call"}
    value = {"owners": [*owners("b", "a", "b")["owners"], custom]}
    dataset.put("ownership", value)
    assert dataset["ownership"]["ownerTypes"] == {
        "urn:li:ownershipType:__system__technical_owner": ["urn:li:corpuser:a", "urn:li:corpuser:b"],
        "urn:li:ownershipType:on%2Ecall": ["urn:li:corpGroup:ops"],
    }
    assert dataset.put("ownership", value).status is Status.UNCHANGED
    dataset.patch("ownership", remove("/owners"))
    assert dataset["ownership"] == {"owners": [], "ownerTypes": {}}
