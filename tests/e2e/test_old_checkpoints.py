"""Checkpoints and saved files of format 1 still restore."""

import time

from paw.checkpoints import retention
from tests.released import release


def test_what_the_last_release_saved_never_expires_and_restores(world, project):
    old = release(world)
    world.configure("", broker=False)
    allow = ("-c", "protocol.file.allow=always")
    world.git(*allow, "submodule", "add", "-q", world.make_repo("library"), "lib")
    world.commit({".gitignore": ".env\n"})
    old("start", "--branches", "a")
    tree = world.base / "shop-a"
    world.git(*allow, "submodule", "update", "-q", "--init", cwd=tree)
    inner = world.commit({"own": "1"}, tree / "lib")
    world.make_repo("shop-a/nested")
    tip = world.commit({"committed": "1"}, tree)
    world.write({"staged": "as staged"}, tree)
    world.git("add", "staged", cwd=tree)
    world.write({"staged": "edited since", ".env": "SECRET=1"}, tree)
    status = world.git("status", "--porcelain", "--ignore-submodules=none", cwd=tree)
    old("purge", "--force")

    retention.expire(project, time.time() + 365 * 86400)
    assert ".env" in world.paw("doctor", "--disk", code=None).stdout
    world.git("gc", "-q", "--prune=now")
    world.paw("undo", "a")
    assert world.git("status", "--porcelain", "--ignore-submodules=none", cwd=tree) == status
    assert world.git("rev-parse", "HEAD", cwd=tree) == tip
    assert world.git("rev-parse", "HEAD", cwd=tree / "lib") == inner
    assert world.git("show", ":staged", cwd=tree) == "as staged"
    assert (tree / ".env").read_text() == "SECRET=1"
    assert (tree / "nested/README.md").exists()
