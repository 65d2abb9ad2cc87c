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
    homes = {name: Path(env[name]).resolve() for name in variables if os.path.isabs(env.get(name, ""))}
    homes = {name: home for name, home in homes.items() if policy.rule(home).access in ("private", "hidden")}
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


def _is_mirrored(policy: Policy, path: Path, homes: Mapping[str, Path]) -> bool:
    """What lies inside a granted folder is reached through the link to that folder."""
    granted = any(policy.rule(above).access in ("read", "write") for above in path.parents)
    return not granted and any(path.is_relative_to(home) for home in homes.values())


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
