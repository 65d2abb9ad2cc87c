"""Turns specs, of any format, into the tasks of a plan."""

from collections.abc import Sequence
from typing import NamedTuple

from paw.specs import discover, shelf
from paw.specs.model import Spec
from paw.state.model import Task
from paw.state.project import Project


class Chosen(NamedTuple):
    tasks: list[Task]
    warnings: list[str]


def pending(project: Project, format_override: str | None = None, names: Sequence[str] = ()) -> discover.Discovery:
    """Find the pending specs that `names` stand for, or all of them."""
    config = project.config
    if (format_override or shelf.format_of(project.root, config)) == "caws":  # claims decide what is free
        from paw.specs.formats import caws

        specs, problems = caws.unclaimed(project, shelf.branch_prefix(config))
        return discover.choose(specs, problems, names)
    return discover.discover(project.root, config, format_override, names)


def tasks(project: Project, specs: Sequence[Spec], cli: str | None, force: bool = False) -> Chosen:
    """Make a task of each spec. Its CLI is None where neither `cli`, the spec nor the config names one."""
    warnings = []
    uncommitted = [] if force else discover.uncommitted(project.git, specs)
    if uncommitted:
        warnings.append(
            f"uncommitted specs: {', '.join(uncommitted)}. Their agents get the whole text, "
            "but their worktrees will not have the files; --force silences this."
        )
    default_cli = project.config.default_spec_cli
    chosen = [spec.task(cli or spec.cli or default_cli) for spec in specs]
    return Chosen(chosen, warnings)
