"""Finds symbolic links that lead out of the repository. In a clone they dangle, or reach someone's own files."""

import os
from collections.abc import Mapping, Sequence

from paw.system import trees
from paw.system.git import Git

MAX_HOPS = 40  # after which Linux gives up too


def newly_leading_out(git: Git, before: str, after: str, changes: Sequence[trees.Change]) -> list[str]:
    """List the links that lead out of the tree `after`, except those that `before` had already."""
    if not any(trees.LINK in (old.mode, new.mode) for old, new in changes):
        return []
    old_links = _links(git, before)
    new_links = _links(git, after)
    moved_from = {new.path: old.path for old, new in changes}
    found = []
    for path, target in new_links.items():
        old_path = moved_from.get(path, path)
        inherited = old_links.get(old_path) == target and leads_out(old_path, old_links)
        if leads_out(path, new_links) and not inherited:
            found.append(f"{path} -> {target}")
    return found


def leads_out(path: str, links: Mapping[str, str]) -> bool:
    """Follow a path through the tree's links, as the system would, and say whether it leaves or enters `.git`."""
    place: list[str] = []
    ahead = path.split("/")
    hops = 0
    while ahead and hops < MAX_HOPS:
        part = ahead.pop(0)
        target = links.get("/".join([*place, part]))
        if target is not None:
            if target.startswith("/"):
                return True
            ahead = target.split("/") + ahead
            hops += 1
        elif part == "..":
            if not place:
                return True
            place.pop()
        elif part.lower() == ".git":
            return True
        elif part not in ("", "."):
            place.append(part)
    return False


def _links(git: Git, tree: str) -> dict[str, str]:
    """Return each link's target, by its path."""
    links = [entry for entry in trees.entries(git, tree).values() if entry.mode == trees.LINK]
    if not links:
        return {}
    asked = "".join(f"{link.object_id}\n" for link in links)
    output = os.fsencode(git.run("cat-file", "--batch=%(objectsize)", input=asked, check=True).out)
    targets = {}
    for link in links:
        size, _, output = output.partition(b"\n")
        targets[link.path] = os.fsdecode(output[: int(size)])
        output = output[int(size) + 1 :]
    return targets
