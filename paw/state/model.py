"""The values that carry the domain: a task, the agent that works on it, and their session."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import paw

SUPERVISOR = "supervisor"  # the person, or the orchestrator acting for them
MAX_AGENTS = 25  # on each machine

# What git-paw means to be true of an agent. Each is recorded before the work that makes it so.
Phase = Literal["queued", "creating", "ready", "stopped", "removing"]
ActivityState = Literal["starting", "working", "idle", "waiting", "unknown"]
PaneState = Literal[ActivityState, "missing", "exited", "stopped"]
Interruption = Literal["api-error", "usage-limit", "reboot"]


class Failure(NamedTuple):
    """What cut an agent's turn off."""

    kind: Interruption
    text: str  # in its CLI's words


class Task(NamedTuple):
    """What someone asked for."""

    branch: str  # empty if the plan is to name it
    cli: str | None = None
    prompt: str = ""
    base: str | None = None
    model: str | None = None
    after: Sequence[str] = ()  # agents that must land first
    headless: bool = False
    parent: str | None = None  # the agent that asked
    name: str | None = None
    starred: bool = False
    env: Mapping[str, str] = {}  # added to the CLI's environment on every launch
    spec_id: str | None = None
    spec_format: str | None = None
    spec_text: str = ""  # goes into the sidecar whole
    owned_files: Sequence[str] = ()
    follow_up: str = ""  # a second message, sent once the first turn is over
    fork_of: str | None = None  # the agent whose work and conversation this one starts from
    title: str = ""  # what a new branch is named after, if not the prompt
    source: str = ""  # tells the list item or issue that it came from apart from all others
    issue: str = ""  # the address of the issue that its request closes
    folder: str = ""  # where in the repository it was asked for, if not at the top
    attempts: Sequence[str] = ()  # asks for rival agents: the CLI of each, or "" for the task's own
    group: str | None = None  # the name shared by rival attempts at this task
    host: str | None = None  # where it is to run: a host's name, `auto` or `local`


class Launch(NamedTuple):
    """An agent's present run of its CLI, and its conversations. The launcher in `session` owns this."""

    id: str | None = None  # None while no CLI is meant to run
    at: float = 0.0
    failure: str = ""  # why it could not be made
    prompted: bool = False  # its first prompt has been handed to a CLI
    conversation: str | None = None
    conversations: Sequence[Sequence[str]] = ()  # every (CLI, conversation id) that it has had
    homes: Mapping[str, str] = {}  # the variables that told its CLI where to keep them


class Activity(NamedTuple):
    """What an agent's CLI is doing. `delivery.activity` owns this."""

    state: ActivityState = "starting"
    since: float = 0.0
    waiting_for: str | None = None
    hooked: bool = False  # this launch's CLI has been heard through its hooks
    halted: bool = False  # its last turn was ended early, by the person or by an error
    interrupted: Interruption | None = None  # what cut its last turn off, until it works again
    interruption_detail: str = ""  # in its CLI's words
    turns: int = 0  # how many times it has finished working
    relays: int = 0  # wake-ups by other agents since a person last spoke to it


class Work(NamedTuple):
    """How far an agent's task has got. `branches.finish` and `land` own this."""

    done_tip: str | None = None  # the commit that it declared finished
    began_at: float = 0.0  # when it left the queue, if it had to wait there
    done_at: float = 0.0  # when it last declared its work finished
    landed: bool = False  # its work has landed, and it has committed nothing since
    rejected: Sequence[str] = ()  # a commit of its that could not land, and the kind of check that said so
    note: str = ""  # what it says of itself
    note_until: float | None = None  # when the note stops being shown

    def note_shown(self, now: float) -> str:
        """Return the note, unless that has expired."""
        expired = self.note_until is not None and self.note_until <= now
        return "" if expired else self.note


class Agent(NamedTuple):
    """An identity with a branch, a worktree, a pane and a conversation. Its own fields come from the plan."""

    id: str
    branch: str
    path: str
    cli: str
    base: str  # where the work is meant to land: a local branch's name, or else the ref that was given
    start: str  # the commit at which the branch was made or found
    phase: Phase
    created_branch: bool = False
    created_worktree: bool = True
    upstream: str | None = None  # the remote branch to track, for a branch that was only there
    rebase: bool = False  # to be rebased onto its base before its first launch
    uid: str = ""  # tells it from every other agent that has had its id
    host: str | None = None  # the machine that has its worktree and pane; None for this one
    created_at: float = 0.0
    first_seq: int = 0  # messages up to here were sent before it existed
    slot: int = 0
    secret: str = ""
    name: str | None = None
    starred: bool = False
    parent: str | None = None
    after: Sequence[str] = ()  # the ids of agents, and the names of groups, that have yet to land
    model: str | None = None
    headless: bool = False
    spec_id: str | None = None
    folder: str = ""  # where in the repository its task was asked for, if not at the top
    group: str | None = None  # the name that it shares with rival attempts at its task
    launch: Launch = Launch()
    activity: Activity = Activity()
    work: Work = Work()

    @property
    def worktree(self) -> Path:
        """Return its worktree on this machine. For a remote agent that is a path where nothing can ever be."""
        if self.host:
            return Path(os.devnull, self.host, self.id)
        return Path(self.path)

    @property
    def place(self) -> str:
        """Return its worktree for a person to read."""
        return f"{self.host}:{self.path}" if self.host else self.path

    @property
    def label(self) -> str:
        return self.name or self.branch

    @property
    def argument(self) -> str:
        """Return the word that names it in a command. Its id or name could be another agent's branch."""
        return shlex.quote(self.branch)

    @property
    def environment(self) -> dict[str, str]:
        """Return the environment in which to look for its conversations."""
        return {**os.environ, **self.launch.homes}

    @property
    def awaited_as(self) -> set[str]:
        """Return the words that stand for it in another agent's `after`."""
        if self.group is None:
            return {self.id}
        return {self.id, self.group}

    def is_rival_of(self, other: "Agent") -> bool:
        """Say whether these are two attempts at one task. Rivals hear nothing of each other, and only one lands."""
        return self.group is not None and self.group == other.group and self.id != other.id


class Session(NamedTuple):
    name: str
    status: Literal["active", "paused", "stopped"]
    created_at: float
    secret: str  # the owner's
    mode: Literal["bare", "supervisor"] = "bare"
    unattended: bool = False
    default_cli: str | None = None
    max_agents: int | None = None  # how many work at once, where the rest are to queue
    host_limits: Mapping[str, int] = {}  # the same for each host
    socket: str | None = None  # of its tmux server
    broker: bool = True
    broker_stopped: bool = False  # by `broker stop`, so nothing revives it
    bind: str = "127.0.0.1"
    port: int = 0
    version: str = paw.__version__  # of the git-paw whose broker and scripts it runs

    @property
    def origin(self) -> str:
        """Where a process on this machine reaches the broker."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.bind, self.bind)
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}"

    def url(self, secret: str | None = None) -> str:
        return f"{self.origin}/{secret or self.secret}"


def new_uid() -> str:
    return os.urandom(8).hex()


def agent_id(branch: str) -> str:
    """Return the name by which the broker's protocol knows a branch. The protocol allows only a-z, 0-9 and -."""
    slug = re.sub(r"[^A-Za-z0-9]+", "-", branch).strip("-").lower()
    if not branch.isascii():
        import zlib

        # The letters that were dropped may be all that tells two branches apart.
        checksum = zlib.crc32(branch.encode(errors="surrogatepass"))
        return f"{slug or 'agent'}-{checksum:08x}"
    if "-" in slug:
        return slug
    return f"agent-{slug or 'unnamed'}"
