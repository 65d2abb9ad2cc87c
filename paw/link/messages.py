"""What the two ends of a link say to each other unasked. Each states how things are, so a repeat does no harm."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from paw.link.outbox import Call
from paw.link.parcels import Part
from paw.link.records import Shot
from paw.state.model import Activity, Launch, PaneState, Phase, Work


class Held(NamedTuple):
    """What the hub has of one agent."""

    tip: str
    snapshot: str


class Hello(NamedTuple):
    """From the hub, first on each connection."""

    clone: str  # where under the host's folder for clones this repository's is
    object_format: str
    logs_in: bool  # the session has the bare environment of sshd, and not that of a login
    silence: float
    held: Mapping[str, Held]  # by uid
    bases: Sequence[str]  # further commits that the hub has


class Standing(NamedTuple):
    """What the hub decides about an agent."""

    name: str | None
    base: str
    parent: str | None
    work: Work


class Letter(NamedTuple):
    uid: str
    delivery: dict[str, Any]


class Update(NamedTuple):
    """From the hub: whatever has changed since the last one."""

    objects: Part | None = None
    shallow: str | None = None
    refs: Mapping[str, str] = {}
    records: Mapping[str, Mapping[str, str]] = {}  # whole tables, as they are stored
    rules: Mapping[str, str] | None = None  # the files of `.caws/`, if they have changed
    standings: Mapping[str, Standing] = {}  # by uid
    letters: Sequence[Letter] = ()
    open_deliveries: Sequence[str] | None = None  # the ids of all that the hub has not settled


class Move(NamedTuple):
    """An entry of a branch's reflog."""

    commit: str
    reason: str


class Said(NamedTuple):
    text: str = ""
    at: float = 0.0
    unread: bool = False


class Seen(NamedTuple):
    """One agent as its host has it."""

    uid: str
    path: str
    phase: Phase
    cli: str
    model: str | None
    headless: bool
    launch: Launch
    activity: Activity
    state: PaneState
    running: bool
    exit_code: int | None
    reply: Said
    ports: Mapping[str, int]


class Ending(NamedTuple):
    delivered: bool
    reason: str


class Report(NamedTuple):
    """From a host: whatever has changed since the last one that the hub took in."""

    clock: float
    present: Sequence[str]  # the uids of all its agents
    agents: Sequence[Seen] = ()
    commits: Part | None = None
    moves: Mapping[str, Sequence[Move]] = {}  # by uid, oldest first
    snapshots: Part | None = None
    shots: Mapping[str, Shot] = {}
    endings: Mapping[str, Ending] = {}  # by the hub's id of a delivery
    calls: Sequence[Call] = ()  # those that could wait, in order
