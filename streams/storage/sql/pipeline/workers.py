"""Which workers are running. Only `status` reads this: Kafka alone divides the work."""

from streams.storage.ports.pipeline import WorkerReport, Workers
from streams.storage.sql.transaction import Repository


class SqlWorkers(Repository, Workers):
    def save(self, report: WorkerReport) -> None:
        query = """
            insert into worker
                (host, pid, role, health_port, partitions, records, problem, started_at, seen_at)
            values (%s, %s, %s, %s, %s, %s, %s, now(), now())
            on conflict (host, pid, role) do update set health_port = excluded.health_port, seen_at = now(),
                partitions = excluded.partitions, records = excluded.records, problem = excluded.problem
        """
        self.tx.execute(query, report)

    def remove(self, report: WorkerReport) -> None:
        self.tx.execute("delete from worker where (host, pid, role) = (%s, %s, %s)", report[:3])
        self.tx.take("worker", "where seen_at < now() - interval '1' hour", [])

    def live(self, silent_seconds: float) -> list[WorkerReport]:
        query = """
            select host, pid, role, health_port, partitions, records, problem from worker
            where seen_at > now() - make_interval(secs => %s) order by role, host, pid
        """
        rows = self.tx.execute(query, [silent_seconds])
        return [WorkerReport(*row) for row in rows]
