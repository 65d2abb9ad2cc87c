import pytest

from tests.mcp.client import Client
from tests.world import World


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """One world and its server for a whole file of tests, since the SDK takes a second to load."""
    world = World(tmp_path_factory.mktemp("mcp"))
    world.configure('[mcp]\nname = "shop-paw"')
    with Client(world, "--repo", world.repo, "--log-file", world.base / "mcp.log", cwd="/") as client:
        yield world, client
    world.close()
