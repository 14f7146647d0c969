"""The system metadata of a new version, and the check of its size."""

from typing import Protocol

import orjson

from streams.errors import Cause, Refusal
from streams.model.metamodel.registry import AspectSpec
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import NO_RUN, Proposal, StoredAspect
from streams.model.urns.urn import SYSTEM_ACTOR


class ByteLimits(Protocol):
    @property
    def max_message_bytes(self) -> int: ...
    @property
    def max_aspect_bytes(self) -> int: ...


class Stamper:
    """Makes the system metadata of one transaction's new values.

    A new entity's aspects mostly get the same, and then share one dict, which is encoded only once.
    So neither what is given nor what is returned may be changed afterwards.
    """

    def __init__(self, now: int) -> None:
        self._now = now
        self._given: Json | None = None
        self._firsts: dict[tuple[int, str, int], Json] = {}

    def first(self, given: Json, aspect: AspectSpec, actor: str, time: int) -> Json:
        """The system metadata of a value that replaces none."""
        if given is not self._given:
            self._given, self._firsts = given, {}
        if (metadata := self._firsts.get(key := (aspect.schema_version, actor, time))) is None:
            metadata = self._firsts[key] = self.version(given, aspect, actor, time, 1, None)
        return metadata

    def version(
        self,
        given: Json,
        aspect: AspectSpec,
        actor: str,
        time: int,
        number: int,
        previous: StoredAspect | None,
    ) -> Json:
        metadata = {"runId": NO_RUN, "lastRunId": NO_RUN, "schemaVersion": aspect.schema_version, **given}
        if not metadata.get("lastObserved"):
            metadata["lastObserved"] = self._now
        if previous:
            metadata["lastRunId"] = previous.run_id
        metadata["version"] = str(number)
        _add_audit_stamps(metadata, previous, actor, time)
        return metadata

    def point(self, given: Json, aspect: AspectSpec, actor: str, time: int) -> Json:
        """The system metadata of a timeseries point, which has no versions."""
        metadata = self.first(given, aspect, actor, time).copy()
        del metadata["version"], metadata["aspectCreated"]
        return metadata


def _add_audit_stamps(metadata: Json, previous: StoredAspect | None, actor: str, time: int) -> None:
    """Sets `aspectModified` and `aspectCreated`.

    As in DataHub, the stamps that were sent count only from the system user, who loads exports.
    """
    stamp = {"time": time, "actor": actor}
    if actor != SYSTEM_ACTOR:
        metadata["aspectModified"] = stamp
        metadata.pop("aspectCreated", None)
    modified = metadata.setdefault("aspectModified", stamp)
    if previous is None:
        metadata.setdefault("aspectCreated", modified)
        return
    earlier = previous.system_metadata
    if not previous.is_default:
        metadata.pop("aspectCreated", None)
        if modified == earlier.get("aspectModified"):  # a client sent back what it had read
            metadata["aspectModified"] = stamp
    if created := earlier.get("aspectCreated"):
        metadata.setdefault("aspectCreated", created)


def run_of(metadata: Json) -> Json:
    """The system metadata for a side effect of a write, so that a rollback of its run finds that too."""
    return {name: metadata[name] for name in ("runId", "pipelineName", "lastObserved") if name in metadata}


def check_sendable(json: bytes, metadata: Json, proposal: Proposal, limits: ByteLimits) -> None:
    """Raises `Refusal` if the value is too large, or what its message must carry even by reference."""
    try:
        carried = len(orjson.dumps((metadata, proposal.headers, proposal.audit_header), default=repr))
    except orjson.JSONEncodeError as error:
        raise Refusal(Cause.INVALID_PROPOSAL, f"systemMetadata or headers: {error}") from None
    carried += len(proposal.key_payload or b"")
    # The key and default aspects of a new entity carry the same, and must fit as well.
    if carried > (limit := limits.max_message_bytes // 4):
        reason = f"systemMetadata and headers: they take {carried} bytes; the limit is {limit}"
        raise Refusal(Cause.OVER_LIMIT, reason)
    check_aspect_size(len(json), limits)


def check_aspect_size(size: int, limits: ByteLimits) -> None:
    if size > limits.max_aspect_bytes:
        reason = f"aspect: it has {size} bytes; the limit is {limits.max_aspect_bytes}"
        raise Refusal(Cause.OVER_LIMIT, reason)
