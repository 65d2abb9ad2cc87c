"""What a reader of transcripts does, and which CLI's reader does what.

A reader is a module. Its functions take the agent's environment, which says where the CLI keeps conversations.
"""

from pathlib import Path
from typing import NamedTuple, Protocol

from paw.ai_clis.home import Tenant
from paw.ai_clis.profile import Env, Profile
from paw.ai_clis.transcripts.history import Turn
from paw.ai_clis.transcripts.tokens import Cursor, Reading


class Transcripts(Protocol):
    def find(self, conversation_id: str, env: Env) -> Path | None:
        """Return the transcript, if the conversation can be resumed."""

    def turns(self, conversation_id: str, env: Env) -> list[Turn]:
        """List what was said and done, for `history.render`."""


class CountUsage(Protocol):
    def __call__(self, conversation_id: str, env: Env, cursor: Cursor | None = None) -> Reading | None:
        """Return the tokens spent since the cursor."""


class FindLatest(Protocol):
    def __call__(self, worktree: str, since: float, env: Env) -> str | None:
        """Return the id of the newest conversation that began in a worktree since a time."""


class Move(Protocol):
    def __call__(self, tenant: Tenant, conversation_id: str) -> None:
        """Make a conversation reachable on the other side of the sandbox."""


class Adopt(Protocol):
    def __call__(self, tenant: Tenant, conversation_id: str | None) -> None:
        """Set up a sandboxed agent's own store, with the conversation that it had outside."""


class Reader(NamedTuple):
    transcripts: Transcripts
    usage: CountUsage | None = None
    latest: FindLatest | None = None  # for a CLI that chooses its own ids
    adopt: Adopt | None = None  # for one that keeps all conversations together
    borrow: Move | None = None  # brings the source of a fork into the sandbox
    release: Move | None = None  # takes a conversation out of the sandbox's store


def of(profile: Profile) -> Reader | None:
    """Return the reader of a CLI's transcripts, if it has one. Only that one is imported."""
    match profile.transcript_format:
        case "claude":
            from paw.ai_clis.transcripts import claude

            return Reader(claude, claude.usage)
        case "codex":
            from paw.ai_clis.transcripts import codex

            return Reader(codex, codex.usage, codex.latest, codex.adopt, borrow=codex.borrow)
        case "copilot":
            from paw.ai_clis.transcripts import copilot

            return Reader(copilot, copilot.usage, copilot.latest, copilot.adopt, release=copilot.release)
        case "gemini":
            from paw.ai_clis.transcripts import gemini

            return Reader(gemini, gemini.usage)
        case "opencode":
            from paw.ai_clis.transcripts import opencode

            return Reader(opencode, latest=opencode.latest, adopt=opencode.adopt)
        case "pi":
            from paw.ai_clis.transcripts import pi

            return Reader(pi, pi.usage, pi.latest)
        case "qwen":
            from paw.ai_clis.transcripts import qwen

            return Reader(qwen, qwen.usage, qwen.latest)
    return None
