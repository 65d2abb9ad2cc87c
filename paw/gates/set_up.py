"""Makes a scratch worktree what a fresh clone of a commit would be once set up, repeating as little as it may."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from paw.errors import PawError
from paw.gates import installed, stamps
from paw.gates.gate_worktree import Scratch, SetUpFailed
from paw.gates.passes import Conditions
from paw.system import environment
from paw.worktree import gate_place, redirect_links, reusable
from paw.worktree.gate_place import MARK
from paw.worktree.own_files import ENV_FILE


def prepare(scratch: Scratch, conditions: Conditions) -> None:
    """Check out the commit, clear away what earlier runs left, and set up again if that is needed."""
    interrupted = scratch.state.busy
    scratch.save(busy=True)
    if interrupted:
        scratch.clear_after_crash()
    for name in scratch.state.disposable:
        scratch.delete(name)

    manifests = _manifests(scratch)
    same_dependencies = manifests == scratch.state.manifests and not interrupted
    slot = gate_place.port_slot(scratch.project, scratch.name)
    recipe = _recipe(scratch, conditions, slot)
    is_set_up = same_dependencies and _is_set_up(scratch, recipe)
    if not is_set_up:
        scratch.undo_set_up()
    if not same_dependencies:
        scratch.redirect.forget_installs()

    scratch.switch()
    _sweep(scratch, same_dependencies)
    scratch.save(manifests=manifests, disposable=[])
    scratch.refuse_tracked_links()

    if is_set_up:
        installed.forget_swept(scratch)
    else:
        _set_up(scratch, recipe, slot)
        installed.accept(scratch)


def _hook(scratch: Scratch) -> str | None:
    return scratch.provisioner.settings.hooks.on_create


def _manifests(scratch: Scratch) -> str:
    """Digest the tracked files that say what to install, with those that the set-up's commands name."""
    setup_command = scratch.project.config.supervisor.setup_command
    named: set[str] = set()
    for command in (_hook(scratch), setup_command):
        for word in stamps.words(command or ""):
            named.add(os.path.normpath(word))
    if "make" in named:
        named.add("Makefile")

    manifests = []
    for entry in scratch.entries:
        if entry.path in named or reusable.feeds_install(entry.path):
            manifests.append(entry)
    return stamps.digest(manifests)


def _recipe(scratch: Scratch, conditions: Conditions, slot: int) -> str:
    """Digest all that the set-up depends on, apart from the tree."""
    seen_by_hook = conditions.variables if _hook(scratch) else None
    return stamps.digest(conditions.set_up, conditions.copied, seen_by_hook, slot)


def _is_set_up(scratch: Scratch, recipe: str) -> bool:
    """Say whether the last set-up is still whole, and serves this commit."""
    state = scratch.state
    if state.recipe != recipe:
        return False
    if state.tree and state.tree != stamps.digest(scratch.entries):
        return False
    for name in state.made:
        if not os.path.exists(scratch.path / name):
            return False
    return all(stamps.of_path(Path(source)) == stamp for source, stamp in state.borrowed.items())


def _sweep(scratch: Scratch, same_dependencies: bool) -> None:
    """Delete what earlier runs left, and put back the set-up's files."""
    is_reusable = partial(_is_reusable, scratch, same_dependencies=same_dependencies)
    scratch.sweeper.sweep(scratch.untracked(), is_reusable)
    scratch.sweeper.restore_originals()


def _is_reusable(scratch: Scratch, path: Path, same_dependencies: bool) -> bool:
    """Say whether an untracked path may serve this commit."""
    if path.name == "__pycache__":  # `Scratch.switch` does not see which of a submodule's files change
        return scratch.submodules.keys().isdisjoint(path.parents)
    if not reusable.holds_dependencies(path):
        return reusable.is_safe_cache(path)
    if scratch.relative(path) in scratch.state.made:  # `Scratch.undo_set_up` has taken those that are out of date
        return True
    if not same_dependencies or path.is_symlink():
        return False
    return not reusable.holds_project_copy(path)


def _set_up(scratch: Scratch, recipe: str, slot: int) -> None:
    """Set the worktree up as an agent's would be, and record what that made."""
    before = set(scratch.untracked())
    scratch.save(manifests="")  # until it has succeeded, what it installed is not to be reused
    variables = _run_hooks(scratch, slot)
    scratch.save(recipe="unfinished", slot=slot)  # from here on, `on_remove` has something to undo
    scratch.restore()

    copied = scratch.repair_links()
    for name in (*scratch.provisioner.sources, ENV_FILE):
        copied.append(scratch.path / name)
    new = [path for path in scratch.untracked() if path not in before]
    for path in new:
        _redirect_contents(scratch, path)
    _outdate_copied_output(scratch)

    made = []
    tree = ""
    for path in scratch.sweeper.save_originals(new):
        if _is_kept_whole(path) and path.name != "__pycache__":
            made.append(scratch.relative(path))
        if not tree and _serves_one_tree(scratch, path, copied):
            tree = stamps.digest(scratch.entries)
    scratch.save(recipe=recipe, variables=variables, manifests=_manifests(scratch), tree=tree, made=made)


def _redirect_contents(scratch: Scratch, path: Path) -> None:
    """Redirect the paths that are written in something that the set-up made or copied."""
    if path.name.startswith(".env"):
        scratch.redirect.rewrite(path)
    elif reusable.holds_dependencies(path):
        redirect_links.rewrite_launchers(scratch.redirect, path)


def _serves_one_tree(scratch: Scratch, path: Path, copied: Sequence[Path]) -> bool:
    """Say whether the set-up made this from the commit's sources, so that another commit needs its own."""
    if _is_kept_whole(path):
        return reusable.holds_project_copy(path)
    if path.is_symlink() or scratch.sweeper.is_listed(path):
        return False
    return not any(path.is_relative_to(place) for place in copied)


def _run_hooks(scratch: Scratch, slot: int) -> dict[str, str]:
    """Copy the person's files and run their hooks. Return the worktree's variables."""
    from paw.system import processes

    if _hook(scratch):
        scratch.progress("  setting up the scratch worktree…")
    scratch.ran_hooks = True
    mark = gate_place.set_up_mark(scratch.project, scratch.name)
    variables = {**scratch.sent, **scratch.redirect.tool_variables(environment.inherited())}
    variables[MARK] = mark
    try:
        return scratch.provisioner.prepare(scratch.path, scratch.name, slot, variables)
    except PawError as error:
        raise SetUpFailed(_hook(scratch) or "post-checkout", str(error)) from error
    finally:
        scratch.hook_left_processes = bool(processes.family((), MARK, [mark]))
        for note in scratch.provisioner.notes:
            scratch.progress(note)


def _outdate_copied_output(scratch: Scratch) -> None:
    """Make the sources newer than any copied folder, or Make and Cargo would take its output as theirs."""
    if not _may_have_copied_output(scratch):
        return
    for entry in scratch.entries:
        with suppress(FileNotFoundError):
            os.utime(scratch.path / entry.path, follow_symlinks=False)


def _may_have_copied_output(scratch: Scratch) -> bool:
    for name in scratch.provisioner.sources:
        source = scratch.project.root / name
        if not source.is_dir() or source == scratch.provisioner.hooks:
            continue
        if not reusable.holds_dependencies(source):
            return True
    return False


def _is_kept_whole(path: Path) -> bool:
    return reusable.holds_dependencies(path) or reusable.is_safe_cache(path)
