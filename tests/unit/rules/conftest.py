import pytest

from tests.support import samples
from tests.support.rules import Entities, Subject


@pytest.fixture
def entities(model):
    return Entities(model)


@pytest.fixture
def dataset(entities):
    return Subject(entities, samples.dataset("shop.sales.orders"))
