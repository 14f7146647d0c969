"""The writer as it is usually written: a stock Faust agent, DataHub's SDK classes, and one transaction
and one awaited publish for each proposal.

It does less than ours: no patches, default aspects or failure records.
"""

import time

import psycopg

from benchmarks.baseline_app import app, change_log, decode_proposal, encode_change, proposals, settings


@app.agent(proposals)
async def writer(stream):
    database = await psycopg.AsyncConnection.connect(
        settings.database_url.get_secret_value(), autocommit=True
    )
    async for message in stream:
        proposal = decode_proposal(message)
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


if __name__ == "__main__":
    app.main()
