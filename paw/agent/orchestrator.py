"""What the orchestrator, the person's own AI session in the main checkout, is given to read."""

import os

from paw.agent import helper_files, skill
from paw.agent.helper_files import SIDECAR
from paw.errors import PawError
from paw.specs import query
from paw.state.model import Session
from paw.state.project import Project
from paw.system import checkouts, files
from paw.worktree import own_files

SKILLS = own_files.SKILL_PATHS
_DOCUMENTS = {
    "constitution": "Constitution",
    "adr": "Decision records",
    "test_strategy": "Test strategy",
    "security": "Security checklist",
    "dod": "Definition of done",
    "docs": "Documentation",
    "readme": "README",
}
_UNATTENDED = """\
## Unattended

Nobody is watching this session. git-paw's drive loop follows the agents and leaves each judgement call in \
your inbox. Settle what the specs and documents settle, without asking for confirmation. Leave the rest, \
and every permission prompt, for the person, and keep the other agents moving."""


def export(project: Project) -> list[str]:
    """Write the skills and the session's context. Returns warnings."""
    if foreign := helper_files.foreign_scripts(project.root):
        raise PawError(
            f"{foreign[0]} is not git-paw's own, and the orchestrator would run it; `git paw init` writes it afresh"
        )
    helper_files.require_untracked(project, SIDECAR)
    _, warnings = write_skills(project)
    checkouts.write(project.root, SIDECAR, context(project, project.require_session()), 0o600)
    return warnings


def write_skills(project: Project) -> tuple[dict[str, bool], list[str]]:
    """Returns, for each skill's path, whether it changed; and warnings."""
    settings = project.config.supervisor
    values = {
        "BRANCH_ID": "supervisor",
        "TELL_MODE": settings.tell.mode,
        "INVENTORY_MAX_AGE_SECONDS": str(settings.tell.inventory_max_age_seconds),
        "AUTO_REVERT": str(settings.auto_revert).lower(),
        "ROLE_GATING": project.config.opsx.role_gating,
    }
    changed, warnings = {}, []
    for name, path in SKILLS.items():
        found = skill.find(project, name)
        body = skill.render(project, found, values).lstrip("\n")
        warnings += [f"the {name} skill has an unknown placeholder {left}" for left in skill.leftovers(body)]
        about = (found.description or f"git-paw's {name} skill").replace("'", "''")
        text = f"---\nname: {name}\ndescription: '{about}'\n---\n{body}"
        changed[path] = checkouts.write(project.root, path, text)
    return changed, warnings


def context(project: Project, session: Session) -> str:
    broker = (
        f"{session.origin}. The scripts know the way in; `git paw broker url` prints your private URL"
        if session.broker
        else "switched off. The scripts work without it"
    )
    parts = [
        "# git-paw orchestrator context",
        f"You orchestrate from the main checkout. Read `{SKILLS['orchestrator']}` and follow it.",
        f"- Session: `{session.name}`\n"
        f"- Broker: {broker}.\n"
        "- Your script: `.git-paw/scripts/sweep.sh`\n"
        "- The agents' script, which also serves topics and the store: `.git-paw/scripts/broker.sh`\n"
        f"- Agents, worktrees and panes: `.git-paw/sessions/{session.name}.json`",
    ]
    if documents := _documents(project):
        parts += ["## Governance documents", "Hold the agents' work to these.", documents]
    if session.unattended:
        parts.append(_UNATTENDED)
    return "\n\n".join(parts) + "\n"


def _documents(project: Project) -> str:
    from_speckit = any(task.spec_format == "speckit" for task in project.tasks.all())
    constitution = query.constitution(project.root, project.config, "speckit" if from_speckit else None)
    paths = project.config.governance._replace(constitution=constitution)._asdict()
    named = {title: paths[key] for key, title in _DOCUMENTS.items() if paths[key]}
    return "\n".join(f"- {title}: `{path}`" for title, path in named.items() if _may_name(project, path))


def _may_name(project: Project, path: str) -> bool:
    """Say whether the orchestrator may be sent to read this. A clone may name only its own files."""
    if path in project.layers.user.table.get("governance", {}).values() and path.startswith(("/", "~", "../")):
        return True
    try:
        files.inside(project.root, os.path.expanduser(path))
    except files.LeadsOutside:
        return False
    return True
