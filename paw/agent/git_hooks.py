"""git hooks for agents' worktrees alone, switched on by the pane's environment and by nothing in the repository.

Each agent has its own folder of them, because a hook installer that it runs writes wherever git says hooks are.
"""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from paw.agent import helper_files
from paw.state import trust
from paw.state.model import Agent, Session
from paw.state.project import Project
from paw.system import files
from paw.system.git import git_dir, setting
from paw.worktree import shared_hooks

# With core.hooksPath ours, each of the user's hooks needs a stand-in that calls it.
_ALWAYS = (
    "applypatch-msg",
    "commit-msg",
    "post-applypatch",
    "post-checkout",
    "post-commit",
    "post-index-change",
    "post-merge",
    "post-rewrite",
    "pre-applypatch",
    "pre-commit",
    "pre-merge-commit",
    "pre-push",
    "pre-rebase",
    "prepare-commit-msg",
    "reference-transaction",
)
# These run several times in one git command, so their stand-ins look for the user's only where this file says to.
_MARKS = {"reference-transaction": "watches-refs", "post-index-change": "watches-index"}
# These seldom exist, so they get a stand-in only where they do.
_IF_PRESENT = ("pre-auto-gc", "sendemail-validate")
_CONFIG = "git-hooks/config"


def variables(
    project: Project, session: Session, agent: Agent, env: dict[str, str], user_hooks: Path
) -> dict[str, str]:
    """Write the agent's hooks, and return the variables that add them to the GIT_CONFIG_COUNT settings of `env`."""
    config = _write_hooks(project, agent, user_hooks)
    mark_equipped(project, agent)
    at = int(env.get("GIT_CONFIG_COUNT") or 0)
    previous = env.get(f"GIT_CONFIG_VALUE_{at - 1}", "")
    if previous.startswith(f"{project.folder}/") and previous.endswith(_CONFIG):
        at -= 1  # the caller is an agent, and this entry is its own
    pattern = re.sub(r"([*?\[\\])", r"\\\1", str(git_dir(agent.worktree)))
    guarded = _is_guarded(project, session)
    strict = guarded and project.config.supervisor.strict_branch_guard
    return {
        **setting(f"includeIf.gitdir:{pattern}.path", str(config), at),
        "GIT_PAW_CONFIG_ENTRY": str(at),
        "GIT_PAW_STRICT_BRANCH": "1" if strict else "",
        "GIT_PAW_MAY_PUSH": _push_rule(session) if guarded else "anything",
    }


def mark_equipped(project: Project, agent: Agent) -> None:
    """Tell the hooks that the worktree's helpers and briefing are git-paw's own as of now."""
    with suppress(FileNotFoundError):
        (shared_hooks.agent_folder(project, agent.id) / "equipped").touch()


def _is_guarded(project: Project, session: Session) -> bool:
    """Say whether the guards are on. The person may ask for bare panes; a cloned repository may not."""
    return session.broker or trust.persons_value(project, "broker", "enabled") is not False


def _push_rule(session: Session) -> str:
    return "1" if session.mode == "bare" else ""


def _write_hooks(project: Project, agent: Agent, user_hooks: Path) -> Path:
    """Fill the folder that `helpers/git-hook.sh` describes, and return the git config that points there."""
    folder = shared_hooks.agent_folder(project, agent.id)
    names = [*_ALWAYS, *(name for name in _IF_PRESENT if (user_hooks / name).exists())]
    script = helper_files.helper("git-hook.sh")
    files.write(folder / "source/mend", script, 0o755)
    files.write(folder / "names", " ".join(names) + "\n")
    if (folder / "active").exists():
        _renew_stand_ins(folder / "active", names, script)
    else:
        _create_stand_ins(folder / "active", names, script)
    for name, mark in _MARKS.items():
        if (user_hooks / name).exists():
            files.write(folder / mark, "")
    active = json.dumps(str(folder / "active"), ensure_ascii=False)
    files.write(folder / "config", f"[core]\n\thooksPath = {active}\n")
    return folder / "config"


def _create_stand_ins(active: Path, names: list[str], script: str) -> None:
    """Make the folder in one step. Each hook is a copy, since an installer would write through a link."""
    draft = active.with_name(f".active.{os.urandom(4).hex()}")
    draft.mkdir()
    for name in names:
        files.create(f"{draft}/{name}", script.encode(), 0o755)
    draft.rename(active)


def _renew_stand_ins(active: Path, names: list[str], script: str) -> None:
    """Bring the stand-ins up to date. What an installer has left among them is for the script to put away."""
    present = os.listdir(active)
    for name in names:
        if name not in present or _is_stand_in(active / name, script):
            files.write(active / name, script, 0o755)


def _is_stand_in(path: Path, script: str) -> bool:
    """Say whether a hook is git-paw's, of any version. Those all have the same second line."""
    return not path.exists() or path.read_bytes().split(b"\n")[1:2] == script.encode().split(b"\n")[1:2]
