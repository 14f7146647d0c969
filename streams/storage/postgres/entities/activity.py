"""Looks into values for signs of use and for rewrites, with regular expressions."""

from collections.abc import Collection, Iterator

import orjson

from streams.storage.postgres.entities.lookups import PostgresLookups
from streams.storage.sql.entities.activity import REWRITTEN, SqlActivity
from streams.storage.sql.transaction import Row

_DESCRIBED = f"""
    {PostgresLookups.PIPELINE_NAME.format("v.system_metadata")},
    encode(sha256(convert_to(regexp_replace(v.value, '"time":[0-9]+', '', 'g'), 'UTF8')), 'hex'),
    (octet_length(v.value) - octet_length(replace(v.value, '"', ''))) / 2
"""


class PostgresActivity(SqlActivity):
    def _has_sign(self, signs: Collection[str]) -> tuple[str, dict[str, object]]:
        return "value ~ %(sign)s", {"sign": rf'"(?:{"|".join(signs)})":(?:[1-9]|\[[^]])'}

    def _read_rewrites(self, parameters: dict[str, int]) -> Iterator[Row]:
        query = REWRITTEN.format(aspects="aspect a", described=_DESCRIBED)
        for *row, pipeline, digest, texts in self.tx.execute(query, parameters):
            yield *row, pipeline and orjson.loads(pipeline), digest, texts
