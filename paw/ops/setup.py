"""Operations that set a repository up: git-paw's own files, and its entries in an AI CLI's settings."""

from typing import NamedTuple

from paw.ai_clis import setup as cli_settings
from paw.config.load import REPO_CONFIG
from paw.errors import PawError
from paw.gates import gates
from paw.ops import authority
from paw.ops.operation import operation
from paw.progress import Progress, quietly
from paw.session import initialise, offers
from paw.state.caller import Caller
from paw.state.project import Project


class Survey(NamedTuple):
    has_config: bool
    found: offers.Found
    can_allow_helpers: bool  # whether `setup-cli claude --allowlist` has something to do


class Initialised(NamedTuple):
    changes: dict[str, str]  # "Created" or "Updated", by path from the root
    warnings: list[str]
    advice: list[str]


@operation("owner", "reads", "run init")
def survey(project: Project, caller: Caller, local: bool = False) -> Survey:
    """Refuse an `init` that could not be finished, and find out what it has to ask."""
    initialise.check(project)
    found = offers.find(project, local or initialise.is_local(project))
    return Survey(initialise.has_config(project), found, _can_allow_helpers(project, caller))


@operation("owner", "writes", "run init")
def init(
    project: Project,
    caller: Caller,
    settings: dict[str, object],
    governance: bool = False,
    surface: str | None = None,
    local: bool = False,
) -> Initialised:
    """Write the repository's helper scripts and skills, and put `settings` in its config."""
    governed: dict[str, str] = {}
    advice: list[str] = []
    if governance:
        authority.require(project, caller, "governor", "set up governance")
        governed, advice = _set_up_governance(project, surface)
    changes, warnings = initialise.initialise(project, settings, local)
    if changes.get(REPO_CONFIG) == "Created" and not governed and not initialise.is_local(project):
        advice.append(f"Commit {REPO_CONFIG}, AGENTS.md and .gitignore, to share them.")
    if initialise.ATTRIBUTES in changes:
        advice.append(f"Commit {initialise.ATTRIBUTES}: merges follow it only once it is committed.")
    return Initialised(changes | governed, warnings, advice)


@operation("owner", "writes", "run init")
def try_gates(project: Project, caller: Caller, *, progress: Progress = quietly) -> gates.Failure | None:
    """Run the gates on the main checkout's last commit, and return the first that fails."""
    label = project.git.current_branch() or "HEAD"
    return gates.Runner(project, gates.configured(project), progress).check(label, "HEAD")


@operation("owner", "reads", "change a CLI's settings")
def plan_allowlist(project: Project, caller: Caller, cli: str, undo: bool = False) -> cli_settings.Plan:
    """Work out which rules would be added to a CLI's settings, or with `undo` taken out of them."""
    if caller.here != project.root:
        raise PawError(f"setup-cli does not run in a linked worktree; run it in the main checkout, {project.root}")
    if undo:
        return cli_settings.plan_undo(project, cli, ["allowlist"])
    return cli_settings.plan(project, cli, ["allowlist"])


@operation("owner", "writes", "change a CLI's settings")
def apply_allowlist(project: Project, caller: Caller, plan: cli_settings.Plan) -> None:
    """Write a plan into the CLI's settings."""
    cli_settings.apply(project, plan)


def _can_allow_helpers(project: Project, caller: Caller) -> bool:
    if caller.here != project.root:
        return False
    try:
        return cli_settings.plan(project, "claude", ["allowlist"]).needed
    except PawError:  # Claude Code is not installed, or its settings are not for git-paw to change
        return False


def _set_up_governance(project: Project, surface: str | None) -> tuple[dict[str, str], list[str]]:
    from paw.caws import setup  # it loads YAML

    amendable = (".gitignore", *setup.SURFACES.values())
    existed = [name for name in amendable if (project.root / name).exists()]
    written, advice = setup.initialise(project, surface)
    changes = {name: "Updated" if name in existed else "Created" for name in written}
    return changes, list(advice)
