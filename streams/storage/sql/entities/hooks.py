"""The queue of hooks."""

from collections.abc import Sequence

import msgspec

from streams.model.pipeline.hooks import Hook, HookKind
from streams.storage.ports.queues import HookBacklog, HookQueue
from streams.storage.sql.transaction import CLOCK, Repository

_decode = msgspec.msgpack.Decoder(Hook).decode
_IS_THIS = "(caused_at, place, urn) = (%s, %s, %s)"
_PUT = """
    insert into hook (caused_at, place, urn, kind, packed) values (%s, %s, %s, %s, %s)
    on conflict (caused_at, place, urn) do update set packed = excluded.packed
"""


class SqlHookQueue(Repository, HookQueue):
    def save(self, hooks: Sequence[Hook]) -> None:
        for hook in hooks:
            if hook.is_done:
                self.tx.execute(f"delete from hook where {_IS_THIS}", [*hook.cause, hook.urn])
            else:
                self.tx.execute(_PUT, [*hook.cause, hook.urn, hook.kind.value, msgspec.msgpack.encode(hook)])

    def queued(self, kind: HookKind, limit: int, urn: str | None = None) -> list[Hook]:
        query = """
            select packed from hook where kind = %s and urn = coalesce(%s, urn)
            order by caused_at, place limit %s
        """
        return [_decode(packed) for (packed,) in self.tx.execute(query, [kind.value, urn, limit])]

    def lock(self, hook: Hook) -> Hook | None:
        packed = self.scalar(f"select packed from hook where {_IS_THIS} for update", [*hook.cause, hook.urn])
        return None if packed is None else _decode(packed)

    def backlog(self) -> dict[HookKind, HookBacklog]:
        query = f"""
            select kind, count(*), min(caused_at), max(caused_at), greatest({CLOCK} - min(caused_at), 0)
            from hook group by kind
        """
        found = {row[0]: HookBacklog(row[1], row[2], row[3], row[4] / 1e6) for row in self.tx.look_up(query)}
        return {kind: found.get(kind.value, HookBacklog()) for kind in HookKind}
