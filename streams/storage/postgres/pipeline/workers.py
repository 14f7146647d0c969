"""Which workers are running. Only `status` reads this: Kafka alone divides the work."""

from streams.storage.ports.pipeline import WorkerReport, Workers
from streams.storage.postgres.database import Repository


class PostgresWorkers(Repository, Workers):
    def save(self, report: WorkerReport) -> None:
        query = """
            insert into worker values (%s, %s, %s, %s, %s, %s, %s, now(), now())
            on conflict (host, pid, role) do update
            set (health_port, partitions, records, problem, seen_at)
                = (excluded.health_port, excluded.partitions, excluded.records, excluded.problem, now())
        """
        self.tx.execute(query, report)

    def remove(self, report: WorkerReport) -> None:
        self.tx.execute(
            "delete from worker where (host, pid, role) = (%s, %s, %s)"
            " or seen_at < now() - interval '1 hour'",
            report[:3],
        )

    def live(self, silent_seconds: float) -> list[WorkerReport]:
        query = """
            select host, pid, role, health_port, partitions, records, problem from worker
            where seen_at > now() - make_interval(secs => %s) order by role, host, pid
        """
        rows = self.tx.execute(query, [silent_seconds])
        return [WorkerReport(*row) for row in rows]
