import pytest

from tests.team.kit import Team


@pytest.fixture
def team(world, project):
    return Team(world, project)
