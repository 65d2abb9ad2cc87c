"""git, asked in ways that neither disturb a checkout nor mistake a name for an option or a tag."""

import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from subprocess import DEVNULL
from typing import IO, NamedTuple

from paw.errors import PawError
from paw.system.environment import GIT_LOCATION
from paw.system.run import Env, Result, run, started

_NO_HOOK_FILES = "core.hooksPath=/dev/null"
# `Git.run` takes these arguments to mean all hooks, and also switches off those that git's config defines.
NO_HOOKS = ("-c", _NO_HOOK_FILES)
_FIRST_WITH_CONFIG_HOOKS = (2, 54)
_EMPTY_VARIABLE = "GIT_PAW_EMPTY"
_LIKE_A_DESCRIPTION = r"refs/.*-g[0-9a-fA-F]+"
# For where an agent has written: git runs no program of the repository's, and none in a submodule.
INERT = (*NO_HOOKS, "-c", "core.fsmonitor=false", "-c", "submodule.recurse=false", "-c", "maintenance.auto=false")
# For git-paw's own bookkeeping commits, which must work where the user has set no identity.
OWN_IDENTITY = {
    "GIT_AUTHOR_NAME": "git-paw",
    "GIT_AUTHOR_EMAIL": "git-paw@localhost",
    "GIT_COMMITTER_NAME": "git-paw",
    "GIT_COMMITTER_EMAIL": "git-paw@localhost",
}


class ListedWorktree(NamedTuple):
    """A worktree as `git worktree list` shows it."""

    path: Path
    head: str | None
    branch: str | None
    bare: bool
    locked: bool


