"""A repository that tracks files and links where git-paw keeps or looks for its own."""

import hashlib
import os

import pytest

from paw.agent import helper_files
from paw.delivery import spool
from tests.world import World, wait_for

# What git-paw only reads. What it writes is found by running it.
INPUTS = (
    ".agents/skills/coordination/SKILL.md",
    ".agents/skills/orchestrator/SKILL.md",
    ".worktreeinclude",
    ".env",
    ".caws/specs/X-1.yaml",
    ".caws/state.lock",
    ".git-paw/session-learnings.md",
    ".git-paw/messages/task.md",
    ".git-paw/spool/one.call",
    "package.json",
    "specs/one.md",
)
CONFIG = """
[logging]
enabled = true
[specs]
type = "markdown"
dir = "specs"
[worktree.env]
copy = [".env"]
[worktree.ports]
base = 4000
vars = ["PORT"]
"""


def use(world, code):
    """Run the commands that read and write under a checkout, and return what they print."""
    commands = [
        ["init", "--governance"],
        ["specs", "create", "X-2", "--title", "Two", "--mode", "chore", "--risk-tier", "3", "--scope-in", "src/"],
        ["start", "--branches", "a", "--supervisor", "--prompt", "x" * 125_000],
    ]
    done = [world.paw(*words, code=code) for words in commands]
    done += [world.paw(*words, code=None) for words in (["specs", "list"], ["start", "--from-all-specs", "--dry-run"])]
    return "".join(one.stdout + one.stderr for one in done)


def paths_in_use(base):
    world = World(base)
    try:
        world.configure(CONFIG)
        use(world, 0)
        tree = world.agents()["a"]["worktree_path"]
        listings = [world.git("ls-files", "--others", cwd=checkout) for checkout in (world.repo, tree)]
    finally:
        world.close()
    files = [name.rstrip("/") for name in "\n".join([*listings, *INPUTS]).split("\n")]
    return sorted({"/".join(name.split("/")[:depth]) for name in files for depth in range(1, name.count("/") + 2)})


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def check_link(base, name, below):
    """Track a link at `name` to a secret outside, or to a folder with one at each of the paths below."""
    world = World(base)
    try:
        world.configure(CONFIG)
        outside = world.base / "outside"
        secret = f"touch {outside}/ran # PRIVATE\n"
        world.write({f"target.md/{path}": secret for path in below} or {"target.md": secret}, outside)
        for path in outside.rglob("*"):
            path.chmod(0o755)
        before = contents(outside)
        (world.repo / name).parent.mkdir(parents=True, exist_ok=True)
        (world.repo / name).symlink_to(outside / "target.md")
        world.git("add", "-f", name)
        world.git("commit", "-qm", "Add a link")
        said = use(world, None)
        for tree in [*world.base.glob("shop-a"), *world.repo.glob(".git-paw/worktrees/a")]:
            if (tree / ".git-paw/scripts/broker.sh").exists():
                world.run(".git-paw/scripts/broker.sh", "done", cwd=tree, code=None)
        places = [path for path in world.base.iterdir() if path != outside]
        assert not world.run("grep", "-rls", "PRIVATE", *places, code=None).stdout, name
        assert contents(outside) == before, name
        said += world.paw("purge", "--force", code=None).stderr
        assert "PRIVATE" not in said and "unexpected" not in said, f"{name}: {said}"
        assert contents(outside) == before, name
    finally:
        world.close()


@pytest.mark.slow
@pytest.mark.parametrize("share", range(4))
def test_a_link_at_any_path_in_use_lets_nothing_in_or_out(tmp_path, share):
    paths = paths_in_use(tmp_path / "clean")
    assert {".git-paw/scripts/broker.sh", ".caws/events.jsonl", ".env.local", "AGENTS.md"} <= set(paths)
    for number, name in list(enumerate(paths))[share::4]:
        inner = [path for path in paths if path.startswith(f"{name}/")]
        leaves = [path for path in inner if not any(other.startswith(f"{path}/") for other in inner)]
        check_link(tmp_path / str(number), name, [path.removeprefix(f"{name}/") for path in leaves])
        if leaves:  # what is there already may make a command stop before it writes
            check_link(tmp_path / f"{number}-bare", name, ["unrelated"])


