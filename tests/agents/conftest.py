"""Fixtures of the real-CLI tier. Run it with bin/test-agents; world.py says how to write a test."""

import shutil
import tempfile

import pytest

from tests.agents.offline import is_offline
from tests.agents.world import AgentWorld
from tests.world import ROOT

# A plain `pytest` leaves this tier out. A file of it named outright fails, in AgentWorld.
collect_ignore_glob = [] if is_offline() else ["test_*.py"]


def pytest_configure(config):
    config.addinivalue_line("markers", "untrusted: the CLIs have not been told to trust the repository")


@pytest.fixture
def world(request):
    # Not in /tmp: Gemini refuses settings below a folder that anyone can write.
    parent = ROOT / ".cache/worlds"
    parent.mkdir(parents=True, exist_ok=True)
    base = tempfile.mkdtemp(prefix="w", dir=parent)
    try:
        made = AgentWorld(base, trusted=not request.node.get_closest_marker("untrusted"))
        try:
            yield made
            print(made.screens())  # pytest shows this only for a test that failed
        finally:
            made.close()
    finally:
        shutil.rmtree(base, ignore_errors=True)


@pytest.fixture
def model(world):
    return world.model
