"""Branch names for specs, whose ids and titles may hold anything."""

import re
import unicodedata

MAX_SLUG = 80
_REFUSED_BY_GIT = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]+|\.\.+|@\{|\.(?=lock$|$)")


def slug(text: str) -> str:
    """Reduce text to lower-case ASCII words joined by dashes."""
    lowered = unicodedata.normalize("NFC", text).lower()
    words = re.sub(r"[^a-z0-9_]+", "-", lowered).strip("-")
    return words[:MAX_SLUG].rstrip("-") or "agent"


def for_id(prefix: str, id: str) -> str:
    """Join the prefix and the id, with a dash for whatever git refuses in a branch name."""
    return prefix + _REFUSED_BY_GIT.sub("-", id)
