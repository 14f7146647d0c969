"""What the two baseline writers share: a stock Faust app, and messages through DataHub's SDK classes."""

import io

import fastavro
import faust

from streams.config import load_settings
from streams.kafka.topics import Topics
from streams.model.metamodel.loading import load_model
from tests.support import datahub  # noqa: F401  # keeps the SDK from calling outside hosts

# isort: split
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.metadata.schema_classes import (
    GenericAspectClass,
    MetadataChangeLogClass,
    MetadataChangeProposalClass,
)

PROPOSAL_SCHEMA = fastavro.parse_schema(load_model().envelopes["MetadataChangeProposal"])
CHANGE_SCHEMA = fastavro.parse_schema(load_model().envelopes["MetadataChangeLog"])
FRAME = bytes(5)

settings = load_settings()
topics = Topics.of(settings)
app = faust.App(
    f"{settings.group_prefix}baseline",
    broker=f"kafka://{settings.kafka_bootstrap}",
    value_serializer="raw",
    key_serializer="raw",
    web_enabled=False,
    topic_disable_leader=True,
    topic_allow_declare=False,
)
proposals = app.topic(topics.proposals)
change_log = app.topic(topics.changes)


def decode_proposal(message):
    record = fastavro.schemaless_reader(io.BytesIO(message[5:]), PROPOSAL_SCHEMA, return_record_name=True)
    proposal = MetadataChangeProposalClass.from_obj(record, tuples=True)
    if not MetadataChangeProposalWrapper.try_from_mcpc(proposal).validate():
        raise ValueError(f"invalid aspect of {proposal.entityUrn}")
    return proposal


def encode_change(proposal, previous):
    change = MetadataChangeLogClass(
        entityType=proposal.entityType,
        entityUrn=proposal.entityUrn,
        changeType=proposal.changeType,
        aspectName=proposal.aspectName,
        aspect=proposal.aspect,
        systemMetadata=proposal.systemMetadata,
        previousAspectValue=previous and GenericAspectClass(previous.encode(), "application/json"),
    )
    encoded = io.BytesIO()
    fastavro.schemaless_writer(encoded, CHANGE_SCHEMA, change.to_obj(tuples=True))
    return FRAME + encoded.getvalue()
