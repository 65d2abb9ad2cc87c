"""Imports have no cycle, however indirect or lazy, and stay light. import-linter checks the order of the packages."""

import graphlib
import re
import sys

import grimp

from tests.world import wait_for


def test_there_is_no_import_cycle():
    graph = grimp.build_graph("paw", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 300


def imported_by(world, *command):
    """The modules that a command loads, from its first import to its end."""
    done = world.run(sys.executable, "-X", "importtime", "-P", "-m", "paw", *command)
    by_python = world.run(sys.executable, "-X", "importtime", "-P", "-c", "import runpy")
    names = [set(re.findall(r"(?m)^import time:.*\| +(\S+)$", run.stderr)) for run in (done, by_python)]
    return names[0] - names[1]


def test_start_and_list_load_only_what_they_use(world):
    """Importing is most of their time (docs/performance.md), and one careless line can pull in a whole feature."""
    never = (
        "dataclasses",
        "inspect",
        "logging",
        "asyncio",
        "psutil",
        "ruamel",
        "bottle",
        "blessed",
        "tempfile",
        "csv",
        "hashlib",
    )
    features = ("paw.caws", "paw.gates", "paw.land", "paw.radar", "paw.sandbox", "paw.team", "paw.worktree.installs")
    world.start("first")
    world.paw("purge", "--force")  # only a repository's very first command needs hashlib
    started = imported_by(world, "start", "--branches", "a", "--prompt", "go")
    assert "paw.session.launch" in started
    assert not started.intersection([*never, *features, "paw.ai_clis.transcripts.claude", "paw.delivery.spool"])

    world.wait_state("a", "idle")
    unwanted = {*never, *features, "shutil", "socket", "tomllib", "paw.session"}

    def loaded_in_vain():
        return unwanted & imported_by(world, "list")

    wait_for(lambda: not loaded_in_vain(), explain=loaded_in_vain)  # a reply that is new has to be read first
