"""The row that holds the last whole check of the indexes."""

from streams.storage.ports.verification import DriftCounts, Verification, Verified
from streams.storage.sql.transaction import Repository, json_array


class SqlVerification(Repository, Verification):
    def save(self, counts: DriftCounts) -> None:
        query = "update verification set verified_at = clock_timestamp(), drift_counts = %s::jsonb"
        self.tx.execute(query, [json_array(counts.items())])

    def last(self) -> Verified:
        query = """
            select drift_counts, extract(epoch from clock_timestamp()) - extract(epoch from verified_at)
            from verification
        """
        [(counts, age)] = self.tx.execute(query)
        return Verified(None if counts is None else {tuple(key): count for key, count in counts}, float(age))
