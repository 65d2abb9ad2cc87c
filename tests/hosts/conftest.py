import pytest

from tests.hosts.kit import Box


@pytest.fixture
def box(world):
    """A second machine, which the world's config has as the host `box`."""
    made = Box(world)
    world.configure(made.table() + '[supervisor]\ntest_command = "test ! -e broken"\n')
    yield made
    world.close()  # first, or its link would dial again
    made.close()
