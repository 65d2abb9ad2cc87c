"""The tables that set automation going: triggers, pull-request watch and managed MCP servers."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, NamedTuple

from paw.config.sandbox import Additions
from paw.config.shape import Positive

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d{1,9}(?:\.\d+)?) ?(ms|[smhd]) ?"
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_WATCH_VALUES = r"(?<!\$)\{(session_name|worktree_path|changed_files|change_count)\}"
# The keys that each type of action takes. The first is required.
_TAKES = {
    "command": ("command", "timeout", "sandbox", "sandbox_config", "mutating"),
    "session": ("prompt", "agent", "model", "host", "ensure", "auto_cleanup", "idle_timeout"),
    "scenario": ("scenario",),
    "message": ("body",),
}


def seconds(duration: str) -> float:
    """Read a duration such as 1h30m."""
    text = duration.strip().lower()
    if not re.fullmatch(f"({_PART})+", text):
        raise ValueError(f"{duration!r} is not a duration such as 30s, 15m, 1h30m or 7d")
    total: float = 0
    for number, unit in re.findall(_PART, text):
        total += float(number) * _UNITS[unit]
    if total > 3660 * _UNITS["d"]:
        raise ValueError(f"{duration!r} is longer than ten years")
    return total


def rate(limit: str) -> tuple[int, float]:
    """Read a rate such as 5/30m, and return how many times in how many seconds."""
    count, slash, window = limit.partition("/")
    count_fits = count.strip().isdecimal() and 0 < int(count) <= 1000
    if not (slash and count_fits and seconds(window)):
        raise ValueError(f"{limit!r} is not a rate such as 5/30m, with a count from 1 to 1000")
    return int(count), seconds(window)


def cron_fields(expression: str) -> str:
    """Spell out a nickname such as @daily."""
    return _NICKNAMES.get(expression.strip().lower(), expression)


def _cron(expression: str) -> None:
    from datetime import datetime

    from cronsim import CronSim, CronSimError

    fields = cron_fields(expression).split()
    if len(fields) != 5:
        raise ValueError(
            f"{expression!r} is neither five fields (minute hour day month weekday) nor one of {', '.join(_NICKNAMES)}"
        )
    try:
        for blank in (2, 3):  # the day and the month apart: 30 February is well formed, and never comes
            trial = fields.copy()
            trial[blank] = "*"
            CronSim(" ".join(trial), datetime.min)
    except CronSimError as error:
        raise ValueError(f"{expression!r} has a {str(error).lower()}") from error


def _timezone(name: str) -> None:
    from zoneinfo import ZoneInfo

    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError) as error:
        raise ValueError(f"{name!r} is not a time zone such as Europe/Paris or UTC") from error


def _period(duration: str) -> None:
    if seconds(duration) < 1:
        raise ValueError("must be at least 1s")


def _name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise ValueError(f"{name!r} is not a name of up to 64 letters, digits, - and _")


Duration = Annotated[str, seconds]
Period = Annotated[str, _period]
Name = Annotated[str, _name]


class Schedule(NamedTuple):
    cron: Annotated[str, _cron] | None = None
    timezone: Annotated[str, _timezone] | None = None
    every: Period | None = None

    def check(self) -> None:
        if bool(self.cron) == bool(self.every):
            raise ValueError("set either cron or every")
        if self.every and self.timezone:
            raise ValueError("timezone goes with cron, not with every")


class Watch(NamedTuple):
    repo: str | None = None
    role: str | None = None
    paths: Sequence[str] = ()
    ignore: Sequence[str] = ()
    debounce: Duration = "30s"

    def check(self) -> None:
        if self.repo and self.role:
            raise ValueError("set repo or role, not both")


class Deliver(NamedTuple):
    inbox: str | None = None
    topic: str | None = None
    store: str | None = None
    wake: bool = False


class Action(NamedTuple):
    type: Literal["command", "session", "scenario", "message", "tracker"]
    repo: str | None = None
    command: str = ""
    timeout: Period = "5m"
    sandbox: bool | None = None  # unset: as `[sandbox] enabled` says
    mutating: bool = False
    prompt: str = ""
    agent: str | None = None
    model: str | None = None
    host: str | None = None
    ensure: bool = False
    auto_cleanup: Literal["always", "on_success"] | bool = False
    idle_timeout: Period | None = None
    scenario: Name | None = None
    body: str = ""
    deliver: Deliver = Deliver()
    notify_on_complete: bool = False
    notify_message: str = ""
    notify_priority: Literal["low", "normal", "high"] = "normal"
    sandbox_config: Additions | None = None

    def check(self) -> None:
        if self.type == "tracker":
            raise ValueError(
                'type = "tracker" is not supported: it would start agents on text that anyone can write, unread. '
                "Use a scheduled command that lists the issues you trust and runs `git paw add` for each"
            )
        self._check_keys_suit_type()
        if self.mutating:
            raise ValueError("mutating is not supported; use a session action to change code")
        if self.ensure and self.auto_cleanup:
            raise ValueError("ensure keeps its agent, so it cannot go with auto_cleanup")
        if self.type == "message" and not (self.deliver.inbox or self.deliver.topic):
            raise ValueError("a message needs deliver.inbox or deliver.topic")
        if self.type == "scenario" and self.deliver != Deliver():
            raise ValueError("a scenario has no output to deliver")

    def _check_keys_suit_type(self) -> None:
        values = self._asdict()
        required = _TAKES[self.type][0]
        if not (values[required] or "").strip():
            raise ValueError(f'{required} is required with type = "{self.type}"')
        for kind, keys in _TAKES.items():
            given = [key for key in keys if values[key] != self._field_defaults[key]]
            if given and kind != self.type:
                raise ValueError(f'{given[0]} goes with type = "{kind}", not "{self.type}"')


class Policy(NamedTuple):
    catch_up: bool = False
    overlap: Literal["skip", "allow"] = "skip"
    rate_limit: Annotated[str, rate] | None = None


class Trigger(NamedTuple):
    name: Name
    action: Action
    enabled: bool = True
    schedule: Schedule | None = None
    watch: Watch | None = None
    policy: Policy = Policy()

    def check(self) -> None:
        action = self.action
        if bool(self.schedule) == bool(self.watch):
            raise ValueError(f"{self.name!r} needs either [trigger.schedule] or [trigger.watch]")
        if self.watch and action.repo and action.type == "command":
            raise ValueError("action.repo cannot go with a watch, whose command runs in the watched worktree")
        if self.schedule and action.ensure:
            raise ValueError("action.ensure needs a [trigger.watch]")
        texts = (action.command, action.prompt, action.body, action.notify_message, *action.deliver)
        found = re.search(_WATCH_VALUES, " ".join(map(str, texts)))
        if self.schedule and found:
            raise ValueError(f"the action uses {found[0]}, which only a [trigger.watch] has")


class PrWatch(NamedTuple):
    enabled: bool | None = None  # if it is not set, only the requests that `pr` opened are watched
    notify_ci_failures: bool = True
    notify_ci_recovery: bool = True
    notify_merge_conflicts: bool = True
    notify_review_comments: bool = True
    notify_pr_comments: bool = True
    notify_review_decisions: bool = True
    notify_pr_lifecycle: bool = True
    notify_untrusted_authors: bool = True
    poll_pending: Period = "30s"
    poll_terminal: Period = "5m"
    poll_merged: Period = "15m"
    debounce: Duration = "2m"
    max_notifications_per_pr: Positive = 10
    comment_author_allowlist: Sequence[str] = ()
    trusted_author_associations: Sequence[
        Literal["owner", "member", "collaborator", "contributor", "first_time_contributor", "first_timer", "none"]
    ] = ("owner", "member", "collaborator")


class McpServer(NamedTuple):
    name: Name
    command: str = ""
    args: Sequence[str] = ()
    env: Mapping[str, str] = {}
    disabled: bool = False

    def check(self) -> None:
        if not self.command and not self.disabled:
            raise ValueError("command is required")
        for name in self.env:
            if not (name.isascii() and name.isidentifier()):
                raise ValueError(f"env: {name!r} is not a variable name")
