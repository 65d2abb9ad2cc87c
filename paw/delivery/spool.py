"""Helper calls that could not reach the broker, left as files in the caller's own checkout.

A sandboxed agent writes these, and we read them from outside, so no link in there is ever followed. A file
that git put there is the repository's and not a call.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from paw.ai_clis import hooks
from paw.delivery import activity
from paw.errors import UsageError
from paw.mail import deliveries
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import INERT, Git, git_dir

MAX_BYTES = 2 << 20
_FOLDER = ".git-paw/spool"
_tracked_paths: set[str] = set()  # remembered, so that polling does not keep asking git about them


class Call(NamedTuple):
    """One run of a helper script, as `_paw_common.sh` encodes it for HTTP and for the spool alike."""

    id: str
    script: str
    args: list[str]
    stdin: str


class Spooled(NamedTuple):
    name: str
    at: float
    body: bytes


def decode(body: bytes) -> Call:
    try:
        call_id, script, count, rest = body.decode(errors="replace").split("\0", 3)
        *args, stdin = rest.split("\0", int(count))
    except (ValueError, OverflowError):
        raise UsageError("this is not a helper call") from None
    return Call(call_id, script, args, stdin)


def has_calls(checkout: str) -> bool:
    """Say, without starting git, whether `pending` may find something."""
    folder = f"{checkout}/{_FOLDER}"
    try:
        names = os.listdir(folder) if os.access(folder, os.F_OK) else []
    except OSError:
        return False
    return any(name.endswith((".call", ".hook")) and f"{folder}/{name}" not in _tracked_paths for name in names)


def pending(checkout: Path, suffix: str) -> list[Spooled]:
    """List the calls that helpers left, oldest first. One that is over the size limit comes with an empty body."""
    found = []
    with suppress(OSError), _opened(checkout) as folder:
        names = [name for name in os.listdir(folder) if name.endswith(suffix)]
        for name in _untracked(checkout, names):
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
            with suppress(OSError), open(os.open(name, flags, dir_fd=folder), "rb") as file:
                facts = os.fstat(file.fileno())
                fit = stat.S_ISREG(facts.st_mode) and facts.st_size <= MAX_BYTES
                found.append(Spooled(name, facts.st_mtime, file.read(MAX_BYTES) if fit else b""))
    return sorted(found, key=lambda spooled: spooled.at)


def _untracked(checkout: Path, names: list[str]) -> list[str]:
    """Keep the names that git does not track there."""
    if not names:
        return []
    # git writes files before the index that lists them. Until it has, only the helpers' private mode tells.
    own = git_dir(checkout) if (checkout / ".git").exists() else checkout
    if (own / "gitdir").exists() and not (own / "index").exists():
        return []
    if (own / "index.lock").exists():
        names = [name for name in names if not (checkout / _FOLDER / name).lstat().st_mode & 0o077]
    listing = Git(checkout).run(*INERT, "ls-files", "-z", "--", ":(icase).git-paw")
    tracked = set(listing.out.lower().split("\0"))
    in_submodule = any(os.path.lexists(checkout / above / ".git") for above in (".git-paw", _FOLDER))
    kept = []
    for name in names:
        if f"{_FOLDER}/{name.lower()}" in tracked or in_submodule:
            _tracked_paths.add(f"{checkout}/{_FOLDER}/{name}")
        elif not listing.code:
            kept.append(name)
    return kept


def settle(checkout: Path, spooled: Spooled, reply: str | None = None) -> bool:
    """Remove a call that has been handled. Says whether its helper was still there to take the reply."""
    stem = spooled.name.rpartition(".")[0]
    with suppress(OSError), _opened(checkout) as folder:
        try:
            if reply is None or f"{stem}.waiting" not in os.listdir(folder):
                return False
            draft = f"{stem}.{os.urandom(4).hex()}"
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
                file.write(reply.encode(errors="replace"))
            os.rename(draft, f"{stem}.reply", src_dir_fd=folder, dst_dir_fd=folder)
            return True
        finally:
            os.unlink(spooled.name, dir_fd=folder)
    return False


def absorb_hooks(project: Project, agent: Agent) -> None:
    """Apply what an agent's hooks reported while no broker listened. Only the last of each kind is kept."""
    for spooled in pending(agent.worktree, ".hook"):
        with suppress(UsageError, ValueError):
            call = decode(spooled.body)
            verb, launch = call.args
            if verb in ("tool", "stop"):
                deliveries.call_failed(project, agent.id, call.id)
            activity.hear(project, agent.id, launch, verb, hooks.read(call.stdin), spooled.at)
        settle(agent.worktree, spooled)


@contextmanager
def _opened(checkout: Path) -> Iterator[int]:
    flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
    outer = os.open(checkout / ".git-paw", flags)
    try:
        folder = os.open("spool", flags, dir_fd=outer)
    finally:
        os.close(outer)
    try:
        yield folder
    finally:
        os.close(folder)
