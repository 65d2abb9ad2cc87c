"""The `[clis.NAME]` tables: custom CLIs, and overrides for the built-in profiles."""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, NamedTuple

from paw.config.shape import Count

Approval = Literal["manual", "auto", "full-auto"]
Args = str | Sequence[str]


def words(args: Args) -> list[str]:
    """Split arguments that are given as one string, as a shell would."""
    if isinstance(args, str):
        return shlex.split(args)
    return list(args)


def _regex(pattern: str) -> None:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}") from error


Pattern = Annotated[str, _regex]
Markers = Sequence[str] | None


class PromptProfile(NamedTuple):
    """What a CLI's screen looks like. Markers are substrings, in any letter case."""

    readiness_markers: Markers = None
    approval_markers: Markers = None
    live_prompt_markers: Markers = None
    mid_response_markers: Markers = None
    stream_error_markers: Markers = None
    cli_unavailable_markers: Markers = None
    input_sigils: Markers = None
    option_line_pattern: Pattern | None = None
    context_bloat_pattern: Pattern | None = None
    paste_buffer_pattern: Pattern | None = None


class Cli(NamedTuple):
    command: str | None = None
    display_name: str | None = None
    submit_delay_ms: Count | None = None
    approval_args: Mapping[Approval, Args] = {}
    prompt_args: Args | None = None
    model_args: Args | None = None
    session_id_args: Args | None = None
    resume_args: Args | None = None
    acp_args: Args | None = None
    fork_args: Args | None = None
    mcp: bool | None = None
    prompt_profile: PromptProfile = PromptProfile()

    def check(self) -> None:
        if self.command is not None and not self.command.strip():
            raise ValueError("command is blank")
        _require_placeholder("prompt_args", self.prompt_args, "{{PROMPT}}")
        _require_placeholder("model_args", self.model_args, "{{MODEL}}")
        _require_placeholder("session_id_args", self.session_id_args, "{{SESSION_ID}}")
        _require_placeholder("resume_args", self.resume_args, "{{SESSION_ID}}")
        for args in (self.fork_args or "", self.acp_args or "", *self.approval_args.values()):
            words(args)  # which refuses an unclosed quote


def _require_placeholder(key: str, args: Args | None, placeholder: str) -> None:
    if args and placeholder not in " ".join(words(args)):
        raise ValueError(f"{key} must contain {placeholder}")
