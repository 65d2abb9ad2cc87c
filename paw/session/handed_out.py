"""Tasks that come from a list or an issue. Each has a `source`, so that asking again gives it to nobody twice."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from paw.state import tables
from paw.state.model import Agent, Task
from paw.state.project import Project
from paw.system.text import one_line


class Holder(NamedTuple):
    """The agent that has a task, or had it."""

    branch: str
    landed: bool = False


class Sifted(NamedTuple):
    new: list[Task]
    skipped: list[tuple[Task, Holder]]


def of_list(text: str) -> list[Task]:
    """Make a task of each open item of a Markdown list. An item is known by its first line, so details may change."""
    import hashlib

    from paw.specs import todo_list

    tasks = []
    seen: Counter[str] = Counter()
    items = list(dict.fromkeys(todo_list.items(text)))
    copies = Counter(item.text for item in items)
    for item in items:
        words = " ".join(item.headline.casefold().split())
        seen[words] += 1
        if not item.is_open:
            continue
        prompt = item.text
        if copies[item.text] > 1 and item.heading:  # only the heading tells them apart
            prompt += f"\n\n(Listed under: {item.heading})"
        digest = hashlib.sha256(f"{seen[words]} {words}".encode()).hexdigest()
        tasks.append(Task("", prompt=prompt, title=item.headline, source=digest))
    return tasks


def sift(project: Project, tasks: Sequence[Task]) -> Sifted:
    """Set apart the tasks that an agent has, and the list items that have landed."""
    if not any(task.source for task in tasks):
        return Sifted(list(tasks), [])
    holders = project.table(tables.LANDED_ITEMS, Holder).items()
    for task in project.tasks.all():
        if task.source:
            holders[task.source] = Holder(task.group or task.branch)
    new = [task for task in tasks if task.source not in holders]
    skipped = [(task, holders[task.source]) for task in tasks if task.source in holders]
    return Sifted(new, skipped)


def explained(task: Task, holder: Holder) -> str:
    """Say why a task was skipped."""
    title = one_line(task.title, 50)
    if holder.landed:
        return f"'{title}' has landed, as {holder.branch}; `git paw add -p` hands it out again"
    return f"'{title}' already has an agent, {holder.branch}"


def note_leaving(project: Project, agent: Agent) -> None:
    """Remember a list item whose agent has landed and is being removed, since its box may never be ticked."""
    task = project.tasks.get(agent.id)
    if task and task.source and not task.issue and agent.work.landed:
        project.table(tables.LANDED_ITEMS, Holder).put(task.source, Holder(agent.branch, landed=True))
