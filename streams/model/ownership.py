"""An owner's type, which older clients give as `type` and newer ones as `typeUrn`."""

from streams.model.metamodel.schema import Json

SYSTEM_TYPE_PREFIX = "urn:li:ownershipType:__system__"


def ownership_type_urn(owner: Json) -> str:
    """The URN of the type of one entry of `ownership.owners`. `typeUrn` wins, as in DataHub."""
    return owner.get("typeUrn") or SYSTEM_TYPE_PREFIX + str(owner["type"]).lower()


def ownership_type(owner: Json) -> str:
    """An owner's type as it is shown: `TECHNICAL_OWNER` for a built-in one, and the URN of any other."""
    urn = ownership_type_urn(owner)
    return urn.removeprefix(SYSTEM_TYPE_PREFIX).upper() if urn.startswith(SYSTEM_TYPE_PREFIX) else urn
