"""Chooses a CLI's permission flags.

git-paw's default must not override a mode that the person set in the CLI. Nor may it give way to a wider mode that
came with the repository, or that an agent wrote into its worktree.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from paw.ai_clis import preferences
from paw.ai_clis.profile import Modes, Profile
from paw.state import trust
from paw.state.project import Project


def arguments(project: Project, profile: Profile, worktree: Path, env: Mapping[str, str]) -> Sequence[str]:
    """Return the flags for `[supervisor] agent_approval`, or none where the CLI's own settings should decide."""
    level = project.config.supervisor.agent_approval
    flags = profile.approval_args.get(level, ())
    if level != "auto" or not flags:
        return flags
    persons, others = _modes_set(project, profile.modes, worktree, env)
    chosen = persons + others
    if not chosen or _chosen_by_person(project, profile):
        return flags
    careful = profile.modes.careful
    if all(mode in careful or mode in persons for mode in others):
        return ()
    # Only a flag outranks the repository's wider mode.
    for mode in chosen:
        if mode in careful:
            return careful[mode]
    return flags


def _modes_set(project: Project, modes: Modes, worktree: Path, env: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """List the modes that the person's own files set, and those that other files do."""
    persons: list[str] = []
    others: list[str] = []
    for name in modes.checkout_files:
        others += _modes_in(preferences.load_from(worktree, name), modes)
        in_main_checkout = _modes_in(preferences.load_from(project.root, name), modes)
        if in_main_checkout and project.tracks(name):
            others += in_main_checkout
        else:
            persons += in_main_checkout
    for path in modes.own_files(env):
        persons += _modes_in(preferences.load(path), modes)
    return persons, others


def _modes_in(settings: Any, modes: Modes) -> list[str]:
    values = [preferences.below(settings, *keys) for keys in modes.keys]
    return [str(value) for value in values if value and value not in modes.same_as_auto]


def _chosen_by_person(project: Project, profile: Profile) -> bool:
    """Tell whether `auto` is the person's choice, and not the default or the word of a cloned repository."""
    overrides = project.config.clis.get(profile.name)
    if overrides and "auto" in overrides.approval_args:
        return True
    return trust.persons_value(project, "supervisor", "agent_approval") is not None
