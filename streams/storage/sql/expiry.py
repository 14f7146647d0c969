"""Removes rows that have expired."""

from streams.storage.ports.expiry import Aged, Expiry
from streams.storage.sql.transaction import Repository

_CUTOFF = "now() - make_interval(secs => %(seconds)s)"

# Each kind's table, and the condition on its rows.
_AGED = {
    Aged.RECEIPTS: ("receipt", f"created_at < {_CUTOFF}"),
    Aged.REPLAYED_FAILURES: ("failure", f"replayed_at < {_CUTOFF}"),
    Aged.OPEN_FAILURES: ("failure", f"replayed_at is null and failed_at < {_CUTOFF}"),
    Aged.LOST_RANGES: ("lost_range", f"noticed_at < {_CUTOFF}"),
    Aged.UNWRITTEN_ENTITIES: ("entity", "revision = 0"),
    Aged.SILENT_WORKERS: ("worker", f"seen_at < {_CUTOFF}"),
    Aged.SILENT_PROCESSES: ("process", f"seen_at < {_CUTOFF}"),
}


class SqlExpiry(Repository, Expiry):
    def take_turn(self, job: str, seconds: float) -> bool:
        query = "insert into expiry_turn (job, due_at) values (%s, now()) on conflict do nothing"
        self.tx.execute(query, [job])
        # A turn further off than one interval was set by a clock that has since gone back.
        due = "now() + make_interval(secs => %(seconds)s)"
        query = f"""
            update expiry_turn set due_at = {due}
            where job = %(job)s and (due_at <= now() or due_at > {due} + interval '1' minute)
        """
        return self.tx.execute(query, {"job": job, "seconds": seconds}).rowcount > 0

    def remove_aged(self, kind: Aged, days: float, limit: int) -> int:
        table, condition = _AGED[kind]
        parameters = {"seconds": days * 86_400, "limit": limit}
        return len(self.tx.take(table, f"where {condition} limit %(limit)s", parameters))
