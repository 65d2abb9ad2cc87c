"""Runs the commit hooks that `broker.sh commit` had to skip, where the gates run and within the same limits."""

import shlex
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from paw.branches import skipped_hooks
from paw.gates import gates, stamps
from paw.land import blame
from paw.land.blame import Blame
from paw.land.merge import Step, Work
from paw.state.project import Project

GATE_NAME = "commit hook"


def are_due(project: Project, work: Work) -> bool:
    """Say whether some of this work has been committed past a hook."""
    skipped = skipped_hooks.table(project).get(work.branch) or skipped_hooks.among(project, work.commits)
    return bool(skipped) and bool(skipped_hooks.installed(project))


def run(project: Project, runner: gates.Runner, step: Step, flaky: list[gates.Failure]) -> Blame:
    """Run `pre-commit` with all that the branch changes staged, and `commit-msg` on each unchecked message."""
    work = step.work
    refusals = skipped_hooks.refusals(project)
    unchecked = skipped_hooks.among(project, work.commits)
    if work.history.must_squash:  # the refused commits will not land
        unchecked = [commit for commit in unchecked if not refusals.get(commit)]
    subject = stamps.digest(step.tree, step.onto, unchecked, _stamp(project))
    with _readable_hooks(project) as folder:
        hooks = _gate(project, folder, unchecked)
        control = _gate(project, folder, [])
        with_change = partial(runner.run_extra, work.branch, step.commit, hooks, step.onto, subject)
        without_change = partial(runner.run_extra, "an empty change", step.onto, control)
        failure = with_change()
        found = blame.confirm(failure, with_change, without_change, flaky) if failure else Blame()

    for commit in unchecked:
        if found.own and found.own.gate.name == GATE_NAME:
            refusals.put(commit, skipped_hooks.Refusal(work.branch))
        elif found == Blame():
            refusals.delete(commit)
    return found


def _stamp(project: Project) -> str:
    """Return what changes when the hooks do, so that a pass can be remembered until then."""
    folder = skipped_hooks.folder(project)
    scripts = [stamps.of_path(place / name) for place in (folder, folder.parent) for name in skipped_hooks.NAMES]
    return stamps.digest(scripts, stamps.of_path(folder), project.git.ask("config", "--get-regexp", r"^hook\."))


@contextmanager
def _readable_hooks(project: Project) -> Iterator[Path]:
    """Yield the hooks folder. The sandbox hides the main checkout, so it gets a copy in the git directory."""
    folder = skipped_hooks.folder(project)
    if not project.config.sandbox.enabled or not folder.is_dir():
        yield folder
        return
    source = folder.parent if folder.name == "_" else folder  # husky's stubs run the scripts above them
    with tempfile.TemporaryDirectory(prefix="paw-hooks-", dir=project.common) as temporary:
        shutil.copytree(source, Path(temporary, source.name), symlinks=True)
        copy = Path(temporary, folder.relative_to(source.parent))
        for name in skipped_hooks.NAMES:
            if (folder / name).is_symlink() and (folder / name).is_file():
                (copy / name).unlink()
                shutil.copy(folder / name, copy / name)
        yield copy


def _gate(project: Project, folder: Path, commits: Sequence[str]) -> gates.Gate:
    """Return the command that runs the hooks on what is staged, and on the messages of these commits."""
    installed = skipped_hooks.installed(project)
    hook = shlex.join(["git", "-c", f"core.hooksPath={folder}", "hook", "run", "--ignore-missing"])
    lines = ["set -e"]
    if "pre-commit" in installed:
        lines.append(f"{hook} pre-commit")
    if "commit-msg" in installed:
        lines.append("""message=$(mktemp); trap 'rm -f "$message"' EXIT""")
        for commit in commits:
            lines.append(f'git rev-list -1 --no-commit-header --format=%B {commit} >"$message"')
            lines.append(f'{hook} commit-msg -- "$message"')
    return gates.Gate(GATE_NAME, "\n".join(lines))
