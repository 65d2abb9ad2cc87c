"""Repairs what a set-up hook linked or copied into an agent's worktree, where that still leads to another checkout."""

from pathlib import Path

from paw.worktree import installed_copies, installs, redirect_links, reusable
from paw.worktree.redirect import Redirect


def repair(redirect: Redirect, main_checkout: Path) -> None:
    """Redirect the dependencies, build output and `.env` files that the set-up has made."""
    made = [redirect.worktree / name for name in installs.untracked(redirect.worktree)]
    for path in made:
        if path.name.startswith(".env"):
            redirect.rewrite(path)
        if path.is_symlink() and is_built(path) and redirect_links.is_stray(redirect, path):
            redirect_links.repair(redirect, [path])
        if reusable.holds_dependencies(path) and not path.is_symlink():
            _replace_foreign_code(redirect, path, main_checkout)


def is_built(path: Path) -> bool:
    """Say whether a tool makes this from one checkout's sources."""
    return reusable.holds_dependencies(path) or redirect_links.is_output(path)


def _replace_foreign_code(redirect: Redirect, dependencies: Path, main_checkout: Path) -> None:
    redirect_links.repair(redirect, redirect_links.strays(redirect, dependencies))
    redirect_links.rewrite_launchers(redirect, dependencies)
    installed_copies.uninstall_foreign_copies(dependencies, redirect.checkouts, redirect.worktree)
    if dependencies.name == "node_modules":
        installed_copies.update_package_copies(dependencies, redirect.worktree, main_checkout, was_copied=False)
