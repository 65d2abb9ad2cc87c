"""The names that exist right now, which shell completion offers for an argument's metavar."""

from collections.abc import Callable

from paw.cli.configured import layers
from paw.state.project import Project


def of(metavar: str) -> list[str]:
    """List the values for an argument with this metavar; none for one that takes free text."""
    lister = _LISTERS.get(metavar)
    return lister() if lister else []


def branches(project: Project) -> list[str]:
    """List the branches, latest first. One that is only on a remote goes by its own name, as `start` takes it."""
    refs = project.git("for-each-ref", "--sort=-committerdate", "--format=%(refname)", "refs/heads", "refs/remotes")
    names = []
    for ref in filter(None, refs.split("\n")):
        leading_parts = 2 if ref.startswith("refs/heads/") else 3
        names.append(ref.split("/", leading_parts)[-1])
    return [name for name in dict.fromkeys(names) if name != "HEAD"]


def _agents() -> list[str]:
    agents = Project.find().agents.all()
    return [name for agent in agents for name in (agent.branch, agent.name) if name]


def _refs() -> list[str]:
    refs = Project.find().git.refs("refs/heads", "refs/remotes", "refs/tags")
    return [ref.split("/", 2)[-1] for ref in refs]


def _clis() -> list[str]:
    from paw.ai_clis.registry import available

    return [profile.name for profile in available(layers().settings)]


def _specs() -> list[str]:
    from paw.session.from_specs import pending

    return [spec.id for spec in pending(Project.find()).specs]


_LISTERS: dict[str, Callable[[], list[str]]] = {
    "AGENT": _agents,
    "BRANCH": lambda: branches(Project.find()),
    "REF": _refs,
    "CLI": _clis,
    "CUSTOM_CLI": lambda: list(layers().user.table.get("clis", {})),
    "HOST": lambda: [*layers().settings.hosts, "auto", "local"],
    "PRESET": lambda: list(layers().settings.presets),
    "SPEC": _specs,
}
