import pytest

from tests.ssh.kit import Client


@pytest.fixture
def ssh(world):
    made = Client(world)
    yield made
    made.close()


@pytest.fixture
def box(world, ssh):
    """A host that has been added."""
    server = ssh.server()
    world.configure('[supervisor]\ntest_command = "true"\n')
    world.paw("host", "add", "box")
    return server
