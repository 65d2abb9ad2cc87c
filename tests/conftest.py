import os
import signal

import pytest
from hypothesis import settings

from tests.world import World

# A run started with `&` or nohup ignores these, and so would every program that a test means to interrupt.
for number in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture
def world(tmp_path):
    """A private machine with one repository; commands run as subprocesses through `world.paw`."""
    made = World(tmp_path)
    yield made
    made.close()


@pytest.fixture
def project(world, monkeypatch):
    """The world's repository, opened in this process under the world's environment."""
    from paw.state.project import Project

    for name in [name for name in os.environ if not name.startswith("PYTEST_")]:
        monkeypatch.delenv(name)
    for name, value in world.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(world.repo)
    return Project.find()
