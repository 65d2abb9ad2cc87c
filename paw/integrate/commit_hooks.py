"""Runs the commit hooks that `broker.sh commit` had to skip, where the gates run and within the same limits."""

import shlex
from functools import partial

from paw.integrate import blame, gates
from paw.integrate.blame import Blame
from paw.integrate.merge import Step, Work
from paw.session import skipped_hooks
from paw.state.project import Project

GATE_NAME = "commit hook"


def are_due(project: Project, work: Work) -> bool:
    """Say whether some of this work has been committed past a hook."""
    skipped = skipped_hooks.table(project).get(work.branch) or skipped_hooks.among(project, work.commits)
    return bool(skipped) and bool(skipped_hooks.installed(project))


def run(project: Project, runner: gates.Runner, step: Step, flaky: list[gates.Failure]) -> Blame:
    """Run `pre-commit` with all that the branch changes staged, and `commit-msg` on each unchecked message."""
    installed = skipped_hooks.installed(project)
    hook = shlex.join(["git", "-c", f"core.hooksPath={skipped_hooks.folder(project)}", "hook", "run"])
    lines = ["set -e"]
    if "pre-commit" in installed:
        lines.append(f"{hook} pre-commit")
    control = gates.Gate(GATE_NAME, "\n".join(lines))
    if "commit-msg" in installed:
        lines.append("""message=$(mktemp); trap 'rm -f "$message"' EXIT""")
        for commit in skipped_hooks.among(project, step.work.commits):
            lines.append(f'git rev-list -1 --no-commit-header --format=%B {commit} >"$message"')
            lines.append(f'{hook} commit-msg -- "$message"')
    hooks = gates.Gate(GATE_NAME, "\n".join(lines))

    with_change = partial(runner.run_extra, step.work.branch, step.commit, step.onto, hooks, staged_on=step.onto)
    without_change = partial(runner.run_extra, "an empty change", step.onto, step.onto, control)
    failure = with_change()
    if not failure:
        return Blame()
    return blame.confirm(failure, with_change, without_change, flaky)
