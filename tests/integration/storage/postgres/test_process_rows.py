import pytest

from streams.storage.ports.expiry import Aged
from streams.storage.ports.processes import Process

pytestmark = pytest.mark.postgres


def test_the_rows_of_killed_processes_expire(work):
    for host, age in (("killed", "2 days"), ("silent", "1 minute")):
        work.processes.save(Process(host, 7, "writer", [], None))
        work.tx.execute("update process set seen_at = now() - %s::interval where host = %s", [age, host])

    assert work.expiry.remove_aged(Aged.SILENT_PROCESSES, 1, 10) == 1

    assert work.tx.execute("select host from process").fetchall() == [("silent",)]
