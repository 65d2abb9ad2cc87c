"""Gets the person's attention, within the limits that they have set. The text reaches each back end as data."""

import os
import sys
import tempfile
import time
from collections.abc import Mapping
from typing import Literal, NamedTuple

from paw.config.settings import Notifications
from paw.errors import PawError, UsageError
from paw.state import tables, trust
from paw.state.project import Project
from paw.system import environment
from paw.system.run import run, run_logged, which
from paw.system.text import one_line
from paw.system.tmux import Tmux

Priority = Literal["low", "normal", "high"]
DUPLICATE_SECONDS, TIMEOUT_SECONDS = 30, 15
MAX_TITLE, MAX_MESSAGE = 100, 1000
# Why a notification was not sent.
DISABLED, DUPLICATE = "notifications are turned off", "the same one was just sent"
QUIET, LIMITED = "these are quiet hours", "the hourly limit has been reached"
UNSEEN = "there is no desktop notifier, and no terminal is attached to tmux"


class Notice(NamedTuple):
    title: str
    message: str
    priority: Priority
    at: float


class Sent(NamedTuple):
    sent: bool
    backend: str | None = None
    reason: str | None = None


def send(
    project: Project, message: str, title: str = "git-paw", priority: Priority = "normal", env: Mapping[str, str] = {}
) -> Sent:
    """High priority passes quiet hours and the hourly limit. `env` is added for a notification command.

    Raises if the back end fails, which may take TIMEOUT_SECONDS.
    """
    notice = Notice(one_line(title, MAX_TITLE) or "git-paw", one_line(message, MAX_MESSAGE), priority, time.time())
    if not notice.message:
        raise UsageError("there is nothing to notify of: the message is empty")
    if not project.config.notifications.enabled:
        return Sent(False, reason=DISABLED)
    settings = trust.settings(project, "notifications").notifications
    recent, key, backend = project.table(tables.NOTICES, Notice), os.urandom(8).hex(), None
    with project.db.transaction():  # counted before it is sent, so that callers at once cannot pass the limit
        for old, past in recent.items().items():
            if not 0 <= time.time() - past.at < 3600:
                recent.delete(old)
        if reason := withheld(settings, notice, recent.all()):
            return Sent(False, reason=reason)
        recent.put(key, notice)
    try:
        backend = _dispatch(project, settings, notice, env)
    finally:
        if not backend:
            recent.delete(key)
    return Sent(bool(backend), backend, None if backend else UNSEEN)


def withheld(settings: Notifications, notice: Notice, last_hour: list[Notice]) -> str | None:
    if any(past[:3] == notice[:3] and notice.at - past.at < DUPLICATE_SECONDS for past in last_hour):
        return DUPLICATE
    if notice.priority == "high":
        return None
    if settings.quiet_hours_start and settings.quiet_hours_end:
        start, end = _minutes(settings.quiet_hours_start), _minutes(settings.quiet_hours_end)
        now = _minutes(time.strftime("%H:%M", time.localtime(notice.at)))
        if (now - start) % 1440 < (end - start) % 1440:
            return QUIET
    return LIMITED if 0 < settings.max_per_hour <= sum(past.priority != "high" for past in last_hour) else None


def _minutes(time_of_day: str) -> int:
    hours, minutes = time_of_day.split(":")
    return int(hours) * 60 + int(minutes)


def _dispatch(project: Project, settings: Notifications, notice: Notice, env: Mapping[str, str]) -> str | None:
    """The back end that showed it, if one did."""
    backend = settings.backend
    if settings.command and backend in ("auto", "command"):
        _run_command(project, settings.command, notice, env)
        return "command"
    if backend == "auto":
        backend = "macos" if sys.platform == "darwin" else "notify-send" if which("notify-send") else "tmux"
    if backend != "tmux":
        try:
            run(_osascript(notice) if backend == "macos" else _notify_send(notice), timeout=TIMEOUT_SECONDS)
            if backend == "macos" and settings.backend == "auto":
                # osascript succeeds without showing anything unless Script Editor may send notifications.
                _show_in_tmux(project, notice)
            return backend
        except PawError:
            if settings.backend != "auto":  # otherwise there is just no desktop, as over SSH
                raise
    return "tmux" if _show_in_tmux(project, notice) else None


def _run_command(project: Project, command: str, notice: Notice, env: Mapping[str, str]) -> None:
    data = {f"GIT_PAW_NOTIFY_{name.upper()}": getattr(notice, name) for name in ("title", "message", "priority")}
    with tempfile.TemporaryFile() as output:
        env = {**environment.inherited(), **env, **data}
        if code := run_logged(["sh", "-c", command], output, cwd=project.root, env=env, timeout=TIMEOUT_SECONDS):
            said = one_line(os.pread(output.fileno(), 2000, 0).decode(errors="replace"))
            raise PawError(f"the [notifications] command exited with status {code}: {said or 'it said nothing'}")


def _osascript(notice: Notice) -> list[str]:
    show = "display notification (item 2 of argv) with title (item 1 of argv)"
    sound = ' sound name "Glass"' * (notice.priority == "high")
    return ["osascript", "-e", "on run argv", "-e", show + sound, "-e", "end run", "--", *notice[:2]]


def _notify_send(notice: Notice) -> list[str]:
    from html import escape

    # notify-send expands backslashes in the body, and the desktop reads it as markup.
    body = escape(notice.message, quote=False).replace("\\", "\\\\")
    urgency = "critical" if notice.priority == "high" else notice.priority
    return ["notify-send", "--app-name=git-paw", f"--urgency={urgency}", "--", notice.title, body]


def _show_in_tmux(project: Project, notice: Notice) -> bool:
    """To every terminal of the server, since the person may be in another session."""
    tmux = Tmux(session.socket if (session := project.session) else None)
    clients = tmux.run("list-clients", "-F", "#{client_name}").out.splitlines()
    tmux.announce(f"{notice.title}: {notice.message}", clients)
    return bool(clients)
