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
from paw.session import toolchains
from paw.state import trust
from paw.state.project import Project
from paw.system import checkouts, tmux
from paw.system.run import run, which


def programs(settings: Settings) -> Iterator[Check]:
    """Check git, tmux and curl."""
    yield _program("git", "--version", merge.OLDEST_GIT, "radar, verify and land need")
    yield _program("tmux", "-V", tmux.OLDEST, "sessions need")
    path = which("curl")
    if path:
        yield Check("curl", "ok", path)
    elif settings.broker.enabled:
        yield Check("curl", "fail", "not on PATH; the helper scripts and hooks need it", "Install curl.")


def _program(name: str, flag: str, oldest: tuple[int, ...], purpose: str) -> Check:
    """Check that a program is installed and new enough. `flag` makes it print its version."""
    wanted = f"{name} {oldest[0]}.{oldest[1]} or later"
    path = which(name)
    if not path:
        return Check(name, "fail", "not on PATH", f"Install {wanted}.")
    printed = run([path, flag], check=False, timeout=10).out
    found = re.search(r"(\d+)\.(\d+)\S*", printed)
    if not found:
        return Check(name, "warn", f"{path} gives no version number", f"Make sure that it is {wanted}.")
    version = (int(found[1]), int(found[2]))
    if version < oldest:
        return Check(name, "fail", f"{found[0]}, and {purpose} {wanted}", f"Upgrade {name}.")
    return Check(name, "ok", found[0])


def clis(settings: Settings, project: Project | None) -> Iterator[Check]:
    """Check the AI CLIs that are installed, those that the config names, and how they are set up."""
    available = registry.available(settings)
    names = [profile.name for profile in available]
    if names:
        yield Check("detected CLIs", "ok", ", ".join(names))
    else:
        remedy = "Install one, or register yours with `git paw add-cli`. `git paw demo` needs none."
        yield Check("detected CLIs", "warn", "no AI CLI is on PATH", remedy)
    for profile in available:
        if profile.oldest:
            yield _cli_version(profile)
    for key, name in _configured_clis(settings).items():
        if name and name not in names:
            yield Check(key, "warn", f"the CLI '{name}' was not found", "Install it, or correct the config.")
    if not project:
        return
    changed_scripts = [name for name in helper_files.SCRIPTS if _differs(project, name)]
    for finding in setup.findings(project, changed_scripts):
        yield Check(finding.name, "warn", finding.detail, _as_sentence(finding.remedy))


def _configured_clis(settings: Settings) -> dict[str, str | None]:
    """Map each key of the config that can name a CLI to its value."""
    named = {
        "default_cli": settings.default_cli,
        "default_spec_cli": settings.default_spec_cli,
        "supervisor.cli": settings.supervisor.cli,
    }
    for name, preset in settings.presets.items():
        named[f"presets.{name}.cli"] = preset.cli
    for name, cli in settings.clis.items():
        if cli.command:
            named[f"clis.{name}"] = name
    return named


def _as_sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def _cli_version(profile: Profile) -> Check:
    version = versions.installed(profile) or versions.reported(profile)
    if not version:
        remedy = f"Make sure that it is {versions.shown(profile.oldest)} or later."
        return Check(profile.name, "warn", f"{profile.command} gives no version number", remedy)
    problem = versions.too_old(profile, version)
    if problem:
        return Check(profile.name, "fail", problem, f"Upgrade {profile.display_name}.")
    return Check(profile.name, "ok", versions.shown(version))


def scripts(project: Project) -> Iterator[Check]:
    """Check the helper scripts in the main checkout."""
    return (_script(project, name) for name in helper_files.SCRIPTS)


def _script(project: Project, name: str) -> Check:
    path = project.root / ".git-paw/scripts" / name
    remedy = "Run `git paw init`, which writes it afresh."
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
    """Say whether a helper script is there, and is not the one that this git-paw would write."""
    try:
        content = checkouts.read(project.root, f".git-paw/scripts/{name}")
    except PawError:
        return True
    return content not in (None, helper_files.helper(name).encode())


def supervisor(project: Project) -> Iterator[Check]:
    """Check the gates' commands and the supervisor's script."""
    settings = project.config.supervisor
    commands = {}
    for name in gates.TAGS:
        key = f"{name}_command"
        command = getattr(settings, key) or ""
        if command.strip():
            commands[key] = command.strip()

    if not commands.keys() - {"setup_command"}:
        guess = toolchains.commands(project.root).gates.get("test", "...")
        remedy = f'Set `test_command = "{guess}"` under [supervisor].'
        yield Check("gates", "warn", "no gate is configured, so `land` has nothing to test with", remedy)
    for key, command in commands.items():
        after_setup = "setup_command" in commands and key != "setup_command"
        yield _gate(project, key, command, after_setup)
    if settings.enabled:
        yield _script(project, "sweep.sh")


def _gate(project: Project, key: str, command: str, after_setup: bool) -> Check:
    """Check, without running it, that a gate is a shell command and that its program is installed."""
    complaint = run(["/bin/sh", "-nc", command], check=False).err.strip()
    if complaint:
        return Check(key, "fail", f"`{command}` is not a shell command: {complaint}", "Correct it in the config.")
    program = _program_of(command)
    # What the shell would have to expand first cannot be looked up.
    up_to_program = command.partition(program)[0] + program
    if re.search(r"[$`]|\bPATH=", up_to_program) or _shell_finds(project, program):
        return Check(key, "ok", command)
    if after_setup:
        return Check(key, "warn", f"`{program}` was not found", "Install it, unless setup_command provides it.")
    return Check(key, "fail", f"`{program}` was not found", f"Install it, or correct {key}.")


def _program_of(command: str) -> str:
    """Return a command's first word that is neither an assignment nor a bracket."""
    words = shlex.shlex(command, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    for word in words:
        if not re.match(r"\w+=|\(", word):
            return word
    return ""


def _shell_finds(project: Project, program: str) -> bool:
    """Ask the shell, since it knows its own built-ins."""
    argv = ["/bin/sh", "-c", 'command -v -- "$0"', os.path.expanduser(program)]
    return run(argv, cwd=project.root, check=False).code == 0


def sandbox(project: Project) -> Iterator[Check]:
    """Check that the sandbox, if it is on, can be enforced here."""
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
