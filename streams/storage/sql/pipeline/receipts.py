"""What became of each submission's proposals. A batch adds one row for each submission in it."""

from collections.abc import Mapping

import msgspec

from streams.model.pipeline.receipt import Detail, Receipt
from streams.storage.ports.pipeline import Receipts
from streams.storage.sql.transaction import Lock, Repository

_COLUMNS = {
    "submission": "text",
    **dict.fromkeys(("applied", "unchanged", "failed", "unresolved"), "int4"),
    "details": "bytea",
}


class SqlReceipts(Repository, Receipts):
    def add(self, receipts: Mapping[str, Receipt]) -> None:
        if receipts:
            rows = (
                (name, it.applied, it.unchanged, it.failed, it.unresolved, msgspec.json.encode(it.details))
                for name, it in receipts.items()
            )
            self.tx.insert_rows("receipt", _COLUMNS, rows)

    def read(self, submission: str) -> Receipt:
        total = Receipt()
        query = """
            select applied, unchanged, failed, unresolved, details from receipt
            where submission = %s order by created_at
        """
        for applied, unchanged, failed, unresolved, details in self.tx.execute(query, [submission]):
            total.applied += applied
            total.unchanged += unchanged
            total.failed += failed
            total.unresolved += unresolved
            total.details += msgspec.json.decode(details, type=list[Detail])
        return total

    def lock(self, submission: str) -> int:
        self.tx.take_lock(Lock.SUBMISSION, submission)
        query = "select coalesce(sum(applied + unchanged + failed), 0) from receipt where submission = %s"
        return int(self.scalar(query, [submission]))
