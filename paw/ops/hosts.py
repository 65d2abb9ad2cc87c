"""Operations that add, list and remove the other machines on which agents and gates may run."""

import shutil
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from paw.config import edit, hosts, shape
from paw.config.hosts import Host
from paw.config.load import global_path, load
from paw.config.settings import Settings
from paw.errors import Forbidden, PawError, Unreachable, UsageError
from paw.link import calls, dialling, parcels, records, transport, wire
from paw.link.calls import Remote
from paw.ops.operation import operation
from paw.progress import Progress, quietly
from paw.session import host_clearing, host_setup, host_survey, removal
from paw.session.host_survey import Question, Survey
from paw.session.removed import Report, together
from paw.state.caller import Caller
from paw.state.project import Project
from paw.system import environment
from paw.system.run import parallel_map
from paw.system.text import counted, listed


class Described(NamedTuple):
    name: str
    reached_by: str
    agents: int  # of this repository
    max_agents: int
    gate_slots: int
    trouble: str = ""  # why it is out of reach
    survey: Survey | None = None


class Gone(NamedTuple):
    report: Report
    left_behind: Mapping[str, str]  # by folder on the host, what it holds the only copy of
    warnings: Sequence[str]


@operation("human", "writes", "add a host")
def add(
    project: Project | None,
    caller: Caller,
    name: str,
    destination: str | None = None,
    command: Sequence[str] = (),
    *,
    may_ask: bool = False,
    progress: Progress = quietly,
) -> Described:
    """Reach a machine, copy git-paw there, and only then put it in the person's config. A repeat checks it again."""
    try:
        hosts.check_name(name)
    except ValueError as error:
        raise UsageError(f"{error}, and give the destination after it") from error
    settings = _settings(project)
    known = settings.hosts.get(name)
    host = known or Host(ssh=name)
    if destination or command:
        host = host._replace(ssh=destination, command=tuple(command))
    if known and _reached_by(name, host) != _reached_by(name, known):
        raise PawError(f"{name} is {_reached_by(name, known)}; choose another name, or change it in {global_path()}")

    survey = _survey(settings, name, host, may_ask, progress)
    if not known:
        edit.put(global_path(), ("hosts", name), {"command": list(command)} if command else {"ssh": host.ssh})
    if project and not survey.missing:
        _send_repository(Project.find(project.root), name, progress)
    return _described(project, name, host)._replace(survey=survey)


def _send_repository(project: Project, name: str, progress: Progress) -> None:
    """Send what the first agent would otherwise wait for."""
    head = project.git.commit_of("HEAD")
    if head:
        progress(f"Sending {project.name}…")
        Remote(project, name, [head]).run(host_setup.check_out, head, host_setup.of(project, name))


@operation("person", "reads", "list the hosts")
def every(project: Project | None, caller: Caller, check: bool = True) -> list[Described]:
    """List the machines that `host` may name, with what each has. Without `check`, none is asked."""
    settings = _settings(project)

    def describe(name: str) -> Described:
        host = settings.hosts[name]
        described = _described(project, name, host)
        if not check:
            return described
        try:
            return described._replace(survey=_survey(settings, name, host))
        except PawError as error:
            return described._replace(trouble=str(error))

    return parallel_map(describe, list(settings.hosts))


@operation("human", "destroys", "remove a host")
def remove(
    project: Project | None, caller: Caller, name: str, force: bool = False, *, progress: Progress = quietly
) -> Gone:
    """Take git-paw off a machine, and that out of the config.

    With `force`, remove its agents first. If it is out of reach, what the hub last saw of them is kept.
    """
    settings = load(None).settings
    projects = [one for one in Project.known() if records.has_clone(one, name)]
    staffed = {one: [agent for agent in one.agents.all() if agent.host == name] for one in Project.known()}
    branches = [agent.branch for agents in staffed.values() for agent in agents]
    # Agents can be given up even if their host has been taken out of the config by hand.
    host = settings.hosts.get(name) if branches else transport.configured(settings, name)
    if branches and not force:
        raise PawError(
            f"{name} has {counted(len(branches), 'agent')}: {listed(branches)}. Remove them first, or use --force, "
            "which keeps a checkpoint of each even if the machine is gone for good"
        )
    reports = [
        removal.evacuate(one, name, progress) for one, agents in staffed.items() if agents and one.common.exists()
    ]
    for one in projects:
        calls.end_link(one, name)
        records.links(one).delete(name)
        shutil.rmtree(one.folder / "hosts" / name, ignore_errors=True)
    if not host:
        return Gone(together(reports), {}, ["nothing was stopped or deleted on it, since it is not in your config"])

    left_behind = {}
    warnings = []
    try:
        left_behind = _clear(name, host, projects)
    except PawError as error:
        warnings.append(f"nothing was stopped or deleted on it: {error}")
    transport.hang_up(name, host)
    edit.remove(global_path(), ("hosts", name))
    return Gone(together(reports), left_behind, warnings)


def _clear(name: str, host: Host, projects: Sequence[Project]) -> dict[str, str]:
    """Have a host delete these repositories' clones, but none with commits that no ref here keeps."""
    clones = {records.clone_name(project, name): project for project in projects}
    request = host_clearing.Request(not host.command, dict.fromkeys(clones))
    tips = wire.decode(dict[str, list[str]], _ask(name, host, "tips", request))
    held = {clone: _kept_by_refs(project, tips.get(clone, [])) for clone, project in clones.items()}
    staying: dict[str, str] = wire.decode(dict[str, str], _ask(name, host, "clear", request._replace(clones=held)))
    for project in projects:
        records.with_gates(project).delete(name)
    return staying


def _kept_by_refs(project: Project, commits: Sequence[str]) -> list[str] | None:
    """Choose those of these commits that a ref of the repository keeps. Return None if the repository is gone."""
    if not project.common.exists():
        return None
    present = parcels.existing(project.git, commits)
    asked = "".join(f"{commit}\n" for commit in present)
    loose = set(project.git("rev-list", "--stdin", "--not", "--all", input=asked).split()) if present else set()
    return [commit for commit in present if commit not in loose]


def _settings(project: Project | None) -> Settings:
    return project.config if project else load(None).settings


def _described(project: Project | None, name: str, host: Host) -> Described:
    agents = sum(agent.host == name for agent in project.agents.all()) if project else 0
    return Described(name, _reached_by(name, host), agents, host.max_agents, host.gate_slots)


def _reached_by(name: str, host: Host) -> str:
    return " ".join(host.command or ("ssh", host.ssh or name))


def _survey(settings: Settings, name: str, host: Host, may_ask: bool = False, progress: Progress = quietly) -> Survey:
    sent = host_setup.variables(host, environment.inherited())
    question = Question(not host.command, shape.as_table(settings.clis), list(sent))
    survey: Survey = wire.decode(host_survey.Survey, _ask(name, host, "survey", question, may_ask, progress))
    return survey


def _ask(
    name: str, host: Host, method: str, question: object, may_ask: bool = False, progress: Progress = quietly
) -> Any:
    """Put one question to a host, in a session of its own."""
    try:
        with dialling.dial(name, host, _refuse, may_ask, progress) as link:

            def listen() -> None:
                with suppress(Unreachable, OSError):  # the call says that it got no answer
                    link.run()

            threading.Thread(target=listen, daemon=True).start()
            return link.call(method, wire.encode(question))
    except Unreachable as error:
        raise Unreachable(f"{name} is out of reach ({_reached_by(name, host)}): {error}") from error


def _refuse(method: str, argument: Any) -> NoReturn:
    raise Forbidden("a host may ask nothing here")
