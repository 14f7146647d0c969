import pytest


@pytest.mark.parametrize("name", ["services", "backend", "new_backend", "stack", "new_stack"])
def test_a_unit_test_cannot_have_services(request, name):
    with pytest.raises(pytest.fail.Exception, match="belongs under tests/integration"):
        request.getfixturevalue(name)
