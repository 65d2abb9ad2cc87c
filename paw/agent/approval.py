"""Which permission flags a CLI gets. git-paw's default must not override a mode that the person set in the CLI."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from paw.ai_clis.profile import Profile
from paw.config.load import REPO_CONFIG, Layer
from paw.state.project import Project


def arguments(project: Project, profile: Profile, worktree: Path, env: Mapping[str, str]) -> Sequence[str]:
    """Return the flags for `[supervisor] agent_approval`, or none where the CLI's own settings should decide."""
    level = project.config.supervisor.agent_approval
    flags = profile.approval_args.get(level, ())
    if level != "auto" or not flags:
        return flags
    if profile.has_own_mode([worktree, project.root], env) and not _chosen_by_person(project, profile):
        return ()
    return flags


def _chosen_by_person(project: Project, profile: Profile) -> bool:
    """Tell whether `auto` is the person's choice, and not the default or the word of a cloned repository."""
    overrides = project.config.clis.get(profile.name)
    if overrides and "auto" in overrides.approval_args:
        return True
    if _sets_level(project.layers.user):
        return True
    if not project.layers.repo or not _sets_level(project.layers.repo):
        return False
    return not project.tracks(REPO_CONFIG)


def _sets_level(layer: Layer) -> bool:
    return "agent_approval" in layer.table.get("supervisor", {})
