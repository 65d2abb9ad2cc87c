"""git hooks for agents' worktrees alone, switched on by the pane's environment and by nothing in the repository."""

import json
import re
from pathlib import Path

from paw.session import equipment
from paw.state.model import Agent, Session
from paw.state.project import Project
from paw.system import files
from paw.system.git import git_dir, setting

# With core.hooksPath ours, each of the user's hooks needs a stand-in that calls it.
_ALWAYS = (
    "applypatch-msg",
    "commit-msg",
    "post-applypatch",
    "post-checkout",
    "post-commit",
    "post-merge",
    "post-rewrite",
    "pre-applypatch",
    "pre-commit",
    "pre-merge-commit",
    "pre-push",
    "pre-rebase",
    "prepare-commit-msg",
)
# These run several times in one git command, so they get a stand-in only where they exist.
_IF_PRESENT = ("post-index-change", "pre-auto-gc", "reference-transaction", "sendemail-validate")


def install(project: Project, user_hooks: Path) -> None:
    folder = project.folder / "git-hooks"
    for name in (*_ALWAYS, *(name for name in _IF_PRESENT if (user_hooks / name).exists())):
        files.write(folder / name, equipment.helper("git-hook.sh"), 0o755)
    files.write(folder / "config", f"[core]\n\thooksPath = {json.dumps(str(folder), ensure_ascii=False)}\n")


def variables(project: Project, session: Session, agent: Agent, env: dict[str, str]) -> dict[str, str]:
    """Adds one entry to whatever GIT_CONFIG_COUNT settings `env` has."""
    at = int(env.get("GIT_CONFIG_COUNT") or 0)
    config = str(project.folder / "git-hooks/config")
    if env.get(f"GIT_CONFIG_VALUE_{at - 1}") == config:  # the caller is an agent, and this entry is its own
        at -= 1
    pattern = re.sub(r"([*?\[\\])", r"\\\1", str(git_dir(agent.worktree)))
    return {
        **setting(f"includeIf.gitdir:{pattern}.path", config, at),
        "GIT_PAW_CONFIG_ENTRY": str(at),
        "GIT_PAW_STRICT_BRANCH": "1" if project.config.supervisor.strict_branch_guard else "",
        "GIT_PAW_MAY_PUSH": "1" if session.mode == "bare" else "",
    }
