"""A throwaway home folder for a sandbox that cannot mount, as on macOS.

bubblewrap shows a CLI an empty home folder with its settings and conversations mounted in it. Here the same
view is made of links and copies in another folder, and the CLI's environment is pointed at that.
"""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from paw.sandbox.backends import Policy, Rule


def build(policy: Policy, root: Path, env: Mapping[str, str], variables: Sequence[str]) -> dict[str, str]:
    """Mirror the folders that these variables name under `root`, and return the variables' new values."""
    homes = _closed_folders(policy, env, variables)
    if root.exists():
        shutil.rmtree(root)
    for home in homes.values():
        _mirrored(root, home).mkdir(parents=True, exist_ok=True)
    for path, rule in policy.rules.items():
        if _is_mirrored(policy, path, homes):
            _show(rule, _mirrored(root, path))
    for link in policy.links:
        if _is_mirrored(policy, link, homes):
            _link(_mirrored(root, link), _shown_target(root, link.resolve()))
    return {name: str(_mirrored(root, home)) for name, home in homes.items()}


def _closed_folders(policy: Policy, env: Mapping[str, str], variables: Sequence[str]) -> dict[str, Path]:
    """Return, by variable, the folders that the sandbox does not see as they are."""
    closed = {}
    for name in variables:
        value = env.get(name, "")
        if not os.path.isabs(value):
            continue
        folder = Path(value).resolve()
        if policy.rule(folder).access in ("private", "hidden"):
            closed[name] = folder
    return closed


def _is_mirrored(policy: Policy, path: Path, homes: Mapping[str, Path]) -> bool:
    """Say whether a path needs its own place. What lies in a granted folder is reached through that folder's link."""
    if any(map(policy.shows, path.parents)):
        return False
    return any(map(path.is_relative_to, homes.values()))


def _show(rule: Rule, place: Path) -> None:
    real = rule.source or rule.path
    if rule.access == "private":
        place.mkdir(parents=True, exist_ok=True)
    elif rule.access == "copy":
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(real, place)
    elif rule.access != "hidden":
        _link(place, real)


def _shown_target(root: Path, target: Path) -> Path:
    mirrored = _mirrored(root, target)
    return mirrored if mirrored.exists() else target


def _link(place: Path, target: Path) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    if not os.path.lexists(place):
        place.symlink_to(target)


def _mirrored(root: Path, path: Path) -> Path:
    return root / path.relative_to("/")
