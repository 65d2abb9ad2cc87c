"""Finds the specs that are ready for an agent, and picks among them by name."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from paw.config.settings import Settings
from paw.errors import PawError
from paw.specs import branches
from paw.specs.model import Problem, Spec
from paw.specs.shelf import Shelf
from paw.system.git import Git
from paw.system.text import listed

MAX_LISTED = 30
_WHY_NOT_PENDING = {
    "draft": "it is a draft",
    "in-progress": "its paw_status is in-progress",
    "ticked": "every task in it is ticked; untick one to reopen it",
    "done": "it is finished",
}


class Discovery(NamedTuple):
    specs: list[Spec]  # the pending ones
    warnings: list[str]


def discover(
    root: Path, settings: Settings, format_override: str | None = None, names: Sequence[str] = ()
) -> Discovery:
    """Find the pending specs that `names` stand for, or all of them."""
    shelf = Shelf(root, settings, format_override)
    specs = _with_distinct_branches(shelf.read_all())
    specs = _with_awaited_branches(specs)
    return choose(specs, shelf.problems, names)


def choose(specs: Sequence[Spec], problems: Sequence[Problem], names: Sequence[str]) -> Discovery:
    """Pick the named specs, each once and in the order named, with only the warnings that concern them."""
    if not names:
        return _all_pending(specs, problems)
    chosen = {}
    for name in names:
        for spec in _named(specs, problems, name.strip()):
            chosen[spec.path, spec.id] = spec
    sources = {spec.source for spec in chosen.values()}
    warnings = [problem.text for problem in problems if problem.source in sources]
    return Discovery(list(chosen.values()), warnings)


def uncommitted(git: Git, specs: Sequence[Spec]) -> list[str]:
    """Return the ids of the specs whose files differ from HEAD, so that a new worktree lacks them."""
    folders = {os.path.dirname(spec.path) for spec in specs}
    if not folders:
        return []
    status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored")
    changed = set()
    for entry in git.names("--literal-pathspecs", *status, "--", *folders):
        is_ignored = entry.startswith("!!")
        if is_ignored and not entry.lower().endswith(".md"):
            continue
        path = Path(entry[3:])
        changed.add(path)
        changed.update(path.parents)
    return [spec.id for spec in specs if Path(spec.path) in changed]


def _all_pending(specs: Sequence[Spec], problems: Sequence[Problem]) -> Discovery:
    warnings = [problem.text for problem in problems]
    ticked = [spec.path for spec in specs if spec.status == "ticked"]
    if ticked:
        warnings.append(f"every task is ticked, so no agent is launched for {listed(ticked, 5)}")
    return Discovery([spec for spec in specs if spec.status == "pending"], warnings)


def _with_distinct_branches(specs: list[Spec]) -> list[Spec]:
    """Add its source's name to each branch that two specs would share, as like tasks of two features do."""
    uses = Counter(spec.branch for spec in specs if not spec.finished)
    distinct = []
    for spec in specs:
        if uses[spec.branch] > 1:
            spec = spec._replace(branch=f"{spec.branch}-{branches.slug(spec.source)}")
        distinct.append(spec)
    return distinct


def _with_awaited_branches(specs: list[Spec]) -> list[Spec]:
    """Turn the names in `after` into branches. A finished spec gives none, and a name of no spec is an agent's."""
    branches_of: dict[str, list[str]] = defaultdict(list)
    for spec in specs:
        for name in {spec.id, spec.source}:
            branches_of[name] += [] if spec.finished else [spec.branch]
    resolved = []
    for spec in specs:
        awaited = [branch for name in spec.after for branch in branches_of.get(name, [name])]
        resolved.append(spec._replace(after=tuple(dict.fromkeys(awaited))))
    return resolved


def _named(specs: Sequence[Spec], problems: Sequence[Problem], name: str) -> list[Spec]:
    pending = [spec for spec in specs if spec.status == "pending"]
    found = _exactly(pending, name)
    if not found:
        # Checked before prefixes, or a finished `auth` would launch `auth-v2` in its place.
        _refuse_if_withheld(specs, problems, name)
        found = [spec for spec in pending if _has_number(spec.id, name)]
    paths = list(dict.fromkeys(spec.path for spec in found))
    if len(paths) > 1:
        raise PawError(f"the spec name '{name}' is ambiguous; it could be {listed(paths, MAX_LISTED)}")
    found = found or [spec for spec in pending if spec.id.startswith(f"{name}-")]
    if not found:
        raise _not_found(pending, problems, name)
    return found


def _exactly(specs: Sequence[Spec], name: str) -> list[Spec]:
    by_id = [spec for spec in specs if spec.id == name]
    return by_id or [spec for spec in specs if spec.source == name]


def _has_number(id: str, name: str) -> bool:
    """Say whether an id such as 003-albums starts with the number that `name` is."""
    leading = re.match(r"\d+", id)
    return bool(leading and name.isdecimal() and leading[0].lstrip("0") == name.lstrip("0"))


def _refuse_if_withheld(specs: Sequence[Spec], problems: Sequence[Problem], name: str) -> None:
    reasons = [problem.text for problem in problems if problem.source == name]
    reasons += [_WHY_NOT_PENDING[spec.status] for spec in _exactly(specs, name)]
    if reasons:
        raise PawError(f"no pending spec is named '{name}': {reasons[-1]}")


def _not_found(pending: Sequence[Spec], problems: Sequence[Problem], name: str) -> PawError:
    ids = sorted((spec.id for spec in pending), key=lambda id: name.lower() not in id.lower())
    lines = [f"no pending spec is named '{name}'; the pending specs are: {listed(ids, MAX_LISTED) or 'none'}"]
    lines += [problem.text for problem in problems if problem.source is None or name in problem.source]
    return PawError("\n".join(lines[:MAX_LISTED]))
