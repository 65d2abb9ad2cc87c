"""Works out the settings that `init` offers: those that suit the project, and that no config has yet."""

import re
from typing import NamedTuple

from paw.ai_clis import registry
from paw.session import toolchains
from paw.state.project import Project
from paw.worktree import copies

_LOCAL_FILES = (
    ".env",
    ".env.local",
    ".env.development",
    ".env.development.local",
    ".env.test",
    ".env.test.local",
    ".envrc",
    ".npmrc",
    ".python-version",
    ".tool-versions",
    "mise.local.toml",
    ".mise.local.toml",
)
# Each format is known by a folder. One that is only named `specs` may hold anything.
_SPEC_FOLDERS = {"openspec/changes": "openspec", ".specify": "speckit", "docs/superpowers/plans": "superpowers"}
_GATE_VERBS = {"fmt_check": "Check the format of", "lint": "Lint", "build": "Build", "test": "Test"}
_CHANGELOG = re.compile(r"(changelog|changes|history|news)(\.(md|rst|txt|adoc))?", re.IGNORECASE)
UNION = "gitattributes.union"  # the key of the one offer that is no setting: its value goes in .gitattributes


class Offer(NamedTuple):
    key: str  # dotted
    value: object
    text: str  # what accepting it does


class Found(NamedTuple):
    offers: list[Offer]
    clis: list[str]  # the installed AI CLIs, if none is the default yet
    missing: list[str]  # programs that the project calls for, and that are not installed


def find(project: Project, local: bool = False) -> Found:
    """Read the project, and return what there is to offer. With `local`, nothing that changes a tracked file."""
    config = project.config
    commands = toolchains.commands(project.root)
    offers = []
    base = None if config.base else _remote_base(project)
    if base:
        offers.append(Offer("base", base, f"Start new branches from {base}"))
    names = [] if config.worktree.env.copy else _local_files(project)
    if names:
        offers.append(Offer("worktree.env.copy", names, f"Copy {', '.join(names)} into each worktree"))
    if commands.install and not config.worktree.hooks.on_create:
        text = f"Install with `{commands.install}` in each worktree"
        offers.append(Offer("worktree.hooks.on_create", commands.install, text))

    own_gates = project.layers.repo.table.get("supervisor", {}) if project.layers.repo else {}
    if "test_command" not in own_gates:
        for name, command in commands.gates.items():
            if f"{name}_command" not in own_gates:
                text = f"{_GATE_VERBS[name]} branches with `{command}` before they land"
                offers.append(Offer(f"supervisor.{name}_command", command, text))
    has_gate = config.supervisor.test_command or commands.gates
    if has_gate and config.land.ahead is None and not config.sandbox.enabled:
        text = "Test agents' commits in the background, so that `land` need not wait (this runs their code unasked)"
        offers.append(Offer("land.ahead", True, text))
    if not config.land.regenerate:
        offers += _lock_files(project)
    if not local:
        offers += _changelogs(project)
    if not config.specs:
        offers += _specs(project)
    clis = [] if config.default_cli else [cli.name for cli in registry.available(config)]
    return Found(offers, clis, commands.missing)


def _remote_base(project: Project) -> str | None:
    """Return the remote's default branch, unless the person has work here that agents would then lack."""
    git = project.git
    branch = git.default_branch()
    if not branch:
        return None
    upstream = git.ask("for-each-ref", "--format=%(upstream)", f"refs/heads/{branch}") or ""
    if upstream.startswith("refs/remotes/") and git.commit_of(upstream) and git.is_ancestor("HEAD", upstream):
        return upstream.removeprefix("refs/remotes/")
    return None


def _local_files(project: Project) -> list[str]:
    """List the ignored files of settings, in any folder of the project, unless .worktreeinclude says what to copy."""
    if (project.root / copies.INCLUDE_FILE).exists():
        return []
    ignored = project.git.names("ls-files", "-z", "--others", "--ignored", "--directory", "--exclude-standard")
    return [name for name in ignored if name.rpartition("/")[2] in _LOCAL_FILES]


def _lock_files(project: Project) -> list[Offer]:
    """Offer to regenerate the lock files at the top and one folder down. Deeper ones are mostly fixtures."""
    tracked = project.git.names("ls-files", "-z", "--", ":(glob)*", ":(glob)*/*")
    commands = toolchains.lock_commands(project.root, [path for path in tracked if "*" not in path])
    if not commands:
        return []
    each = [f"{path} with `{command}`" for path, command in commands.items()]
    return [Offer("land.regenerate", commands, f"Settle conflicts in {', and in '.join(each)}")]


def _changelogs(project: Project) -> list[Offer]:
    """Offer git's union merge for a changelog of whose merges no attribute says anything yet."""
    names = []
    for name in project.git.names("ls-files", "-z", "--", ":(glob)*"):
        if not _CHANGELOG.fullmatch(name):
            continue
        _, _, merge = project.git.names("check-attr", "-z", "merge", "--", name)
        if merge == "unspecified":
            names.append(name)
    if not names:
        return []
    text = f"Keep both sides' lines when branches add to {', '.join(names)} (`merge=union` in .gitattributes)"
    return [Offer(UNION, names, text)]


def _specs(project: Project) -> list[Offer]:
    for folder, name in _SPEC_FOLDERS.items():
        if (project.root / folder).is_dir():
            return [Offer("specs.type", name, f"Take tasks from the {name} specs in {folder}")]
    if project.git.ask("grep", "--files-with-matches", "^paw_status:", "--", "specs/*.md"):
        return [Offer("specs.type", "markdown", "Take tasks from the Markdown specs in specs")]
    return []
