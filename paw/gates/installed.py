"""Keeps a scratch worktree's dependencies between runs, for as long as they are just what its set-up installed."""

from pathlib import Path

from paw.gates import dependencies, stamps
from paw.gates.gate_worktree import Scratch
from paw.worktree import installed_copies, reusable


def accept(scratch: Scratch) -> None:
    """Take the dependencies as the set-up has left them, once they hold no code of another checkout."""
    installed = {}
    for folder in _dependency_folders(scratch):
        _replace_foreign_code(scratch, folder)
        installed[scratch.relative(folder)] = dependencies.stamp(folder)
    scratch.save(installed=installed, in_stand_ins=_stand_in_stamp(scratch))


def drop_edited(scratch: Scratch) -> None:
    """Have the next run install anew what is not as the set-up left it.

    That includes a folder which a gate made: nothing tells its install from what the tests then did to it.
    """
    installed = {}
    spoilt = []
    for folder in _dependency_folders(scratch):
        name = scratch.relative(folder)
        if scratch.sweeper.is_listed(folder):
            continue
        stamp = dependencies.stamp(folder)
        before = scratch.state.installed.get(name)
        if stamp == before:
            installed[name] = stamp
            continue
        spoilt.append(name)
        if before is not None:
            scratch.progress(f"  (a gate changed {name}, so the next run installs it anew)")
        elif stamp:
            scratch.progress(f"  (the next run installs {name} anew; what `setup_command` installs is kept)")
    scratch.save(installed=installed, disposable=[*scratch.state.disposable, *spoilt])
    if _stand_in_stamp(scratch) != scratch.state.in_stand_ins:
        scratch.save(manifests="")


def forget_swept(scratch: Scratch) -> None:
    installed = dict(scratch.state.installed)
    for name in scratch.state.installed:
        if not (scratch.path / name).exists():
            del installed[name]
    scratch.save(installed=installed)


def _dependency_folders(scratch: Scratch) -> list[Path]:
    """List the dependency folders that are the worktree's own, and no links."""
    paths = set(scratch.untracked())
    paths.update(scratch.path / name for name in scratch.state.made)
    folders = []
    for path in sorted(paths):
        if path.exists() and path.resolve() == path and reusable.holds_dependencies(path):
            folders.append(path)
    return folders


def _replace_foreign_code(scratch: Scratch, folder: Path) -> None:
    """Take out the copies of the main checkout's code that came with a dependency folder."""
    name = scratch.relative(folder)
    if folder.name == "node_modules":
        was_linked = str(scratch.project.root / name) in scratch.state.borrowed
        was_copied = was_linked or name in scratch.provisioner.sources
        installed_copies.update_package_copies(folder, scratch.path, scratch.project.root, was_copied=was_copied)
    for package in installed_copies.uninstall_foreign_copies(folder, scratch.redirect.checkouts, scratch.path):
        scratch.progress(
            f"  ({package} is left out of {name}, since it was a copy of another checkout's code; "
            "install it as editable, or in `setup_command`)"
        )


def _stand_in_stamp(scratch: Scratch) -> str:
    return stamps.digest([(path.name, dependencies.stamp(path)) for path in scratch.redirect.installs()])
