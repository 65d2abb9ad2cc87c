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
_FOLDER_VARIABLES = ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", *home.VARIABLES)
_DRIVERS = r"^(filter\..+\.(clean|smudge|process)|merge\..+\.driver|diff\..+\.(textconv|command))$"


def check(project: Project) -> None:
    """Raises if the sandbox is switched on and cannot be enforced."""
    if not project.config.sandbox.enabled:
        return
    for name in _SEARCH_PATHS:
        if (value := os.environ.get(name)) and not all(map(os.path.isabs, value.split(os.pathsep))):
            raise PawError(
                f"{name} has an empty or relative entry, so git-paw would run what an agent left in its worktree "
                f"outside the sandbox; take that entry out of {name}"
            )
    _check_drivers(project)
    trial = run(backends.command(Grants(project, os.environ).prepare(), ["true"]), cwd="/", check=False)
    if trial.code:
        reason = trial.err.strip().rpartition("\n")[2]
        raise PawError(f"the sandbox does not work on this machine ({reason}). {backends.remedy()}")


def agent(project: Project, agent: Agent, argv: Sequence[str], env: dict[str, str]) -> list[str]:
    """The command that runs an agent's CLI. `env` is the pane's, and is changed to suit."""
    # Codex's own sandbox cannot be relied on to start inside another, so ours stands in for it.
    words = [
        "danger-full-access" if pair == ("--sandbox", "workspace-write") else pair[1] for pair in pairwise(["", *argv])
    ]
    grants = _grants(project, agent, env)
    assert grants.cli
    return grants.cli.with_shared_logins(_confined(project, grants, words, env))


def gate(
    project: Project, worktree: Path, argv: Sequence[str], env: dict[str, str], additions: Additions | None = None
) -> list[str]:
    """The command that runs `argv` on an agent's code in `worktree`; `argv` itself if the sandbox is off.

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
    """What an agent gets at its next launch; with none, what holds for all."""
    task = agent and project.tasks.get(agent.id)
    env = {**(agent.environment if agent else os.environ), **(task.env if task else {})}
    return (_grants(project, agent, env) if agent else Grants(project, env)).policy()


def _grants(project: Project, agent: Agent, env: dict[str, str]) -> Grants:
    grants = Grants(project, env)
    grants.add_agent(agent)
    grants.add_program(registry.require(project.config, agent.cli).command)
    return grants


def _confined(project: Project, grants: Grants, argv: Sequence[str], env: dict[str, str]) -> list[str]:
    inside = {"GIT_PAW_SANDBOX": "1"}
    if backends.MACOS:  # which cannot give it a /tmp of its own
        scratch = project.folder / "agents" / env.get("GIT_PAW_AGENT_ID", "gates") / "tmp"
        grants.add("write", "this is its temporary folder", [scratch], make=True)
        inside |= dict.fromkeys(("TMPDIR", "CLAUDE_CODE_TMPDIR"), str(scratch))
    made = grants.prepare()
    if grants.cli:
        inside |= grants.cli.home.variables
    if backends.MACOS and grants.cli:
        inside |= mirror.build(made, scratch / "home", env, _FOLDER_VARIABLES)
        stand_ins = {str(rule.path): str(rule.source) for rule in made.rules.values() if rule.source}
        argv = [stand_ins.get(word, word) for word in argv]
    # The pane's script runs outside with this environment, and must find no program that an agent wrote.
    for name in _SEARCH_PATHS:
        entries = env[name].split(os.pathsep) if env.get(name) else []
        safe = [one for one in entries if os.path.isabs(one) and made.rule(Path(one).resolve()).access != "write"]
        if safe != entries:
            inside[name], env[name] = env[name], os.pathsep.join(safe)
    return backends.command(made, ["/usr/bin/env", *(f"{name}={value}" for name, value in inside.items()), *argv])


def _check_drivers(project: Project) -> None:
    """An agent's .gitattributes picks among these, and git-paw's git then runs them in its worktree."""
    trusted = ("lfs", *project.config.sandbox.trusted_drivers)
    for key in project.git.run("config", "--name-only", "--get-regexp", _DRIVERS).out.splitlines():
        if (name := key.partition(".")[2].rpartition(".")[0]) not in trusted:
            raise PawError(
                f"git's {key} would run in agents' worktrees, outside the sandbox. If it runs no code that it "
                f'finds there, add "{name}" to `[sandbox] trusted_drivers`'
            )
