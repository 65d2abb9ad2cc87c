"""Every setting, with its type and default."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, NamedTuple

from paw.config.automation import McpServer, PrWatch, Trigger
from paw.config.clis import Cli
from paw.config.hosts import Host, HostName
from paw.config.land import Land
from paw.config.sandbox import Sandbox
from paw.config.shape import Count, Positive
from paw.config.supervisor import Supervisor

SpecFormat = Literal["openspec", "markdown", "speckit", "superpowers", "caws"]


def _matching(pattern: str, meaning: str) -> object:
    def check(value: object) -> None:
        if not re.fullmatch(pattern, str(value)):
            raise ValueError(f"{value!r} is not {meaning}")

    return check


def _port(number: int) -> None:
    if not 0 <= number <= 65535:
        raise ValueError("must be between 0 and 65535")


Port = Annotated[int, _port]
Variable = Annotated[str, _matching(r"[A-Za-z_]\w*", "a variable name")]
# Only keys that tmux lists under the same name, so that one that is in use is seen to be.
TmuxKey = Annotated[str, _matching(r"(M-)?[A-Za-z0-9]|C-[a-hj-ln-z]|F([1-9]|1[0-2])", "a key such as g, C-g or F2")]
TimeOfDay = Annotated[str, _matching(r"([01]?\d|2[0-3]):[0-5]\d", "a time such as 22:00")]


class Preset(NamedTuple):
    branches: Sequence[str]
    cli: str


class Specs(NamedTuple):
    type: SpecFormat = "openspec"
    dir: str | None = None


class Logging(NamedTuple):
    enabled: bool = False


class Layout(NamedTuple):
    mode: Literal["grid", "windows"] = "grid"
    border_affordances: bool = True
    dashboard_key: TmuxKey | None = None
    next_key: TmuxKey | None = None


class Watcher(NamedTuple):
    republish_working_ttl_seconds: Count = 60


class Broker(NamedTuple):
    enabled: bool = True
    port: Port | None = None
    bind: str = "127.0.0.1"
    wave_stall_minutes: Count = 30
    watcher: Watcher = Watcher()


class BrokerLog(NamedTuple):
    max_messages: Positive = 500
    default_visible: bool = True
    height_lines: Positive = 20


class Dashboard(NamedTuple):
    show_message_log: bool | None = None  # unset: as `broker_log.default_visible` says
    broker_log: BrokerLog = BrokerLog()


class Governance(NamedTuple):
    adr: str | None = None
    docs: str | None = None
    test_strategy: str | None = None
    security: str | None = None
    dod: str | None = None
    constitution: str | None = None
    readme: str | None = None


class Mcp(NamedTuple):
    name: str = "git-paw"


class Opsx(NamedTuple):
    role_gating: Literal["warn", "block", "off"] = "warn"


class WorktreeEnv(NamedTuple):
    copy: Sequence[str] = ()


class WorktreePorts(NamedTuple):
    base: Port = 0
    stride: Count = 0
    vars: Sequence[Variable] = ()


class WorktreeHooks(NamedTuple):
    on_create: str | None = None
    on_remove: str | None = None


class Worktree(NamedTuple):
    env: WorktreeEnv = WorktreeEnv()
    ports: WorktreePorts = WorktreePorts()
    hooks: WorktreeHooks = WorktreeHooks()


class Radar(NamedTuple):
    ignore: Sequence[str] = ()


class Notifications(NamedTuple):
    enabled: bool = True
    on_approval: bool = True
    on_stopped: bool = False
    backend: Literal["auto", "macos", "notify-send", "command", "tmux"] = "auto"
    command: str | None = None
    max_per_hour: Count = 12
    quiet_hours_start: TimeOfDay | None = None
    quiet_hours_end: TimeOfDay | None = None

    def check(self) -> None:
        if self.backend == "command" and not self.command:
            raise ValueError('backend = "command" needs a command')
        if (self.quiet_hours_start is None) != (self.quiet_hours_end is None):
            raise ValueError("set both quiet_hours_start and quiet_hours_end, or neither")


class Settings(NamedTuple):
    default_cli: str | None = None
    default_spec_cli: str | None = None
    branch_prefix: str = "spec/"
    mouse: bool = True
    worktree_placement: Literal["child", "sibling"] = "sibling"
    base: str | None = None
    fetch_on_create: bool = False
    docs_base_url: str | None = None
    clis: Mapping[str, Cli] = {}
    presets: Mapping[str, Preset] = {}
    hosts: Mapping[HostName, Host] = {}
    specs: Specs | None = None
    logging: Logging = Logging()
    layout: Layout = Layout()
    broker: Broker = Broker()
    dashboard: Dashboard = Dashboard()
    governance: Governance = Governance()
    mcp: Mcp = Mcp()
    opsx: Opsx = Opsx()
    worktree: Worktree = Worktree()
    supervisor: Supervisor = Supervisor()
    land: Land = Land()
    radar: Radar = Radar()
    notifications: Notifications = Notifications()
    sandbox: Sandbox = Sandbox()
    pr_watch: PrWatch = PrWatch()
    trigger: Sequence[Trigger] = ()
    mcp_servers: Sequence[McpServer] = ()

    def check(self) -> None:
        _require_distinct("trigger", [trigger.name for trigger in self.trigger])
        _require_distinct("mcp_servers", [server.name for server in self.mcp_servers])


def _require_distinct(key: str, names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{key}: the name {name!r} is used twice")
