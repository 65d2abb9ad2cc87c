"""Which branches a landing takes, where to, and in what order."""

import graphlib
import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from paw.errors import PawError, UsageError
from paw.integrate import merge
from paw.integrate.merge import Work
from paw.mail import board, log, protocol
from paw.session import presence, snapshot
from paw.session.presence import AgentView
from paw.state.model import Agent, Task, agent_id
from paw.state.project import Project
from paw.system.git import Git
from paw.system.run import in_parallel
from paw.system.text import counted


class Skipped(NamedTuple):
    branch: str
    detail: str
    held: bool = False  # it was to land, and something that is not its fault stopped it


class Choice(NamedTuple):
    tips: list[tuple[Agent, str]]
    skipped: list[Skipped]
    warnings: list[str]


def choose(project: Project, named: Sequence[Agent] | None, only_done: bool) -> Choice:
    """An agent that is named lands what it has committed, whatever it is doing now."""
    views, refs = presence.look(project).views, project.git.refs("refs/heads")
    if named is not None:
        views = [view for view in views if view.agent.id in {agent.id for agent in named}]
    asking = {question.agent_id for question in board.questions(project).all()}
    choice, ready = Choice([], [], []), []
    for view in views:
        agent, tip = view.agent, refs.get(f"refs/heads/{view.agent.branch}", "")
        if why := _not_ready(view, tip, named is not None, only_done, agent.id in asking):
            choice.skipped.append(Skipped(agent.branch, why, named is not None and not only_done))
        elif name := _unpublished_submodule(project, agent, tip):
            detail = f"it points {name} at a commit that only its own worktree has; push that commit first"
            choice.skipped.append(Skipped(agent.branch, detail, True))
        else:
            ready.append((agent, tip))
    unsaved: dict[str, str] = {}
    in_parallel([partial(_note_unsaved, project, agent, unsaved) for agent, _ in ready if not only_done])
    for agent, tip in ready:
        if agent.id in unsaved and named is None:
            choice.skipped.append(Skipped(agent.branch, f"it has {unsaved[agent.id]}\n{_commit_hint(agent)}"))
            continue
        if agent.id in unsaved:
            choice.warnings.append(
                f"{agent.branch} has {unsaved[agent.id]}; only its commits land. {_commit_hint(agent)}"
            )
        choice.tips.append((agent, tip))
    return choice


def _commit_hint(agent: Agent) -> str:
    return f'To have it commit: git paw tell {agent.id} "Commit your work"'


def _not_ready(view: AgentView, tip: str, named: bool, only_done: bool, asking: bool) -> str | None:
    if view.state == "queued":
        return "it has not started"
    if not tip:
        return "its branch is gone"
    if view.agent.done_tip == tip or (named and not only_done):
        return None
    if only_done:
        return "it has not declared its present commit done"
    if asking:
        return "it has an open question"
    if view.state in ("idle", "exited", "stopped", "landed"):
        return None
    return f"its state is {view.state}, and it has not said that it is done; name it to land it"


def _unpublished_submodule(project: Project, agent: Agent, tip: str) -> str | None:
    if not (agent.worktree / ".gitmodules").exists():
        return None
    changes = project.git.ask(
        "diff", "--raw", "-z", "--no-abbrev", "--no-renames", f"{project.base_ref(agent)}...{tip}"
    )
    for commit, name in re.findall(r" 160000 \w+ (\w+) \w\0([^\0]*)", changes or ""):
        asked = ("rev-list", "-1", commit, "--not", "--remotes")
        if (agent.worktree / name / ".git").exists() and Git(agent.worktree / name).ask(*asked):
            return str(name)
    return None


def _note_unsaved(project: Project, agent: Agent, unsaved: dict[str, str]) -> None:
    try:
        if agent.worktree.exists() and (changed := snapshot.of(project, agent, hidden=False).changed):
            unsaved[agent.id] = counted(len(changed), "uncommitted change")
    except PawError as error:
        unsaved[agent.id] = f"a worktree that cannot be read ({error})"


def target_of(project: Project, tips: Sequence[tuple[Agent, str]], into: str | None) -> str | None:
    """None if there is nothing to land, and so no way to tell."""
    if into:
        if not project.git.ask("show-ref", "--verify", f"refs/heads/{(name := into.removeprefix('refs/heads/'))}"):
            raise UsageError(f"--into takes a local branch, and '{into}' is not one")
        return name
    bases = {agent.base for agent, _ in tips}
    if len(bases) > 1:  # only those that have something to land have a say
        heads = ((agent, tip, project.base_ref(agent)) for agent, tip in tips)
        bases = {agent.base for agent, tip, head in heads if merge.work_of(project, agent, tip, head).commits}
    if len(bases) > 1:
        raise UsageError(
            f"these agents have different bases ({', '.join(sorted(bases))}); "
            "name those of one base, or choose the target with --into"
        )
    if bases and not project.git.tip(base := min(bases)):
        raise UsageError(f"the base {base} is not a local branch; choose the target with --into")
    return min(bases, default=None)


def needs(project: Project, works: Sequence[Work]) -> dict[str, list[Agent]]:
    """By agent id, the others that it cannot land without: it was to wait for them, or it holds their commits."""
    found = {}
    for work in works:
        after, older = (set((project.tasks.get(work.agent.id) or Task("")).after), set(work.commits) - {work.tip})
        found[work.agent.id] = [
            other
            for other, tip, *_ in works
            if other != work.agent and (tip in older or after & {other.id, other.branch, other.name, other.spec_id})
        ]
    return found


def ordered(project: Project, works: Sequence[Work], needed: dict[str, list[Agent]]) -> list[Work]:
    """Oldest agent first, but each after those that it needs or has said that it is blocked on."""
    by_id = {work.agent.id: work for work in works}
    firm = {name: [other.id for other in needed[name]] for name in by_id}
    wished = {name: list(before) for name, before in firm.items()}
    for entry in log.latest(project.db, log.PAGE, ["agent.blocked"]):
        if entry.sender in by_id and (source := agent_id(protocol.fields(entry.envelope)["from"])) in by_id:
            wished[entry.sender].append(source)
    for graph in (wished, firm):  # agents that wait on each other are tested together, in any order
        try:
            return [by_id[name] for name in graphlib.TopologicalSorter(graph).static_order()]
        except graphlib.CycleError:
            continue
    return list(works)
