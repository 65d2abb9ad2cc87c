"""Recognises a turn that the model's service cut off, and tells a usage limit from any other error."""

import re
from collections.abc import Sequence

from paw.ai_clis import screen
from paw.ai_clis.profile import Look
from paw.state.model import Failure, Interruption
from paw.system.text import one_line, plain

_LIMIT = (
    r"(?i)\b429\b|(usage|rate|session|weekly|spend\w*)[ _-]?limit|hit your .{0,20}limit|limit reached"
    r"|quota|credit balance|out of credits|billing_error|resource_exhausted"
)
# How a full-screen CLI begins an error, in the first column: Claude Code with ∷, Codex with ■ and Gemini with ✕.
# Codex reports the person's own Esc and its refusals of slash commands in the same way.
_ERROR_ENTRY = r"(∷ (?=API Error)|✕ (?=\[API Error)|■ (?!Conversation interrupted|'/))"
_OTHER_ENTRY = r"[•●⏺✦❯›] | > "  # a reply, a tool call or a prompt
# How any other CLI begins one. The same words inside a sentence are the agent's own subject.
_ERROR_LINE = (
    r"(?i)\W*(API Error\b|stream (error|disconnected)|error:? .*\b(429|529|overloaded|rate.?limit|quota)\b"
    r"|you.ve (hit|reached) your .{0,20}limit|(\w+ ){0,3}(usage|rate) limit (reached|exceeded))"
)


def described(text: str, code: str = "") -> Failure:
    """Name the failure that a CLI has reported with this text, and perhaps with a code of its own."""
    kind: Interruption = "usage-limit" if re.search(_LIMIT, f"{code} {text}") else "api-error"
    return Failure(kind, one_line(text or code, 300))


def on_screen(lines: Sequence[str], look: Look) -> Failure | None:
    """Find an error that is the last thing in the conversation, on the screen of a CLI that waits for input."""
    texts = [text for line in lines if (text := plain(line).rstrip())]
    prompts = [row for row, text in enumerate(texts) if text.lstrip(" │").startswith(tuple(look.sigils))]
    if look.boxed and prompts:
        return _last_entry(texts[: prompts[-1]])
    return _last_lines(texts, look)


def _last_entry(texts: list[str]) -> Failure | None:
    """Read what stands above the input box of a full-screen CLI."""
    for row in reversed(range(len(texts))):
        if re.match(_OTHER_ENTRY, texts[row]):
            return None
        mark = re.match(_ERROR_ENTRY, texts[row])
        if mark:
            return described(_entry_text(texts[row:])[mark.end() :])
    return None


def _last_lines(texts: list[str], look: Look) -> Failure | None:
    """Read the last two lines that say something. The markers that a person has configured count anywhere in them."""
    said = [text for text in texts if re.search(r"\w", text) and not screen.has([text], look.ready)]
    own_limits = [marker for marker in look.unavailable if marker not in Look().unavailable]
    own_errors = [marker for marker in look.stream_errors if marker not in Look().stream_errors]
    for text in reversed(said[-2:]):
        if text.startswith(tuple(look.sigils)):
            return None  # a later prompt
        if screen.has([text], own_limits):
            return Failure("usage-limit", one_line(text, 300))
        if re.match(_ERROR_LINE, text) or screen.has([text], own_errors):
            return described(text)
    return None


def _entry_text(texts: list[str]) -> str:
    """Join the first line to those over which it was wrapped, as far as a rule, a hint or another mark."""
    parts = texts[:1]
    for text in texts[1:]:
        if not re.match(r" {0,4}[!-~’]", text):
            break
        parts.append(text.strip())
    return " ".join(parts)
