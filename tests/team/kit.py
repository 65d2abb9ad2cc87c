"""A repository with a remote and a teammate, and a session of stopped agents that is driven in this process."""

from paw.team import propose, sync
from tests.land.crew import Crew


class Remote:
    """A bare repository that plays the forge, with a teammate's clone of it."""

    def __init__(self, world, name="origin"):
        self.world = world
        self.path = world.base / f"{name}.git"
        self.mate = world.base / f"mate-of-{name}"
        world.git("clone", "-q", "--bare", world.repo, self.path)
        world.git("config", f"remote.{name}.url", self.path)
        world.git("config", f"remote.{name}.fetch", f"+refs/heads/*:refs/remotes/{name}/*")
        world.git("fetch", "-q", name)
        world.git("clone", "-q", "-c", "user.email=mate@example.invalid", self.path, self.mate)

    def pose_as(self, url, name="origin"):
        """Give the remote a forge's address, which git still takes to the folder."""
        self.world.git("config", f"remote.{name}.url", url)
        self.world.git("config", f"url.{self.path}.insteadOf", url)

    def git(self, *args):
        return self.world.git(*args, cwd=self.mate)

    def push(self, files, branch="main"):
        """Have the teammate push a commit."""
        self._take(branch)
        commit = self.world.commit(files, self.mate, f"A teammate's work on {', '.join(files)}")
        self.git("push", "-q", "origin", branch)
        return commit

    def rebase(self, branch):
        """Rebase a branch onto main, as a forge's "Update with rebase" does."""
        self._take(branch)
        self.git("rebase", "origin/main")
        self.git("push", "-q", "--force", "origin", branch)

    def merge(self, branch, how="squash"):
        """Merge a branch into main, as a forge's button does."""
        self._take("main")
        if how == "squash":
            self.git("merge", "--squash", f"origin/{branch}")
            self.git("commit", "-qm", f"{branch} (#1)")
        elif how == "rebase":
            self.git("cherry-pick", *self.git("rev-list", "--reverse", "--no-merges", f"..origin/{branch}").split())
        else:
            self.git("merge", "--no-ff", "-m", "Merge request 1", f"origin/{branch}")
        self.git("push", "-q", "origin", "main")

    def tip(self, branch="main"):
        return self.world.git("rev-parse", "--verify", "-q", f"refs/heads/{branch}", cwd=self.path, code=None)

    def files(self, branch="main"):
        return set(self.world.git("ls-tree", "-r", "--name-only", branch, cwd=self.path).split("\n")) - {"README.md"}

    def hook(self, name, script):
        path = self.path / "hooks" / name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def _take(self, branch):
        self.git("fetch", "-q")
        self.git("checkout", "-qB", branch, f"origin/{branch}")


class Team(Crew):
    def __init__(self, world, project):
        super().__init__(world, project)
        self.remote = Remote(world)

    def add(self, branch, files=None, base="origin/main", **fields):
        agent = super().add(branch, files, start=base, **{"created_branch": True} | fields)
        return self.project.agents.update(agent.id, base=base)

    def commit(self, agent, files, done=True):
        self.world.commit(files, agent.worktree, f"More of {agent.branch}")
        if done:
            self.finish(agent)

    def now(self, agent):
        return self.project.fresh(agent)

    def pr(self, *agents, **options):
        return propose.propose(self.project, [*map(self.now, agents)] or None, propose.Options(**options))

    def sync(self, dry_run=False):
        return sync.sync(self.project, None, dry_run)


def states(result):
    return {request.branch: request.state for request in result.pull_requests}


def reasons(result):
    return {skip.branch: skip.detail for skip in result.skipped}
