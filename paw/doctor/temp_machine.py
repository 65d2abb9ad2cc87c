"""A throwaway machine for `selftest` and `demo`: its own HOME, repository, tmux server and port."""

import os
import shutil
import signal
import site
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from paw.errors import PawError
from paw.state.project import Project
from paw.system import environment, files, processes
from paw.system.git import Git
from paw.system.run import Result, own_command, run
from paw.system.tmux import Tmux

PATIENCE_SECONDS = 45
_PREFIX = "paw-rig-"
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_GITCONFIG = "[user]\nname = Demo\nemail = demo@localhost\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n"


class TempMachine(NamedTuple):
    project: Project

    def paw(self, *args: str, code: int = 0) -> Result:
        """Run git-paw as a person would. `code` is the exit status that it must have."""
        result = run([*own_command(), *args], cwd=self.project.root, check=False)
        if result.code != code:
            raise PawError(f"`git paw {args[0]}` exited with {result.code}: {(result.err + result.out).strip()}")
        return result

    def expect(self, what: str, condition: Callable[[], object]) -> None:
        """Wait for a condition, or raise saying what was awaited."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        with self.project.db.listen() as bell:
            while not bell.until(condition, 0.25):  # tmux rings no bell
                if time.monotonic() > deadline:
                    raise PawError(f"waited {PATIENCE_SECONDS} s for {what}")


@contextmanager
def built(name: str, config: str, contents: Mapping[str, str], parent: Path | None = None) -> Iterator[TempMachine]:
    """Make a machine with a repository of this name and content. This whole process lives on it during the block."""
    parent = parent or Path(tempfile.gettempdir())
    with _folder(parent.resolve()) as folder:
        sockets = tempfile.mkdtemp(prefix="paw-", dir="/tmp")  # a socket's path must be short
        (folder / "sockets").symlink_to(sockets)
        home = folder / "home"
        _set_environment(_environment(home, sockets))
        files.write(home / ".gitconfig", _GITCONFIG)
        files.write(files.config_folder() / "config.toml", f"{config}\n[notifications]\nenabled = false\n")
        _make_repository(folder / name, contents)
        yield TempMachine(Project.find(folder / name))


def _make_repository(root: Path, contents: Mapping[str, str]) -> None:
    for path, text in contents.items():
        files.write(root / path, text)
    git = Git(root)
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Start the project")


@contextmanager
def _folder(parent: Path) -> Iterator[Path]:
    """Make a folder that is cleared however the block ends. If the process is killed, the next run clears it."""
    _clear_abandoned(parent)
    new_parents = [path for path in (parent, parent.parent) if not path.exists()]
    old_environment = dict(os.environ)
    old_handlers = {}
    for number in _ENDING_SIGNALS:
        old_handlers[number] = signal.signal(number, signal.default_int_handler)
    parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    try:
        files.write(folder / ".gitignore", "*\n")
        with files.locked(folder / "lock", 5):
            yield folder
    finally:
        for number in _ENDING_SIGNALS:  # an impatient second Ctrl+C must not leave half of it
            signal.signal(number, signal.SIG_IGN)
        _set_environment(old_environment)
        _clear(folder)
        with suppress(OSError):  # another run is using it
            for path in new_parents:
                path.rmdir()
        for number, handler in old_handlers.items():
            signal.signal(number, handler)


def _clear_abandoned(parent: Path) -> None:
    """Clear this user's machines whose lock was once taken and is now free."""
    for lock in parent.glob(f"{_PREFIX}*/lock"):
        with suppress(OSError):
            is_own = lock.parent.lstat().st_uid == os.getuid()
            if is_own and lock.read_text() and not files.lock_holder(lock):
                _clear(lock.parent)


def _clear(folder: Path) -> None:
    """End all that runs on a machine, and delete it."""
    sockets = (folder / "sockets").resolve()
    sockets_are_ours = sockets.name.startswith("paw-") and sockets.parent == Path("/tmp").resolve()
    if sockets_are_ours:
        with suppress(PawError):
            Tmux(f"{sockets}/tmux-{os.getuid()}/default").run("kill-server")
    home = str(folder / "home")
    for _ in range(2):  # the second time, what they started as they went
        processes.end(processes.family((), "HOME", [home]))
    shutil.rmtree(folder, ignore_errors=True)
    if sockets_are_ours:
        shutil.rmtree(sockets, ignore_errors=True)


def _environment(home: Path, sockets: str) -> dict[str, str]:
    """Return the caller's environment, less all that leads to their own git, tmux or settings."""
    kept = {
        name: value
        for name, value in environment.inherited().items()
        if name == "GIT_EXEC_PATH" or not name.startswith(("GIT_", "TMUX", "XDG_"))
    }
    return kept | {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),  # git-paw itself may be installed under the real HOME
        "TERMINFO_DIRS": f"{Path.home()}/.terminfo:{kept.get('TERMINFO_DIRS', '')}",  # and so may the terminal
        "SHELL": "/bin/sh",
        "TMUX_TMPDIR": sockets,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_PAW_DEFAULT_PORT": "0",
    }


def _set_environment(env: Mapping[str, str]) -> None:
    os.environ.clear()
    os.environ.update(env)