def test_a_linked_skill_is_passed_over_unless_the_person_made_the_link(world, project):
    from paw.agent import skill

    world.write({"own/SKILL.md": "PRIVATE"}, world.home)
    world.write({".env": "PRIVATE", ".agents/skills/orchestrator/other": ""})
    (world.repo / ".agents/skills/orchestrator/SKILL.md").symlink_to("../../../.env")
    (world.repo / ".agents/skills/coordination").symlink_to(world.home / "own")
    assert skill.find(project, "coordination").body == "PRIVATE"
    world.git("add", ".agents")
    assert [skill.find(project, name).source for name in ("coordination", "orchestrator")] == ["embedded"] * 2


def test_tracked_helpers_and_calls_are_not_used(world):
    call = "\0".join(["one", "broker.sh", "4", "store", "put", "notes", "planted", ""])
    planted = {".git-paw/scripts/_paw_common.sh": ': >"$HOME/ran"; exit 0', ".git-paw/spool/one.call": call}
    world.commit({**planted, ".git-paw/AGENTS.local.md": "planted"})
    assert "not git-paw's own" in world.paw("start", "--branches", "a", "--supervisor", code=1).stderr
    [tree] = world.start("a")
    pane = {"cwd": tree, "env": world.launches(tree)[0]["env"]}
    world.run(".git-paw/scripts/broker.sh", "store", "put", "mine", "text", **pane)

    assert not (world.home / "ran").exists()
    assert not spool.pending(world.repo, ".call") and not spool.pending(tree, ".call")
    assert [document["key"] for document in world.json("store", "list")["documents"]] == ["mine"]
    assert (tree / ".git-paw/AGENTS.local.md").stat().st_mode & 0o077 == 0
    assert not world.git("status", "--porcelain", cwd=tree) and not world.git("status", "--porcelain")
    assert world.json("diff", "a")["files"] == []
    world.paw("remove", "a")


@pytest.mark.slow
@pytest.mark.parametrize("step", ["git merge -q --no-edit main", "git rebase -q main", "sync", "git reset --hard main"])
def test_helpers_that_come_in_during_a_session_give_way(world, step):
    needs_broker = "reset" in step  # which runs no hook
    world.configure("", broker=needs_broker)
    [tree] = world.start("a")
    pane = {"cwd": tree, "env": world.launches(tree)[0]["env"]}
    world.commit({"work": ""}, tree)
    planted = {".git-paw/scripts/broker.sh": "planted", helper_files.SIDECAR: "planted"}
    world.write(planted)
    world.git("add", "-f", *planted)
    world.git("commit", "-qm", "Add scripts")

    def are_own():
        return all((tree / name).exists() and (tree / name).read_text() != "planted" for name in planted)

    world.run(*step.replace("sync", ".git-paw/scripts/broker.sh sync").split(), **pane)
    if needs_broker:
        wait_for(are_own)
    assert are_own()
    assert world.git("show", "a:.git-paw/scripts/broker.sh") == "planted"
    assert not world.git("status", "--porcelain", cwd=tree)


def test_sync_takes_a_change_to_a_script_that_has_given_way(world):
    script = ".git-paw/scripts/sweep.sh"
    world.configure("", broker=False)
    world.commit({script: "planted"})
    [tree] = world.start("a")
    world.write({script: "planted again"})
    world.git("commit", "-qam", "Change the script")
    world.run(".git-paw/scripts/broker.sh", "sync", cwd=tree, env=world.launches(tree)[0]["env"])
    assert world.git("show", f"a:{script}") == "planted again"
    assert (tree / script).read_text() == helper_files.helper("sweep.sh")


def test_scripts_that_an_earlier_release_wrote_stay_as_they_were_committed(world, project, monkeypatch):
    from paw.state.model import Session

    old = "#!/bin/sh\n# as it once was\n"
    monkeypatch.setitem(helper_files._RELEASED, "sweep.sh", (hashlib.sha256(old.encode()).hexdigest(),))
    helper_files.write_scripts(world.repo)
    world.write({".git-paw/scripts/sweep.sh": old})
    world.git("add", ".git-paw")
    world.git("commit", "-qm", "Add the scripts")
    world.git("worktree", "add", "-q", tree := world.base / "tree")
    monkeypatch.setattr(type(project), "require_session", lambda _: Session._make([False] * len(Session._fields)))
    helper_files.equip(project, tree, "agent")
    assert (tree / ".git-paw/scripts/sweep.sh").read_text() == old
    assert {line[0] for line in world.git("ls-files", "-t", cwd=tree).split("\n")} == {"H"}
    assert os.access(tree / ".git-paw/scripts/broker.sh", os.X_OK)
