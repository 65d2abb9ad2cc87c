"""The last release, taken from this repository's history, for tests of upgrading."""

import subprocess
import sys

from tests.world import ROOT

FORMAT_1 = "bfdd746"


def release(world):
    """Return a function that runs that release as `world.paw` runs the present one."""
    source = world.base / "release"
    source.mkdir()
    archive = subprocess.run(["git", "archive", FORMAT_1, "paw", "helpers"], cwd=ROOT, capture_output=True, check=True)
    subprocess.run(["tar", "-xC", source], input=archive.stdout, check=True)

    def paw(*args, env=None, **options):
        env = {"PYTHONPATH": str(source), **(env or {})}
        return world.run(sys.executable, "-P", "-m", "paw", *args, env=env, **options)

    assert paw("--version").stdout == "git-paw 1.1.0\n"
    return paw
