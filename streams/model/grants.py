"""A token's limit as JSON, for a proposal that is applied later."""

import msgspec

from streams.model.privileges import Caller, Grants, Privilege


def encode_grants(grants: Grants | None) -> bytes | None:
    """None where the token may write anywhere."""
    if grants is None or Caller("", grants).patterns(Privilege.WRITE) is None:
        return None
    return msgspec.json.encode(grants)


def decode_grants(json: bytes | None) -> Grants | None:
    """JSON that is not well formed grants nothing."""
    try:
        return None if json is None else msgspec.json.decode(json, type=dict[Privilege, tuple[str, ...]])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return {}
