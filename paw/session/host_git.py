"""Makes git in a host's clone commit what the person's own would: as them, with their ignore rules and Git LFS."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from paw.errors import PawError
from paw.state.project import Project
from paw.system import files
from paw.system.run import which

_MARKS = ("# >>> git-paw (ignored on the hub) >>>", "# <<< git-paw (ignored on the hub) <<<")
_LFS_FILTER = {
    "filter.lfs.clean": "git-lfs clean -- %f",
    "filter.lfs.smudge": "git-lfs smudge -- %f",
    "filter.lfs.process": "git-lfs filter-process",
    "filter.lfs.required": "true",
    "lfs.skipdownloaderrors": "true",  # a file that the hub has not fetched stays a pointer
}


class Habits(NamedTuple):
    config: Mapping[str, str]
    ignored: str  # the rules that no commit holds
    uses_lfs: bool


def of(project: Project) -> Habits:
    """On the hub: read how the person's git behaves."""
    git = project.git
    config = {"commit.gpgsign": "false"}  # a host's own key is not the person's; the hub signs
    identity = git.ask("var", "GIT_COMMITTER_IDENT")
    if identity:
        name, _, rest = identity.partition(" <")
        config |= {"user.name": name, "user.email": rest.partition(">")[0]}

    config_home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    everywhere = project.root / (git.ask("config", "--type=path", "core.excludesFile") or config_home / "git/ignore")
    ignored = [*_rules(everywhere), *_rules(project.common / "info/exclude")]
    return Habits(config, "\n".join(ignored), _uses_lfs(project))


def apply(project: Project, habits: Habits) -> None:
    """On a host: take the habits on, or refuse if it cannot."""
    wanted = dict(habits.config)
    if which("git-lfs"):
        wanted |= _LFS_FILTER
    elif habits.uses_lfs:  # its agents would see pointers, and commit large files whole
        raise PawError("this repository uses Git LFS; install git-lfs there")
    with project.lock("git-config"):
        present = project.git.names("config", "--local", "--list", "-z")
        for key, value in wanted.items():
            if f"{key}\n{value}" not in present:
                project.git("config", "--local", key, value)
    project.exclude(_MARKS, habits.ignored)


def _rules(path: Path) -> list[str]:
    """Read a file of ignore rules, without its comments, among which are the marks of git-paw's blocks."""
    if not path.is_file():
        return []
    with path.open("rb") as file:
        text = os.fsdecode(file.read(files.MAX_BYTES)).removeprefix("\ufeff")
    return [line for line in text.splitlines() if line and not line.startswith("#")]


def _uses_lfs(project: Project) -> bool:
    if not project.git.ask("config", "filter.lfs.clean"):
        return False
    return bool(project.git.ask("grep", "-l", "-e", "^[^#]*filter=lfs", "HEAD", "--", ":(glob)**/.gitattributes"))
