"""Checks that this machine and the config allow a launch at all."""

from paw.errors import PawError
from paw.state import trust
from paw.state.project import Project
from paw.system.run import in_background, which
from paw.system.tmux import OLDEST, Tmux

# The settings that a launch, or the broker that it starts, will run.
NEEDS_CONSENT = (
    "clis",
    "worktree",
    "supervisor.agent_approval",
    "sandbox",
    "broker",
    "notifications",
    "mcp_servers",
    "trigger",
    "pr_watch",
    "docs_base_url",
)


def check_machine(project: Project) -> None:
    """Refuse to launch if a setting lacks consent, or a program that the session needs is missing or too old."""
    tmux_version = in_background(Tmux.version)
    trust.settings(project, *NEEDS_CONSENT)
    version = tmux_version()
    if version and version < OLDEST:
        raise PawError(f"tmux {OLDEST[0]}.{OLDEST[1]} or later is needed, and this is {version[0]}.{version[1]}")
    if project.config.sandbox.enabled:
        from paw.sandbox import confine

        confine.check(project)
    if project.brokered and not which("curl"):
        raise PawError("curl was not found on PATH; install it, or set `[broker] enabled = false`")
