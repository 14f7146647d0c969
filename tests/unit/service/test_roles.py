"""The code that each role names."""

import inspect
from dataclasses import replace

import pytest

from streams.service.pipeline.roles import ROLES


@pytest.mark.parametrize("name", ROLES)
def test_a_roles_handler_and_jobs_exist(name):
    role = replace(ROLES[name], prepare=None)
    assert callable(role.handler().handle)
    for job in role.start(None):
        assert list(inspect.signature(job).parameters) == ["backend", "stopping"]
