from contextlib import suppress

import psutil
import pytest


@pytest.fixture
def traces(world):
    """Gives the world a temporary folder of its own. Returns what any rig of the world has left running or on disk."""
    (temporary := world.base / "tmp").mkdir()
    world.env["TMPDIR"] = str(temporary)

    def left():
        found = [*temporary.glob("paw-rig-*"), *world.repo.glob(".git-paw")]
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                home = process.environ().get("HOME", "")
                if home.startswith(str(world.base)) and home != str(world.home):
                    found.append(process)
        return found

    yield left
    for process in left():
        if isinstance(process, psutil.Process):
            with suppress(psutil.Error):
                process.kill()
