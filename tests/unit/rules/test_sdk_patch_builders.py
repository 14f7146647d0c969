"""Each operation of the Python SDK's patch builders has its result."""

import json

import pytest

from streams.translate.datahub.proposals import proposal_of_json
from tests.support.patch_builders import builders, cases, operations_of, scenarios_of

pytestmark = pytest.mark.filterwarnings("ignore:.*_fine_grained_upstream_lineage:DeprecationWarning")


@pytest.mark.parametrize("case", cases(), ids=lambda case: case.name)
def test_the_operation_has_its_result(entities, case):
    entities.write(*case.starting_values())
    for patch in case.patches():
        entities.write(proposal_of_json(json.loads(json.dumps(patch.to_obj()))))
    assert case.result_in(entities.values(case.urn)) == case.scenario.expected


@pytest.mark.parametrize("builder", builders().values())
def test_the_scenarios_call_every_operation_of_the_builder(builder):
    assert {call[0] for each in scenarios_of(builder) for call in each.calls} == operations_of(builder)
