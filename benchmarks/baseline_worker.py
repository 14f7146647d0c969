"""The writer as it is usually written: a stock Faust agent, DataHub's SDK classes, and one transaction
and one awaited publish for each proposal.

It does less than ours: no patches, default aspects or failure records.
"""

import io
import time

import fastavro
import faust
import psycopg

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
change_log = app.topic(topics.changes)


@app.agent(app.topic(topics.proposals))
async def writer(stream):
    database = await psycopg.AsyncConnection.connect(
        settings.database_url.get_secret_value(), autocommit=True
    )
    async for message in stream:
        record = fastavro.schemaless_reader(io.BytesIO(message[5:]), PROPOSAL_SCHEMA, return_record_name=True)
        proposal = MetadataChangeProposalClass.from_obj(record, tuples=True)
        if not MetadataChangeProposalWrapper.try_from_mcpc(proposal).validate():
            raise ValueError(f"invalid aspect of {proposal.entityUrn}")
        previous = await store(database, proposal)
        await (
            await change_log.send(key=proposal.entityUrn.encode(), value=encode_change(proposal, previous))
        )


async def store(database, proposal):
    key = (proposal.entityUrn, proposal.aspectName)
    async with database.transaction():
        query = "select version, value from baseline_aspect where (urn, aspect) = (%s, %s) for update"
        version, previous = await (await database.execute(query, key)).fetchone() or (0, None)
        if previous is not None:
            await database.execute(
                "insert into baseline_history values (%s, %s, %s, %s)", (*key, version, previous)
            )
        await database.execute(
            "insert into baseline_aspect values (%s, %s, %s, %s, %s) on conflict (urn, aspect)"
            " do update set (version, value, at) = (excluded.version, excluded.value, excluded.at)",
            (*key, version + 1, proposal.aspect.value.decode(), time.time()),
        )
    return previous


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


if __name__ == "__main__":
    app.main()
