"""Works out the key of a timeseries point, under which a repeat replaces it."""

from hashlib import blake2b

from streams.model.metamodel.schema import Json
from streams.model.pipeline.write_set import PointSlot
from streams.model.validation.validator import canonical_json


def point_slot(urn: str, aspect: str, value: Json) -> PointSlot:
    partition = value.get("partitionSpec") or {}
    identity = {
        "granularity": value.get("eventGranularity"),
        "message": value.get("messageId"),
        # A point with no partitionSpec has the schema's default one.
        "partition": partition.get("timePartition") or partition.get("partition", "FULL_TABLE_SNAPSHOT"),
    }
    digest = blake2b(canonical_json(identity), digest_size=12).hexdigest()
    return urn, aspect, value.get("timestampMillis", 0), digest
