import pytest

from tests.land.crew import Crew


@pytest.fixture
def crew(world, project):
    return Crew(world, project)
