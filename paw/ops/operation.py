"""What an operation is: a function of a project, a caller and its own arguments, declared with `@operation`.

The declaration checks the caller's authority and finds the agents that are named, so no operation can forget to.
A parameter that is annotated `Agent` or `list[Agent]` may be given names. For `Agent`, None is the caller's own.
A unique part of a name is enough, unless the operation's effect is one that a slip must not cause.
"""

import time
from collections.abc import Callable
from typing import Any, Generic, Literal, NamedTuple, ParamSpec, TypeVar

from paw.errors import PawError
from paw.ops import authority
from paw.ops.authority import Who
from paw.state import names
from paw.state.caller import Caller
from paw.state.model import SUPERVISOR, Agent, agent_id
from paw.state.project import Project

P = ParamSpec("P")
R = TypeVar("R")
Effect = Literal["reads", "writes", "publishes", "destroys"]  # to publish is to land or push
_WANT_WHOLE_NAMES = ("publishes", "destroys")

# The annotations that stand for agents, each with the type in which a door takes their names.
AGENT_TYPES: dict[object, object] = {
    Agent: str,
    Agent | None: str | None,
    list[Agent]: list[str],
    list[Agent] | None: list[str] | None,
}


class Between(NamedTuple):
    """The range of a number, for `Annotated`. A door that describes its parameters passes this on."""

    lowest: int
    highest: int


class Operation(Generic[P, R]):
    """A declared function. It reads `__annotations__` itself, since importing `inspect` would slow every command."""

    def __init__(self, function: Callable[P, R], who: Who, effect: Effect, act: str, beside: bool) -> None:
        self.function = function
        self.who = who
        self.effect = effect
        self.act = act
        self.beside = beside
        self._positional = function.__code__.co_varnames[: function.__code__.co_argcount]
        self._agent_parameters = {
            name: kind for name, kind in function.__annotations__.items() if name != "return" and kind in AGENT_TYPES
        }

    def check(self, project: Project | None, caller: Caller) -> None:
        """Refuse a caller now, before a door asks questions that would be wasted."""
        authority.require(project, caller, self.who, self.act)

    def find(self, project: Project, caller: Caller, given: Agent | str | None) -> Agent:
        """Find an agent as this operation would, for a door that needs it before the call."""
        if given is None:
            return own_agent(project, caller)
        if isinstance(given, Agent):
            is_elsewhere = given.host and project.is_hosted
            return given if is_elsewhere else project.fresh(given)
        agents = project.agents.all()
        agent = names.find(agents, given)
        if not agent and _is_remote_agent(project, caller):
            from paw.ops import relayed

            agents = relayed.everyone(project, caller)
            agent = names.find(agents, given)
        if agent:
            return agent
        if not _names_something_else(project, given):
            agent = names.with_part(agents, given)
        if agent and self.effect in _WANT_WHOLE_NAMES:
            raise PawError(f"no agent '{given}'; this command takes only a whole name, such as {agent.argument}")
        return agent or names.require(agents, given)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        given: dict[str, Any] = dict(zip(self._positional[: len(args)], args, strict=True))
        given.update(kwargs)
        project = given["project"]
        caller = given["caller"]
        self.check(project, caller)
        if project and project.is_hosted and self._is_for_hub(project, caller):
            return self._relay(given)

        targets = []
        for name, kind in self._agent_parameters.items():
            value = given.get(name)
            if isinstance(value, list):
                given[name] = _distinct([self.find(project, caller, one) for one in value])
                targets += given[name]
            elif value is not None or kind is Agent:
                given[name] = self.find(project, caller, value)
                targets.append(given[name])
        if self.who == "family":
            authority.require_family(project, caller, targets, self.act)

        function: Callable[..., R] = self.function
        if self.beside and targets and targets[0].host and targets[0].phase != "queued":
            from paw.link.calls import Remote

            if project.is_hosted:
                raise PawError(f"{targets[0].label} is on {targets[0].host}, which this machine cannot ask")
            return Remote(given.pop("project"), targets[0].host).run(function, **given)
        return function(**given)

    @property
    def name(self) -> str:
        return f"{self.function.__module__.rpartition('.')[2]}.{self.function.__name__}"

    def _is_for_hub(self, project: Project, caller: Caller) -> bool:
        """On a host: say whether this is an agent's call that only the hub can carry out."""
        from paw.ops import relayed

        if self.effect == "publishes":
            raise PawError("this clone works for another machine; land and push from there")
        if not _is_remote_agent(project, caller):
            return False
        if relayed.is_relayed(self.name):
            return True
        if caller.role == "worker" and not relayed.stays_on_host(self.name):
            raise PawError("an agent on a host cannot do this; ask the person to do it on their own machine")
        return False

    def _relay(self, given: dict[str, Any]) -> R:
        from paw.ops import relayed

        project = given.pop("project")
        caller = given.pop("caller")
        kind = self.function.__annotations__["return"]
        result: R = relayed.to_hub(project, caller, own_agent(project, caller), self.name, given, kind)
        return result


def operation(
    who: Who, effect: Effect, act: str = "", beside: bool = False
) -> Callable[[Callable[P, R]], Operation[P, R]]:
    """Declare an operation. `act` names it in a refusal, and is by default the function's name.

    With `beside`, it runs on the machine that has its agent.
    """

    def declare(function: Callable[P, R]) -> Operation[P, R]:
        return Operation(function, who, effect, act or function.__name__.replace("_", " "), beside)

    return declare


def own_agent(project: Project, caller: Caller) -> Agent:
    """Return the agent that is calling, or in whose worktree the caller stands."""
    agent = project.agents.get(caller.speaker)
    if not agent:
        raise PawError("name an agent, or run this inside an agent's worktree")
    return agent


def agent_on_host(project: Project, caller: Caller) -> Agent | None:
    """On the hub: return the calling agent if it is on another machine."""
    agent = project.agents.get(caller.member)
    return agent if agent and agent.host else None


def once(project: Project, caller: Caller, effect: Callable[[], R]) -> R | None:
    """Do this unless the same call has done it: a helper sends again what a dying broker did not confirm."""
    if not caller.call_id:
        return effect()
    with project.db.transaction():
        is_new = project.db.execute("INSERT OR IGNORE INTO calls VALUES (?, ?)", caller.call_id, time.time()).rowcount
        return effect() if is_new else None


def _is_remote_agent(project: Project, caller: Caller) -> bool:
    """Say whether this is a host, and the caller one of the agents that it runs for the hub."""
    return project.is_hosted and project.agents.get(caller.member) is not None


def _names_something_else(project: Project, name: str) -> bool:
    """Say whether this is the whole name of a branch or of a past agent. What is meant for one goes to no other."""
    if name == SUPERVISOR:
        return True
    from paw.session import origins  # few commands get this far

    for branch in origins.bases(project):
        if name in (branch, agent_id(branch)):
            return True
    return f"refs/heads/{name}" in project.git.refs("refs/heads")


def _distinct(agents: list[Agent]) -> list[Agent]:
    return list({agent.id: agent for agent in agents}.values())
