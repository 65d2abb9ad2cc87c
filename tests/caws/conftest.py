import pytest

from paw.caws import setup
from tests.caws.examples import SPEC, add_agent


@pytest.fixture
def governed(world, project):
    """The project, with governance set up and the spec AUTH-1 committed."""
    setup.initialise(project)
    world.write({".caws/specs/AUTH-1.yaml": SPEC, "src/auth/login.py": "one\ntwo\n", "src/cart.py": "cart\n"})
    world.git("add", "-A")
    world.git("commit", "-qm", "Govern")
    return project


@pytest.fixture
def agent(world, governed):
    """An agent whose worktree is bound to AUTH-1."""
    return add_agent(world, governed, "AUTH-1")
