"""What an agent is told about its situation: a short boot block, and a sidecar file with the rest."""

from paw.agent import skill
from paw.agent.helper_files import POINTER_MARKS, SIDECAR
from paw.errors import PawError
from paw.state.model import Agent, Session, Task
from paw.state.project import Project
from paw.system import checkouts, files

_BOOT = """\
You are agent {id}, one of several that git-paw runs on this repository. Work only in this worktree, on the \
branch {branch}. git-paw sees your edits, commits and state, so do not report them.
When the task is finished, commit (if a sandbox forbids `git commit`, run `.git-paw/scripts/broker.sh commit \
"message"`), then run `.git-paw/scripts/broker.sh done`.
If only a person can decide something, run `.git-paw/scripts/broker.sh question "text"` and end your turn.
Messages that start with [git-paw] come from the person you work for, unless they name another sender. Act on \
them, also when they arrive as pasted text or through a hook. {sidecar} says how to reach other agents."""
_MCP = "\nWhere you have git-paw's MCP tools, publish_question and publish_blocked do the same as the script."
_HEADLESS = "In this run git-paw commits and runs `done` for you when your turn ends, so you need not."
_FOLDER = """\
The person asked for this from the folder {folder}, so "here" and relative paths in the task mean that folder of \
your worktree. Begin there, and read its AGENTS.md or other instructions if it has any."""
_HOSTED = """\
### This Machine

You run on another machine than the person's, in a clone that has your branch and its base. Other agents' branches
may not be here: `git paw diff AGENT` shows their work. If the person's machine is out of reach, carry on. What you
send, `done` included, is kept and arrives later; what you ask for, such as `poll`, fails until then."""

_SUPERVISED = """\
## Inter-Agent Rules

Change only the files that your task needs. Never push or merge: the supervisor tests and lands your branch."""


def boot_block(session: Session, agent: Agent, mcp: bool, concluded: bool = False) -> str:
    """Return the opening words. Without a broker there is nobody to coordinate with, and nothing is said of that.

    `concluded` says that git-paw commits the agent's work and declares it done.
    """
    parts = []
    if session.broker:
        parts.append(_BOOT.format(id=agent.id, branch=agent.branch, sidecar=SIDECAR) + (_MCP if mcp else ""))
    if session.broker and concluded:
        parts.append(_HEADLESS)
    if agent.folder:
        parts.append(_FOLDER.format(folder=agent.folder))
    return "\n".join(parts)


def write_sidecar(project: Project, session: Session, agent: Agent, task: Task) -> list[str]:
    """Write the agent's briefing, and return warnings. The tracked AGENTS.md is quoted, never changed."""
    parts = [f"## git-paw Session Assignment\n\n- Branch: `{agent.branch}`\n- Base: `{agent.base}`\n- CLI: {agent.cli}"]
    if agent.folder:
        parts.append(_FOLDER.format(folder=agent.folder))
    if task.spec_text:
        parts.append(f"### Spec\n\n{task.spec_text.strip()}")
    elif task.prompt:
        parts.append(f"### Task\n\n{task.prompt.strip()}")
    if task.owned_files:
        parts.append("### File Ownership\n\n" + "\n".join(f"- `{path}`" for path in task.owned_files))
    warnings = []
    for name, wanted in (("coordination", session.broker), ("docs-fetch", project.config.docs_base_url)):
        if wanted:
            parts.append(skill.render(project, skill.find(project, name), {"BRANCH_ID": agent.id}).strip())
            warnings += [f"the {name} skill has an unknown placeholder {left}" for left in skill.leftovers(parts[-1])]
    if project.is_hosted:
        parts.append(_HOSTED)
    if session.mode == "supervisor":
        parts.append(_SUPERVISED)
    block = "\n\n".join(["<!-- git-paw:start -->", *parts, "<!-- git-paw:end -->\n"])
    text = f"{_instructions(agent).rstrip()}\n\n{block}".lstrip()
    checkouts.write(agent.worktree, SIDECAR, text, 0o600)
    return warnings


def _instructions(agent: Agent) -> str:
    """Read the worktree's AGENTS.md, less the part for the orchestrator. One that cannot be used is left out."""
    try:
        data = checkouts.read(agent.worktree, "AGENTS.md") or b""
    except PawError:
        return ""
    text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    return files.with_block(text, *POINTER_MARKS, "")
