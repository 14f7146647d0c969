"""Finds signs of use and rewrites in values. MySQL's regular expressions give up on a long one."""

import hashlib
import re
from collections.abc import Collection, Iterator

from streams.storage.mysql.entities.lookups import MysqlLookups
from streams.storage.mysql.entities.marks import Kind, marked
from streams.storage.sql.entities.activity import REWRITTEN, SqlActivity
from streams.storage.sql.transaction import Row

_REWRITTEN = REWRITTEN.format(
    aspects=f"""aspect_mark m straight_join aspect a on {marked(Kind.OFTEN_CHANGED)}
        and m.revision > %(start)s and a.entity_id = m.entity_id and a.name = m.name""",
    described=f"json_unquote({MysqlLookups.PIPELINE_NAME.format('v.system_metadata')}), textsend(v.value)",
)
_TIME = re.compile(rb'"time":[0-9]+')


class MysqlActivity(SqlActivity):
    def _has_sign(self, signs: Collection[str]) -> tuple[str, dict[str, object]]:
        fields = [f'%"{sign}":' for sign in signs]
        condition = "value like any (%(fields)s) and replace(value, ':[]', '') like any (%(signs)s)"
        signed = [f"{field}{start}%" for field in fields for start in "123456789["]
        return f"({condition})", {"fields": [f"{field}%" for field in fields], "signs": signed}

    def _read_rewrites(self, parameters: dict[str, int]) -> Iterator[Row]:
        for *row, value in self.tx.stream(_REWRITTEN, parameters):
            yield *row, hashlib.sha256(_TIME.sub(b"", value)).hexdigest(), value.count(b'"') // 2
