"""Keeps a worktree from reading or writing another checkout through symbolic links.

A set-up hook often links `node_modules` to the main checkout's, to save an install. The workspace packages in it
then lead to the main checkout's code.
"""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from paw.errors import PawError
from paw.system.git import INERT, Git
from paw.worktree import pythons, reusable
from paw.worktree.redirect import Redirect

_OUTPUT_FOLDERS = ("build", "_build", "dist", "obj", "out", "target", ".next", ".nuxt", ".svelte-kit", ".turbo")


def strays(redirect: Redirect, folder: Path | None = None) -> list[Path]:
    """Find the links that lead into another checkout, or to dependencies or output outside the worktree."""
    found = []
    inside = f"{redirect.worktree}/"
    for link in _links_under(str(folder or redirect.worktree)):
        # If this first step ends at another link in the worktree, that one has its own turn.
        step = os.path.normpath(os.path.join(os.path.dirname(link), os.readlink(link)))
        if not step.startswith(inside) and is_stray(redirect, Path(link)):
            found.append(Path(link))
    return found


def is_stray(redirect: Redirect, link: Path) -> bool:
    target = Path(os.path.realpath(link))
    if target.is_relative_to(redirect.worktree) or target.is_relative_to(redirect.folder):
        return False
    if redirect.counterpart(target):
        return not _is_interpreter(link, target)
    if "node_modules" in link.parent.parts:  # a package in a store, whatever its name
        return False
    if not target.is_dir() or not os.access(target, os.W_OK):  # Nix's store, say, is safe to share
        return False
    return reusable.holds_dependencies(link) or is_output(link)


def repair(redirect: Redirect, links: list[Path]) -> dict[Path, Path]:
    """Make each stray link lead to something of the worktree's own, or raise if it cannot.

    Return the links that were replaced by copies or stand-ins, each with what it led to.
    """
    copies = {}
    for link in links:
        target = Path(os.path.realpath(link))
        own = _own_target(redirect, link, target)
        if own:
            link.unlink()
            link.symlink_to(own)
            if own.is_relative_to(redirect.folder):
                copies[link] = target
        elif not target.exists():
            link.unlink()
        elif target.is_file():
            link.unlink()
            shutil.copy2(target, link)
            copies[link] = target
        elif reusable.holds_dependencies(link):
            _copy_dependencies(redirect, link, target)
            copies[link] = target
        elif is_output(link):
            link.unlink()
            link.mkdir()
        else:
            name = link.relative_to(redirect.worktree)
            raise PawError(
                f"the set-up links {name} to {target}, which is in another checkout; "
                "list it in `[worktree.env] copy` instead, or move it out of the checkout"
            )
    return copies


def rewrite_launchers(redirect: Redirect, dependencies: Path) -> None:
    """Redirect the paths that an installer wrote into a dependency folder, which may have been copied here."""
    if dependencies.is_symlink():
        return
    launchers = list(dependencies.glob(".bin/*"))
    if pythons.is_virtualenv(dependencies):
        launchers += dependencies.glob("bin/*")
        for site in dependencies.glob("lib/*/site-packages"):
            # The record of a package that is a copy must go on saying whose code it is.
            copies = [dist_info for dist_info, _ in pythons.local_installs(site)]
            launchers += [file for file in pythons.pointer_files(site) if file.parent not in copies]
    for file in launchers:
        if file.parent.resolve().is_relative_to(redirect.worktree):
            redirect.rewrite(file)


def _own_target(redirect: Redirect, link: Path, target: Path) -> Path | None:
    """Return what the link should lead to, if the worktree has that or should have it."""
    if pythons.is_virtualenv(target):
        return redirect.stand_in(target)
    there = redirect.counterpart(target)
    if not there or there == link:
        return None
    if there.exists() or "node_modules" in link.parent.parts:
        return there
    # A branch may have deleted it, and must not get the other checkout's in its place.
    checkout = next(checkout for checkout in redirect.checkouts if target.is_relative_to(checkout))
    tracked = Git(checkout).ask(*INERT, "--literal-pathspecs", "ls-files", "--", target)
    return there if tracked else None


def _copy_dependencies(redirect: Redirect, link: Path, source: Path) -> None:
    link.unlink()
    shutil.copytree(source, link, symlinks=True)
    for original in _links_under(str(source)):
        step = Path(os.path.normpath(os.path.join(os.path.dirname(original), os.readlink(original))))
        if not step.is_relative_to(source):  # from the copy, a relative link would lead elsewhere
            copied = link / os.path.relpath(original, source)
            copied.unlink()
            copied.symlink_to(step)
    repair(redirect, strays(redirect, link))
    rewrite_launchers(redirect, link)


def is_output(link: Path) -> bool:
    return link.name in _OUTPUT_FOLDERS or reusable.is_safe_cache(link)


def _is_interpreter(link: Path, target: Path) -> bool:
    """Say whether this is a virtualenv's link to its Python, which may be installed in a checkout."""
    return target.name.startswith("python") and pythons.is_virtualenv(link.parent.parent)


def _links_under(top: str) -> Iterator[str]:
    """List every link. This takes strings, since making a Path for each of 40,000 files is slow."""
    waiting = [top]
    while waiting:
        try:
            entries = list(os.scandir(waiting.pop()))
        except (PermissionError, FileNotFoundError, NotADirectoryError):
            continue
        for entry in entries:
            if entry.is_symlink():
                yield entry.path
            elif entry.is_dir():
                waiting.append(entry.path)
