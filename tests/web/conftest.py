import pytest

from tests.hosts.conftest import box  # noqa: F401
from tests.land.crew import Crew
from tests.web.kit import Served


@pytest.fixture
def crew(world, project):
    return Crew(world, project)


@pytest.fixture
def served(world):
    with Served(world) as running:
        yield running
