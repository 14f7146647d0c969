"""The writer as a careful engineer would write it on stock Faust and DataHub's SDK classes: in batches, with
one transaction of three statements and one flush for each.

It does less than ours: no patches, default aspects, failure records or outbox.
"""

import asyncio
import time

import psycopg

from benchmarks.baseline_app import app, change_log, decode_proposal, encode_change, proposals, settings

BATCH = 1000

app.conf.broker_max_poll_records = BATCH
app.conf.producer_compression_type = "lz4"
app.conf.producer_max_batch_size = 512 * 1024
app.conf.producer_linger = 0.005

_LOCK = """
    select urn, aspect, version, value from baseline_aspect
    where (urn, aspect) in (select * from unnest(%b::text[], %b::text[])) order by urn, aspect for update
"""
_KEEP_HISTORY = """
    insert into baseline_history select * from unnest(%b::text[], %b::text[], %b::int[], %b::text[])
"""
_UPSERT = """
    insert into baseline_aspect select *, %s from unnest(%b::text[], %b::text[], %b::int[], %b::text[])
    on conflict (urn, aspect) do update
    set (version, value, at) = (excluded.version, excluded.value, excluded.at)
"""


@app.agent(proposals)
async def writer(stream):
    database = await psycopg.AsyncConnection.connect(
        settings.database_url.get_secret_value(), autocommit=True
    )
    async for messages in stream.take(BATCH, within=0.1):
        changes = await store(database, [decode_proposal(message) for message in messages])
        sent = [
            await change_log.send(key=proposal.entityUrn.encode(), value=encode_change(proposal, previous))
            for proposal, previous in changes
        ]
        await asyncio.gather(*sent)


async def store(database, batch):
    """Stores the proposals in order, and returns each with the value that it replaced."""
    keys = [(proposal.entityUrn, proposal.aspectName) for proposal in batch]
    changes, history = [], []
    async with database.transaction():
        rows = await (await database.execute(_LOCK, columns(keys))).fetchall()
        current = {(urn, aspect): (version, value) for urn, aspect, version, value in rows}
        for key, proposal in zip(keys, batch, strict=True):
            version, previous = current.get(key, (0, None))
            if previous is not None:
                history.append((*key, version, previous))
            current[key] = version + 1, proposal.aspect.value.decode()
            changes.append((proposal, previous))
        if history:
            await database.execute(_KEEP_HISTORY, columns(history))
        await database.execute(_UPSERT, [time.time(), *columns(key + it for key, it in current.items())])
    return changes


def columns(rows):
    return [list(column) for column in zip(*rows, strict=True)]


if __name__ == "__main__":
    app.main()
