"""Puts agents, and the commands that run their code, in the sandbox. What cannot be enforced is refused."""

import os
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from paw.ai_clis import home, registry
from paw.config.sandbox import Additions
from paw.errors import PawError
from paw.sandbox import backends, mirror
from paw.sandbox.backends import Policy
from paw.sandbox.grants import Grants
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.run import run

_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH")
_LOADED_LIBRARIES = ("LD_PRELOAD", "LD_AUDIT")  # the sandbox's own program would run these, outside it
_FOLDER_VARIABLES = ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", *home.VARIABLES)
_DRIVERS = r"^(filter\..+\.(clean|smudge|process)|merge\..+\.driver|diff\..+\.(textconv|command))$"


def check(project: Project) -> None:
    """Refuse a sandbox that is switched on and cannot be enforced."""
    if not project.config.sandbox.enabled:
        return
    _check_search_paths()
    _check_drivers(project)
    rules = Grants(project, os.environ).prepare()
    trial = run(backends.command(rules, ["true"]), cwd="/", check=False)
    if trial.code:
        reason = trial.err.strip().rpartition("\n")[2]
        raise PawError(f"the sandbox does not work on this machine ({reason}). {backends.remedy()}")


def agent(project: Project, agent: Agent, argv: Sequence[str], env: dict[str, str]) -> list[str]:
    """Return the command that runs an agent's CLI. `env` is the pane's, and is changed to suit."""
    grants = _grants(project, agent, env)
    assert grants.cli
    command = _confined(project, grants, _without_inner_sandbox(argv), env)
    return grants.cli.with_shared_logins(command)


def _without_inner_sandbox(argv: Sequence[str]) -> list[str]:
    """Switch off Codex's own sandbox, which cannot be relied on to start inside another."""
    words = list(argv)
    for position, pair in enumerate(pairwise(argv)):
        if pair == ("--sandbox", "workspace-write"):
            words[position + 1] = "danger-full-access"
    return words


def gate(
    project: Project, worktree: Path, argv: Sequence[str], env: dict[str, str], additions: Additions | None = None
) -> list[str]:
    """Return the command that runs `argv` on an agent's code in `worktree`; `argv` itself if the sandbox is off.

    `env` must be the command's whole environment, and is changed to suit.
    """
    if not project.config.sandbox.enabled:
        return list(argv)
    check(project)
    env.pop("GIT_PAW_BROKER_URL", None)
    grants = Grants(project, env, additions)
    grants.add_worktree(worktree)
    grants.add_program(argv[0])
    return _confined(project, grants, argv, env)


def policy(project: Project, agent: Agent | None) -> Policy:
    """Work out what an agent gets at its next launch; with none, what holds for all."""
    if not agent:
        return Grants(project, os.environ).policy()
    env = dict(agent.environment)
    task = project.tasks.get(agent.id)
    if task:
        env.update(task.env)
    return _grants(project, agent, env).policy()


def _grants(project: Project, agent: Agent, env: dict[str, str]) -> Grants:
    grants = Grants(project, env)
    grants.add_agent(agent)
    grants.add_program(registry.require(project.config, agent.cli).command)
    return grants


def _confined(project: Project, grants: Grants, argv: Sequence[str], env: dict[str, str]) -> list[str]:
    """Wrap a command in the sandbox, with the variables that it has only inside."""
    inside = {"GIT_PAW_SANDBOX": "1"}
    scratch = project.agent_folder(env.get("GIT_PAW_AGENT_ID", "gates")) / "tmp"
    if backends.MACOS:  # which cannot give it a /tmp of its own
        grants.add("write", "this is its temporary folder", [scratch], make=True)
        inside["TMPDIR"] = str(scratch)
        inside["CLAUDE_CODE_TMPDIR"] = str(scratch)
    made = grants.prepare()
    if grants.cli:
        inside |= grants.cli.home.variables
    if backends.MACOS and grants.cli:
        inside |= mirror.build(made, scratch / "home", env, _FOLDER_VARIABLES)
        argv = _with_real_paths(made, argv)
    inside |= _narrow_search_paths(made, env)
    for name in _LOADED_LIBRARIES:
        if name in env:
            inside[name] = env.pop(name)
    assignments = [f"{name}={value}" for name, value in inside.items()]
    return backends.command(made, ["/usr/bin/env", *assignments, *argv])


def _with_real_paths(made: Policy, argv: Sequence[str]) -> list[str]:
    """Replace each argument that names a file which bubblewrap would have mounted from elsewhere."""
    sources = {}
    for rule in made.rules.values():
        if rule.source:
            sources[str(rule.path)] = str(rule.source)
    return [sources.get(word, word) for word in argv]


def _narrow_search_paths(made: Policy, env: dict[str, str]) -> dict[str, str]:
    """Take writable folders out of PATH and its like, and return the whole values for use inside.

    The pane's script runs outside with this environment, and must find no program that an agent wrote.
    """
    whole = {}
    for name in _SEARCH_PATHS:
        if not env.get(name):
            continue
        entries = env[name].split(os.pathsep)
        safe = [entry for entry in entries if _is_beyond_reach(made, entry)]
        if safe != entries:
            whole[name] = env[name]
            env[name] = os.pathsep.join(safe)
    return whole


def _is_beyond_reach(made: Policy, folder: str) -> bool:
    if not os.path.isabs(folder):
        return False
    return made.rule(Path(folder).resolve()).access != "write"


def _check_search_paths() -> None:
    for name in _SEARCH_PATHS:
        value = os.environ.get(name)
        if value and not all(map(os.path.isabs, value.split(os.pathsep))):
            raise PawError(
                f"{name} has an empty or relative entry, so git-paw would run what an agent left in its worktree "
                f"outside the sandbox; take that entry out of {name}"
            )


def _check_drivers(project: Project) -> None:
    """Refuse git drivers. An agent's .gitattributes picks among them, and git-paw's git then runs them."""
    trusted = ("lfs", *project.config.sandbox.trusted_drivers)
    listing = project.git.run("config", "--name-only", "--get-regexp", _DRIVERS)
    for key in listing.out.splitlines():
        _, _, after_section = key.partition(".")
        name, _, _ = after_section.rpartition(".")
        if name not in trusted:
            raise PawError(
                f"git's {key} would run in agents' worktrees, outside the sandbox. If it runs no code that it "
                f'finds there, add "{name}" to `[sandbox] trusted_drivers`'
            )
