"""Checks of the config, the specs, the broker's port and governance."""

import errno
import http.client
import json
import os
from collections.abc import Iterator

from paw.agent import broker_address
from paw.config.load import REPO_CONFIG
from paw.delivery import services
from paw.doctor.check import Check, Status
from paw.errors import PawError
from paw.mail import board
from paw.panes import live
from paw.specs import discover, shelf
from paw.state import trust
from paw.state.model import Session
from paw.state.project import Project
from paw.system.text import counted
from paw.worktree import naming

PROBE_SECONDS = 2
_STATUSES: dict[str, Status] = {"error": "fail", "warning": "warn", "info": "ok"}


def config(project: Project) -> Iterator[Check]:
    """Check that the config can be read and is understood, and whether any of it awaits consent."""
    try:
        layers = project.layers
    except PawError as error:
        yield Check("config.toml", "fail", str(error), "Correct it. The checks that read it were skipped.")
        return
    if (project.root / REPO_CONFIG).exists():
        yield Check("config.toml", "ok", REPO_CONFIG)
    else:
        yield Check("config.toml", "warn", f"there is no {REPO_CONFIG}; defaults apply", "Run `git paw init`.")
    yield _placement(project)

    with_unknown_keys = [layer for layer in (layers.user, layers.repo) if layer and layer.unknown]
    for layer in with_unknown_keys:
        detail = f"{', '.join(layer.unknown)} in {layer.path}"
        yield Check("unknown fields", "warn", detail, "These are ignored. Correct their spelling, or remove them.")
    if not with_unknown_keys:
        yield Check("unknown fields", "ok", "none")

    waiting = trust.pending(project)
    if waiting:
        detail = f"commands that need these tracked settings will refuse: {', '.join(waiting)}"
        yield Check("consent", "warn", detail, "Read them, then run `git paw config trust`.")


def _placement(project: Project) -> Check:
    """Check that worktrees can be made where the config puts them."""
    folder = naming.worktree_paths(project, "branch")[0].parent
    placement = f"{project.config.worktree_placement}, in {folder}"
    nearest_existing = next(path for path in (folder, *folder.parents) if path.exists())
    if os.access(nearest_existing, os.W_OK):
        return Check("worktree placement", "ok", placement)
    detail = f"{placement}, where you cannot write"
    return Check("worktree placement", "fail", detail, "Change `worktree_placement`.")


def specs(project: Project) -> Iterator[Check]:
    """Check that the specs can be found and read."""
    name = shelf.format_of(project.root, project.config)
    if not name:
        yield Check("spec system", "warn", "none is set", "To launch agents from specs, set `type` under [specs].")
        return
    try:
        found = discover.discover(project.root, project.config)
    except PawError as error:
        yield Check("spec system", "warn", str(error), "Correct the [specs] table.")
        return
    yield Check("spec system", "ok", f"{name}, {counted(len(found.specs), 'pending spec')}")
    for warning in found.warnings:
        yield Check("spec system", "warn", warning, "Correct the file.")


def broker(project: Project) -> Iterator[Check]:
    """Check that the broker answers, or else that it could listen."""
    settings = project.config.broker
    session = project.session
    if not project.brokered:
        yield Check("broker", "ok", "switched off")
    elif session and live.broker_pid(project):
        if _ask_listener(session).get("git_paw"):
            yield Check("broker", "ok", f"running at {session.origin}")
            yield from _broker_troubles(project)
        else:
            yield Check("broker", "warn", f"{session.origin} does not answer", "Run `git paw broker restart`.")
    elif session and services.wanted(session) and live.look(project).home:
        yield Check("broker", "warn", "the session is running without its broker", "Run `git paw broker start`.")
    else:
        yield _port(Session("", "stopped", 0, "", bind=settings.bind, port=settings.port or 0))


def _broker_troubles(project: Project) -> Iterator[Check]:
    """Yield what the running broker cannot do as it should."""
    from paw.automation.pull_requests import pull_watch
    from paw.automation.triggers import report

    for branch, slow in board.slow(project).items().items():
        yield Check("radar", "warn", board.slow_warning([branch], slow.reason), "Then run `git paw broker restart`.")
    cause = pull_watch.trouble(project)
    if cause:
        yield Check("pull requests", "warn", cause, "Check `gh auth status`.")
    names = report.unread(project)
    if names:
        yield Check(
            "triggers", "warn", f"changed since they were read: {', '.join(names)}", "Run `git paw broker reload`."
        )


def _port(wanted: Session) -> Check:
    """Check that the broker's address is free, by listening there for a moment."""
    try:
        broker_address.listening_socket(wanted.bind, wanted.port).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            return _port_in_use(wanted)
        detail = f"cannot listen there: {error.strerror}"
        return Check("broker", "fail", detail, "Change `bind` or `port` under [broker].")
    if wanted.port:
        return Check("broker", "ok", f"port {wanted.port} is free")
    return Check("broker", "ok", "starts with a session, on a free port")


def _port_in_use(wanted: Session) -> Check:
    root = _ask_listener(wanted).get("repo_root")
    holder = f"the broker of {root}" if root else "another program"
    remedy = "Change `port` under [broker], or remove it to take any free port."
    return Check("broker", "warn", f"port {wanted.port} is held by {holder}", remedy)


def _ask_listener(session: Session) -> dict[str, object]:
    """Return what the listener says of itself. No secret is sent."""
    connection = http.client.HTTPConnection(session.origin.removeprefix("http://"), timeout=PROBE_SECONDS)
    try:
        connection.request("GET", "/status")
        return dict(json.loads(connection.getresponse().read(1 << 16)))
    except (OSError, http.client.HTTPException, ValueError, TypeError):
        return {}
    finally:
        connection.close()


def governance(project: Project) -> Iterator[Check]:
    """Check `.caws/`, if the repository has one."""
    if not project.governed:
        return
    from paw.caws import report

    findings = report.findings(project)
    for found in findings:
        yield Check(found.rule, _STATUSES[found.severity], found.detail, found.remedy)
    if all(found.severity == "info" for found in findings):
        yield Check(".caws", "ok", "the policy, specs, waivers and audit log are sound")
