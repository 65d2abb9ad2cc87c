"""What a host's clone gets of the person's settings. Nothing goes that lacks consent, or that only the hub acts on."""

import base64
import json
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from paw.ai_clis import registry
from paw.config import shape
from paw.config.hosts import Host
from paw.errors import PawError
from paw.link import transport
from paw.session import host_git, host_keeping, machine, preflight
from paw.state.project import Project
from paw.system import checkouts, files
from paw.system.git import NO_HOOKS
from paw.worktree.setup import Provisioner

MAX_COPIED_BYTES = 16 << 20
CHECKOUT_SECONDS = 3600
_SENT = ("clis", "docs_base_url", "governance", "land", "logging", "mcp", "mcp_servers", "mouse", "sandbox", "specs")


class Copy(NamedTuple):
    data: str  # in base64
    executable: bool


class Setup(NamedTuple):
    settings: dict[str, Any]
    git: host_git.Habits
    copies: Mapping[str, Copy]  # by path in the main checkout
    rules: Mapping[str, str] | None  # of governance


def of(project: Project, name: str) -> Setup:
    """On the hub: gather what this host is to get."""
    host = transport.configured(project.config, name)
    sources = Provisioner(project).sources if host.copy_files else []
    return Setup(_settings(project, sources), host_git.of(project), _copies(project, sources), rules(project))


def rules(project: Project) -> dict[str, str] | None:
    """On the hub: return the files of `.caws/` that a host needs, if there is governance."""
    if not project.governed:
        return None
    from paw.caws import hosted

    return hosted.rules(project)


def adopt_rules(project: Project, texts: Mapping[str, str] | None) -> None:
    """On a host: put in force what `rules` has returned."""
    if texts is None:
        return
    from paw.caws import hosted

    hosted.adopt(project, texts)


def _settings(project: Project, sources: list[str]) -> dict[str, Any]:
    table = shape.as_table(project.config)
    settings = {key: table[key] for key in _SENT if key in table}
    settings["supervisor"] = table["supervisor"] | {"learnings": False}
    settings["worktree"] = table["worktree"] | {"env": {"copy": sources}}
    settings["layout"] = {"mode": "windows"}
    settings["notifications"] = {"enabled": False}
    settings["opsx"] = {"role_gating": "off"}
    return settings


def _copies(project: Project, sources: list[str]) -> dict[str, Copy]:
    copies = {}
    size = 0
    for source in sources:
        top = project.root / source
        for path in [top, *top.rglob("*")]:
            if not path.is_file() or (path != top and path.is_symlink()):
                continue
            size += path.stat().st_size
            if size > MAX_COPIED_BYTES:
                raise PawError(f"the files to copy to a host pass {MAX_COPIED_BYTES >> 20} MiB at {source}; list fewer")
            data = base64.b64encode(path.read_bytes()).decode()
            copies[str(path.relative_to(project.root))] = Copy(data, os.access(path, os.X_OK))
    return copies


def variables(host: Host, env: Mapping[str, str]) -> dict[str, str]:
    """Choose those of the caller's variables that a host's settings name."""
    return {name: env[name] for name in host.env if name in env}


def apply(project: Project, setup: Setup) -> None:
    """On a host: put the hub's settings in force."""
    machine.claim(project)  # the clone is for this host alone, and a container gets a new name at each start
    host_git.apply(project, setup.git)
    files.write(project.hub_file, json.dumps(setup.settings), 0o600)
    project.reload()


def check_out(project: Project, commit: str, setup: Setup) -> None:
    """On a host: give the clone's main checkout the hub's files. Nobody works there, and no branch is checked out."""
    with project.lock("checkout", CHECKOUT_SECONDS):
        if project.git.commit_of("HEAD") != commit:
            host_git.apply(project, setup.git)
            host_keeping.before_checkout(project)
            project.git(*NO_HOOKS, "checkout", "--quiet", "--force", "--detach", commit, timeout=CHECKOUT_SECONDS)
        for name, copy in setup.copies.items():
            checkouts.write(project.root, name, base64.b64decode(copy.data), 0o700 if copy.executable else 0o600)
        adopt_rules(project, setup.rules)


def require_cli(project: Project, setup: Setup, cli: str) -> None:
    """On a host: refuse a launch of this CLI that could not work."""
    apply(project, setup)
    preflight.check_machine(project)
    registry.require(project.config, cli)