class Git:
    """git in one folder. Calling it returns the output without its last newline, or raises."""

    def __init__(self, folder: Path | str, env: Env | None = None) -> None:
        self.folder = Path(folder)
        self.env = dict(env or {})

    def __call__(self, *args: str | Path, input: str | None = None, timeout: float = 600) -> str:
        return self.run(*args, input=input, timeout=timeout, check=True).out.removesuffix("\n")

    def run(self, *args: str | Path, input: str | None = None, timeout: float = 600, check: bool = False) -> Result:
        """Run git here, whatever repository the environment points to. A failure raises only with `check`."""
        argv, env = self._command(args)
        return run(argv, cwd=self.folder, env=env, input=input, timeout=timeout, check=check)

    def pipe(self, *args: str, source: IO[bytes], sink: IO[bytes] | None = None, timeout: float = 3600) -> None:
        """Run git on the whole of one file, with its output in another. Either may be too large to hold."""
        argv, env = self._command(args)
        source.flush()
        os.lseek(source.fileno(), 0, os.SEEK_SET)
        with started(argv, cwd=self.folder, env=env, stdin=source.fileno(), stdout=sink or DEVNULL) as process:
            _, complaint = process.communicate(timeout=timeout)
        if process.returncode:
            raise PawError(f"git {args[0]} failed: {os.fsdecode(complaint).strip()}")

    def _command(self, args: Sequence[str | Path]) -> tuple[list[str | Path], Env]:
        env = {name: value for name, value in os.environ.items() if name not in GIT_LOCATION}
        env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", **self.env}
        # Without this setting `git diff` rewrites the index even when optional locks are off.
        options = ["-c", "diff.autoRefreshIndex=false"]
        if _NO_HOOK_FILES in args:
            env[_EMPTY_VARIABLE] = ""
            options += self._without_config_hooks()
        return ["git", *options, *args], env

    def _without_config_hooks(self) -> list[str]:
        """Return the options that detach each `hook.NAME` of git's config from its events.

        core.hooksPath does not stop these hooks, and git has no switch for all of them. An empty
        `hook.NAME.event` does, one by one. Unlike -c, --config-env takes a name that holds "=".
        """
        if self.version() < _FIRST_WITH_CONFIG_HOOKS:
            return []
        listing = self.run("config", "-z", "--name-only", "--get-regexp", r"^hook\..*\.event$")
        keys = listing.out.split("\0")[:-1]
        return [f"--config-env={key}={_EMPTY_VARIABLE}" for key in dict.fromkeys(keys)]

    def with_env(self, env: Env) -> "Git":
        """Return a git for the same folder, with these variables added."""
        return Git(self.folder, {**self.env, **env})

    def ask(self, *args: str | Path) -> str | None:
        """Return the output, or None where git answers no."""
        result = self.run(*args)
        if result.code:
            return None
        return result.out.removesuffix("\n")

    def names(self, *args: str | Path, input: str | None = None) -> list[str]:
        """Return the entries of a command that was given -z."""
        return self.run(*args, input=input, check=True).out.split("\0")[:-1]

    def commit_of(self, revision: str) -> str | None:
        """Return the id of the commit that a revision names, if it names one."""
        if self.would_misread(revision):
            return None
        return self.ask("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")

    def would_misread(self, ref: str) -> bool:
        """Say whether a ref is missing, and git would take its name for a commit's, as `git describe` gives it."""
        return bool(re.fullmatch(_LIKE_A_DESCRIPTION, ref)) and ref not in self.refs(ref)

    def tip(self, branch: str) -> str | None:
        """Return a local branch's commit. A tag of the same name does not count."""
        return self.commit_of(f"refs/heads/{branch}")

    def refs(self, *prefixes: str) -> dict[str, str]:
        """Map the full ref names under these prefixes to the objects that they name."""
        listing = self("for-each-ref", "--format=%(refname) %(objectname)", *prefixes)
        return _by_first_word(listing)

    def current_branch(self) -> str | None:
        """Return the branch that is checked out, or None on a detached HEAD."""
        ref = self.ask("symbolic-ref", "--quiet", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def default_branch(self) -> str | None:
        """Return the local branch that origin's HEAD names, or else the first of the usual names that exists."""
        origin_head = self.ask("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD") or ""
        origin_default = origin_head.removeprefix("refs/remotes/origin/")
        local = self.refs("refs/heads")
        for name in (origin_default, "main", "master", "trunk"):
            if f"refs/heads/{name}" in local:
                return name
        return None

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.ask("merge-base", "--is-ancestor", "--end-of-options", older, newer) is not None

    def count(self, tip: str, *excluded: str) -> int:
        """Count the commits that `tip` has and none of the others do."""
        exclusions = [f"^{ref}" for ref in excluded]
        return int(self("rev-list", "--count", "--end-of-options", tip, *exclusions, "--"))

    def worktrees(self) -> list[ListedWorktree]:
        """List the repository's worktrees, the main one first."""
        blocks = self("worktree", "list", "--porcelain").split("\n\n")
        return [_listed_worktree(block) for block in blocks if block]

    def version(self) -> tuple[int, ...]:
        return _version_on(self.env.get("PATH", os.environ.get("PATH", os.defpath)))

    def require(self, version: tuple[int, int], purpose: str) -> None:
        """Raise, naming the purpose, if git is older than this version."""
        found = self.version()
        if found < version:
            raise PawError(
                f"{purpose} needs git {version[0]}.{version[1]} or later, "
                f"and this is {found[0]}.{found[1]}; upgrade git"
            )


@cache
def _version_on(search_path: str) -> tuple[int, ...]:
    """Return the major and minor version of the git that this PATH finds."""
    printed = run(["git", "version"], cwd="/", env={**os.environ, "PATH": search_path}).out
    number = printed.split()[2]
    return tuple(int(part) for part in number.split(".")[:2])


def _by_first_word(text: str) -> dict[str, str]:
    """Map the first word of each line to the rest of it."""
    found = {}
    for line in filter(None, text.split("\n")):
        word, _, rest = line.partition(" ")
        found[word] = rest
    return found


def _listed_worktree(block: str) -> ListedWorktree:
    facts = _by_first_word(block)
    return ListedWorktree(
        path=Path(facts["worktree"]),
        head=facts.get("HEAD"),
        branch=facts.get("branch", "").removeprefix("refs/heads/") or None,
        bare="bare" in facts,
        locked="locked" in facts,
    )


def setting(key: str, value: str, at: int) -> dict[str, str]:
    """Return the variables that give git this as the last of its GIT_CONFIG_COUNT settings, after `at` others."""
    return {
        "GIT_CONFIG_COUNT": str(at + 1),
        f"GIT_CONFIG_KEY_{at}": key,
        f"GIT_CONFIG_VALUE_{at}": value,
    }


def git_dir(checkout: Path) -> Path:
    """Return a checkout's own git folder, read from its `.git` without starting git."""
    dot_git = checkout / ".git"
    if dot_git.is_dir():
        return dot_git
    line = os.fsdecode(dot_git.read_bytes()).rstrip("\r\n")
    return Path(os.path.realpath(os.path.join(checkout, line.removeprefix("gitdir: "))))
