"""Checks of the programs that git-paw runs."""

import os
import re
import shlex
from collections.abc import Iterator

from paw.agent import helper_files
from paw.ai_clis import registry, setup, versions
from paw.ai_clis.profile import Profile
from paw.config.settings import Settings
from paw.doctor.check import Check
from paw.errors import PawError
from paw.gates import gates
from paw.land import merge
from paw.sandbox import confine
from paw.session import guess_gate
from paw.state import trust
from paw.state.project import Project
from paw.system import checkouts, tmux
from paw.system.run import run, which


def programs(settings: Settings) -> Iterator[Check]:
    yield _program("git", "--version", merge.OLDEST_GIT, "radar, verify and land need")
    yield _program("tmux", "-V", tmux.OLDEST, "sessions need")
    if path := which("curl"):
        yield Check("curl", "ok", path)
    elif settings.broker.enabled:
        yield Check("curl", "fail", "not on PATH; the helper scripts and hooks need it", "Install curl.")


def _program(name: str, flag: str, oldest: tuple[int, ...], purpose: str) -> Check:
    wanted = f"{name} {oldest[0]}.{oldest[1]} or later"
    if not (path := which(name)):
        return Check(name, "fail", "not on PATH", f"Install {wanted}.")
    if not (found := re.search(r"(\d+)\.(\d+)\S*", run([path, flag], check=False, timeout=10).out)):
        return Check(name, "warn", f"{path} gives no version number", f"Make sure that it is {wanted}.")
    if (int(found[1]), int(found[2])) < oldest:
        return Check(name, "fail", f"{found[0]}, and {purpose} {wanted}", f"Upgrade {name}.")
    return Check(name, "ok", found[0])


def clis(settings: Settings, project: Project | None) -> Iterator[Check]:
    available = registry.available(settings)
    names = [profile.name for profile in available]
    if names:
        yield Check("detected CLIs", "ok", ", ".join(names))
        yield from (_cli_version(profile) for profile in available if profile.oldest)
    else:
        remedy = "Install one, or register yours with `git paw add-cli`. `git paw demo` needs none."
        yield Check("detected CLIs", "warn", "no AI CLI is on PATH", remedy)
    named = {
        "default_cli": settings.default_cli,
        "default_spec_cli": settings.default_spec_cli,
        "supervisor.cli": settings.supervisor.cli,
        **{f"presets.{name}.cli": preset.cli for name, preset in settings.presets.items()},
        **{f"clis.{name}": name for name, cli in settings.clis.items() if cli.command},
    }
    for key, name in named.items():
        if name and name not in names:
            yield Check(key, "warn", f"the CLI '{name}' was not found", "Install it, or correct the config.")
    if project:
        drifted = [name for name in helper_files.SCRIPTS if _differs(project, name)]
        for found in setup.findings(project, drifted):
            yield Check(found.name, "warn", found.detail, f"{found.remedy[0].upper()}{found.remedy[1:]}.")


def _cli_version(profile: Profile) -> Check:
    version = versions.installed(profile) or versions.reported(profile)
    if not version:
        remedy = f"Make sure that it is {versions.shown(profile.oldest)} or later."
        return Check(profile.name, "warn", f"{profile.command} gives no version number", remedy)
    if problem := versions.too_old(profile, version):
        return Check(profile.name, "fail", problem, f"Upgrade {profile.display_name}.")
    return Check(profile.name, "ok", versions.shown(version))


def scripts(project: Project) -> Iterator[Check]:
    return (_script(project, name) for name in helper_files.SCRIPTS)


def _script(project: Project, name: str) -> Check:
    path, remedy = project.root / ".git-paw/scripts" / name, "Run `git paw init`, which writes it afresh."
    if not path.parent.exists():
        return Check(name, "ok", "not there yet; `git paw start` writes it")
    if not path.is_file():
        return Check(name, "fail", "missing", remedy)
    if not os.access(path, os.X_OK):
        return Check(name, "fail", "not executable", remedy)
    if _differs(project, name):
        return Check(name, "warn", "differs from the one in this git-paw", remedy)
    return Check(name, "ok", "current")


def _differs(project: Project, name: str) -> bool:
    try:
        content = checkouts.read(project.root, f".git-paw/scripts/{name}")
    except PawError:
        return True
    return content not in (None, helper_files.helper(name).encode())


def supervisor(project: Project) -> Iterator[Check]:
    settings = project.config.supervisor
    keys = [f"{name}_command" for name in gates.TAGS]
    commands = {key: command for key in keys if (command := (getattr(settings, key) or "").strip())}
    if not commands.keys() - {"setup_command"}:
        remedy = f'Set `test_command = "{guess_gate.test_command(project.root) or "..."}"` under [supervisor].'
        yield Check("gates", "warn", "no gate is configured, so `land` has nothing to test with", remedy)
    for key, command in commands.items():
        yield _gate(project, key, command, key != "setup_command" and "setup_command" in commands)
    if settings.enabled:
        yield _script(project, "sweep.sh")


def _gate(project: Project, key: str, command: str, after_setup: bool) -> Check:
    if complaint := run(["/bin/sh", "-nc", command], check=False).err.strip():
        return Check(key, "fail", f"`{command}` is not a shell command: {complaint}", "Correct it in the config.")
    words = shlex.shlex(command, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    first = next((word for word in words if not re.match(r"\w+=|\(", word)), "")
    # The shell knows its own built-ins. What it would have to expand first cannot be looked up.
    look_up = ["/bin/sh", "-c", 'command -v -- "$0"', os.path.expanduser(first)]
    if (
        re.search(r"[$`]|\bPATH=", command.partition(first)[0] + first)
        or not run(look_up, cwd=project.root, check=False).code
    ):
        return Check(key, "ok", command)
    if after_setup:
        return Check(key, "warn", f"`{first}` was not found", "Install it, unless setup_command provides it.")
    return Check(key, "fail", f"`{first}` was not found", f"Install it, or correct {key}.")


def sandbox(project: Project) -> Iterator[Check]:
    if not project.config.sandbox.enabled:
        yield Check("sandbox", "ok", "off; agents run with your own permissions")
        return
    try:
        trust.settings(project, "sandbox")
        confine.check(project)
    except trust.Untrusted:
        yield Check("sandbox", "warn", "not tried, since its settings await consent", "Run `git paw config trust`.")
    except PawError as error:
        yield Check("sandbox", "fail", str(error), "Put that right, or set `enabled = false` under [sandbox].")
    else:
        yield Check("sandbox", "ok", "on, and this machine can enforce it")
