"""The pipeline through faults. docs/guarantees.md has the CHAOS_* variables, which shape the long run."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.faults.driver import fault_run
from tests.faults.plan import kinds, named
from tests.faults.servers import unstarted_servers


def survive(servers, folder, chosen, *, seed, proposals, faults, apart):
    print(f"\nSeed {seed}. The logs are in {folder}")
    with fault_run(servers, folder, seed=seed, proposals=proposals, apart=apart) as run:
        findings = run.go(chosen, faults, proposals)

    assert findings[:20] == [], f"all {len(findings)} are in {folder}, with the evidence"
    assert run.load.good >= proposals
    assert run.load.aborted
    assert sum(map(len, run.struck.values())) >= faults
    assert run.struck.keys() >= {fault.name for fault in chosen}


def test_nothing_is_lost_doubled_reordered_or_drifted_through_each_quick_kind_of_fault(servers, tmp_path):
    # The followers share a process, so striking it as one of its roles will do.
    chosen = [it for it in named(kinds(servers, apart=False), "(?<!graph)(?<!events)$") if it.in_short_run]
    survive(servers, tmp_path, chosen, seed=1, proposals=10_000, faults=len(chosen), apart=False)


def test_nor_when_each_role_and_the_relay_run_apart(servers, tmp_path):
    chosen = named(kinds(servers, apart=True), "^SIG.* (search|graph|events|relay|relay lock)$")
    survive(servers, tmp_path, chosen, seed=1, proposals=5_000, faults=len(chosen), apart=True)


@pytest.mark.chaos
@pytest.mark.timeout(2 * 3600)
def test_nothing_is_lost_doubled_reordered_or_drifted_in_a_long_run(database_kind):
    defaults = {"seed": 2, "proposals": 2_000_000, "faults": 300, "brokers": 3, "apart": 0}
    sizes = {name: int(os.getenv(f"CHAOS_{name.upper()}", number)) for name, number in defaults.items()}
    # Later test runs would remove a folder of pytest's, and a failure's logs must stay.
    folder = Path(tempfile.mkdtemp(prefix="streams-chaos-"))
    with unstarted_servers(folder, database_kind, brokers=sizes.pop("brokers")) as servers:
        chosen = named(kinds(servers, sizes["apart"]), os.getenv("CHAOS_ONLY", ""))
        servers.start()
        survive(servers, folder, chosen, **sizes)
    shutil.rmtree(folder)
