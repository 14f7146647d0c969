"""Translates a record of a DataHub file, which is a proposal, a snapshot or a usage aggregation."""

from streams.errors import Cause, Refusal
from streams.model.metamodel.registry import Model
from streams.model.pipeline.records import Proposal
from streams.model.text import quoted
from streams.translate.datahub.fields import too_deep
from streams.translate.datahub.proposals import proposal_of_json
from streams.translate.datahub.snapshots import proposals_of_event
from streams.translate.datahub.usage import proposal_of_usage


def proposals_of_record(model: Model, record: object) -> list[Proposal]:
    if not isinstance(record, dict):
        raise Refusal(Cause.INVALID_PROPOSAL, f"a record must be an object, not {quoted(record)}")
    try:
        if "proposedSnapshot" in record:
            return proposals_of_event(model, record)
        if "entityUrn" in record or "entityType" in record or "aspect" in record:
            return [proposal_of_json(record)]
    except RecursionError:
        raise too_deep() from None
    if "bucket" in record:
        return [proposal_of_usage(record)]
    raise Refusal(
        Cause.INVALID_PROPOSAL,
        "not a proposal (no entityType), a snapshot (no proposedSnapshot) or a usage aggregation (no bucket)",
    )
