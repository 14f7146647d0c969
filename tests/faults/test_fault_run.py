"""The pipeline through faults. CHAOS_PROPOSALS, CHAOS_FAULTS and CHAOS_SEED size and seed the long run."""

import os

import pytest

from tests.faults.driver import fault_run


def survive(servers, folder, *, seed, proposals, faults):
    with fault_run(servers, folder, seed=seed, proposals=proposals) as run:
        print(f"\nSeed {seed}. The workers' logs are in {folder}")
        findings = run.go(faults)
        print(run.summary(findings))

    assert findings[:20] == []
    assert run.load.good >= proposals
    assert run.load.aborted
    assert sum(map(len, run.struck.values())) >= faults


def test_nothing_is_lost_doubled_reordered_or_drifted_through_each_kind_of_fault(servers, tmp_path):
    survive(servers, tmp_path, seed=1, proposals=10_000, faults=26)


@pytest.mark.chaos
@pytest.mark.timeout(3600)
def test_nothing_is_lost_doubled_reordered_or_drifted_in_a_long_run(servers, tmp_path):
    sizes = {"seed": 2, "proposals": 500_000, "faults": 100}
    survive(servers, tmp_path, **{it: int(os.getenv(f"CHAOS_{it.upper()}", n)) for it, n in sizes.items()})
