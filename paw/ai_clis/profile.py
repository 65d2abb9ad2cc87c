"""The description of an AI CLI: how to launch it, hear from it, speak to it and read its screen."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from paw.ai_clis.home import Home, Tenant
from paw.config.automation import McpServer
from paw.errors import PawError

Words = Sequence[str]
Env = Mapping[str, str]
# The same text in every launch, since Codex asks for a review whenever a hook's command changes.
HOOK_COMMAND = 'sh "$GIT_PAW_HOOK"'


class Look(NamedTuple):
    """What a CLI's screen shows. Markers match in any letter case and across wrapped lines."""

    ready: Words = ("? for shortcuts", "? for help", "Welcome to Claude Code", "Bypassing Permissions", "│ >")
    busy: Words = ("esc to interrupt", "ctrl+c to interrupt")
    dialog: Words = ("do you want to", "do you trust", "esc to cancel", "enter to confirm", "allow once")
    sigils: Words = (">", "❯", "›", "$")
    option_line: str = r"(?i)^\W*(\d[.)\]]\s*|\(?[yn][.)\]]\s+)?(yes|no|allow|deny|trust|reject)\b"
    stream_errors: Words = ("request timed out", "api error", "stream error", "stream disconnected")
    unavailable: Words = ("usage limit", "rate limit reached", "please run /login", "invalid api key")
    context_bloat: str = r"(?i)(?:clear|compact) to save ([\d.]+)k tokens"
    paste_buffer: str = r"(?i)Pasted (text|content):? #?\d+"
    needs_marker: bool = False  # the user named the readiness markers, so wait for one
    # The rest describe a full-screen CLI.
    footer_lines: int = 0  # how many of the last lines hold a dialog's markers; 0 for a CLI we do not know
    boxed: bool = False  # its input line starts with a sigil, wherever the cursor is
    placeholders: Words = ()
    loaded: str = ""  # a pattern for its last lines, which shows only once no start-up dialog is left
    busy_title: str = ""
    dialog_title: str = ""


class Modes(NamedTuple):
    """Where a CLI's settings choose a permission mode, which the flags for `auto` would override."""

    own_files: Callable[[Env], Sequence[Path]] = lambda env: ()  # the person's and the machine's
    checkout_files: Words = ()
    keys: Sequence[Words] = ()  # each is a path of keys in those files
    careful: Mapping[str, Words] = {}  # the modes that allow no more than `auto`, with the flags that select each
    same_as_auto: Words = ()


class Wiring(NamedTuple):
    """What git-paw wants to add to one launch."""

    folder: Path  # for files that the agent cannot change
    worktree: Path
    env: Mapping[str, str]
    briefing: str
    guard_edits: bool
    wakeable: bool  # a broker will have mail for it
    servers: Sequence[McpServer]
    reports: bool = True  # its hooks are to say what it is doing


class Wired(NamedTuple):
    """How a CLI takes that."""

    args: Words = ()
    env: Mapping[str, str] = {}
    files: Mapping[Path, str] = {}
    holds_prompt: bool = False  # this launch would mishandle a prompt on its command line
    briefed: bool = False  # the briefing need not go in front of the prompt


class Enqueuing(NamedTuple):
    """A message for a conversation that is open in a pane."""

    command: str
    worktree: Path
    env: Env  # that of the running CLI
    conversation: str
    text: str


def _unwired(_: Wiring) -> Wired:
    return Wired()


class Profile(NamedTuple):
    name: str
    display_name: str
    command: str
    custom: bool = False
    package: str = ""  # its name on npm
    oldest: tuple[int, ...] = ()  # the oldest version that this profile fits
    # Anyone on the machine can read a command line, so no built-in profile has prompt_args.
    prompt_args: Words = ()
    prompt_on_stdin: bool = False  # it reads a first prompt from a pipe, and then turns to the terminal
    model_args: Words = ()
    session_id_args: Words = ()
    resume_args: Words = ()  # {{SESSION_ID}} or {{TRANSCRIPT}} is the conversation
    fork_args: Words = ()  # {{SOURCE_SESSION_ID}} or {{SOURCE_TRANSCRIPT}} is the conversation to copy
    prompts_on_resume: bool = True  # prompt_args may go with resume_args and fork_args
    enqueue: Callable[[Enqueuing], bool] | None = None  # hands a message to the running CLI, without typing
    headless_args: Words = ()  # with these it reads its prompt from a pipe
    acp_args: Words = ()  # with these it speaks the Agent Client Protocol, which is then how it runs headless
    acp_model_option: str = ""  # the setting that chooses its model there, if it then takes no flags
    acp_error_prefix: str = ""  # how its answer begins there, if it reports an error as an answer
    approval_args: Mapping[str, Words] = {}
    modes: Modes = Modes()
    submit_delay_ms: int = 500
    slash_commands: bool = True  # it may have a spec tool's commands, such as /opsx:apply
    mcp: bool = False  # brief it to use git-paw's MCP tools where it has them
    look: Look = Look()
    wire: Callable[[Wiring], Wired] = _unwired
    hand_over: Callable[[str, str], dict[str, Any]] | None = None  # a hook's reply, from its event and a text
    rewakes: bool = False  # a background hook can start a turn
    login_variables: Words = ()  # any of these stands in for a saved login
    transcript_format: str | None = None
    home: Callable[[Tenant], Home] = lambda tenant: Home()

    def check_model(self, model: str | None) -> None:
        if model and not self.model_args:
            raise PawError(
                f"git-paw does not know how to give {self.name} a model; set `[clis.{self.name}] model_args`"
            )
        if model and model.startswith("-"):
            raise PawError(f"'{model}' is not a model name")


def filled(args: Words, **values: str) -> list[str]:
    """The arguments with their {{NAME}}s replaced. A value is never itself searched for names."""
    return [re.sub(r"\{\{(\w+)\}\}", lambda name: values.get(name[1], name[0]), arg) for arg in args]


def user_home(env: Env) -> Path:
    return Path(env.get("HOME") or Path.home())


def project_name(worktree: Path) -> str:
    """Name a worktree as Claude Code and Qwen Code do. To JavaScript, a character beyond the first 65,536 is two."""
    return re.sub(r"[^A-Za-z0-9]", lambda found: "-" * (1 + (ord(found[0]) > 0xFFFF)), str(worktree))


def matching(folder: Path, patterns: str) -> list[Path]:
    return [path for pattern in patterns.split() for path in folder.glob(pattern)]


def hook(verb: str, matcher: str | None = None, **options: object) -> dict[str, Any]:
    """One entry of the hook table that Claude Code, Codex and Gemini CLI all use."""
    entry = {"hooks": [{"type": "command", "command": f"{HOOK_COMMAND} {verb}", **options}]}
    return {"matcher": matcher, **entry} if matcher else entry


def added_context(event: str, text: str) -> dict[str, Any]:
    return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}


def server_table(servers: Sequence[McpServer]) -> dict[str, dict[str, Any]]:
    return {server.name: {"command": server.command, "args": list(server.args)} for server in servers}
