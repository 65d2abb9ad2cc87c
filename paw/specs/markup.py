"""The parts of Markdown that the formats share, read as people really write them."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from paw.errors import PawError
from paw.specs.model import Spec, Step, Warn

MAX_SLUG = 80
BULLET = r"[ \t]*(?:[-*+]|\d{1,9}[.)])"
# As in OpenSpec, any one mark makes a box, and only x ticks it. `[a](link)` is no box.
BOX = re.compile(BULLET + r"[ \t]*\[[ \t]*+(?P<mark>[^\]\s]?)[ \t]*\](?!\()[ \t]*(?P<text>.*)")
_FRONT = re.compile(r"\s*+(?P<title>#[^\n]*\n\s*+)?---[ \t]*\n(?P<keys>(?:.*\n)*?)---[ \t]*(?:\n|\Z)")
_OWN_KEY = re.compile(r"^[ \t]*paw[_-](?:status|branch|cli|after)[ \t]*[:=]", re.I | re.M)
_FENCE = re.compile(r"`{3,}+(?!.*`)|~{3,}")
_OWNED = re.compile(r"(files owned|owned files)\**:", re.I)
_KEYS = ("paw_status", "paw_branch", "paw_cli", "paw_after")


class Page(NamedTuple):
    front: dict[str, list[str]]  # git-paw's own keys
    body: str

    def value(self, key: str) -> str | None:
        values = self.front.get(key, [])
        if len(values) > 1:
            raise PawError(f"{key} takes one value, not {', '.join(values)}")
        return values[0] if values else None

    def spec(self, id: str, branch: str, title: str, text: str) -> Spec:
        """A spec with what any format's front matter may say."""
        return Spec(id, branch, title, text, cli=self.value("paw_cli"), after=self.front.get("paw_after", ()))


def page(text: str, warn: Warn = lambda _: None) -> Page:
    """A file's front matter and the rest. A title may stand above the front matter."""
    found = _FRONT.match(text)
    if found and (not found["title"] or _OWN_KEY.search(found["keys"])):
        result = Page(_front(found["keys"], warn), ((found["title"] or "") + text[found.end() :]).strip())
    else:
        result = Page({}, text.strip())
    if not result.front and "paw" in text.lower() and any(map(_OWN_KEY.match, prose(text))):
        raise PawError("its paw_ keys must be `key: value` lines between two `---` lines at the top")
    return result


def _front(block: str, warn: Warn) -> dict[str, list[str]]:
    front: dict[str, list[str]] = {}
    key = ""
    for line in map(str.strip, block.split("\n")):
        if not line or line[0] == "#":
            continue
        if line.startswith("- "):
            value = line[2:]
        else:
            name, _, value = line.partition(":")
            key = name.strip(" \t\"'").lower().replace("-", "_")
            if key in front:
                raise PawError(f"{key} is set twice")
            if key.startswith("paw_") and key not in _KEYS:
                warn(f"{key} is not one of {', '.join(_KEYS)}, so it was ignored")
        if key in _KEYS:
            front.setdefault(key, []).extend(_values(value))
    return front


def _values(text: str) -> list[str]:
    """`a`, `"a"`, `a, b` or `[a, 'b']`, less a comment at the end."""
    items = re.split(r"\s#", text)[0].strip().strip("[]").split(",")
    values = (item.strip().strip("\"'“”‘’").strip() for item in items)
    return [value for value in values if value not in ("", "~", "null")]


def prose(text: str) -> list[str]:
    """The lines, with those of code fences and comments blanked. One left open hides nothing."""
    lines, start, closer = text.replace("\xa0", " ").split("\n"), 0, ""
    if "```" not in text and "~~~" not in text and "<!--" not in text:
        return lines
    for at, line in enumerate(map(str.strip, lines)):
        if closer:
            if closer in line if closer == "-->" else line.startswith(closer) and not line.strip(closer):
                lines[start : at + 1], closer = [""] * (at + 1 - start), ""
        elif fence := _FENCE.match(line):
            start, closer = at, fence[0]
        elif line.startswith("<!--") and "-->" not in line:
            start, closer = at, "-->"
    return lines


def title(text: str, otherwise: str) -> str:
    return next((line[2:].strip() for line in prose(text) if line.startswith("# ")), otherwise)


def ticked(box: re.Match[str]) -> bool:
    return box["mark"] in ("x", "X")


def steps(body: str, heading: str = "## ") -> list[Step]:
    """Every checkbox, numbered from 1. Its phase counts the headings above it."""
    found: list[Step] = []
    phase, starts_phase = 0, re.compile(heading).match
    for line in prose(body):
        phase += bool(starts_phase(line))
        if box := BOX.match(line):
            found.append(Step(str(len(found) + 1), phase, False, box["text"].strip(), ticked(box)))
    return found


def owned_files(body: str) -> Iterator[str]:
    """The bullets under a line that says `Files owned:` or `Owned files:`."""
    listing = False
    for line in prose(body) if "owned" in body.lower() else ():
        if _OWNED.search(line):
            listing = True
        elif listing and (item := re.match(BULLET + r"[ \t]+(?:`([^`]+)`|(.+))", line)) and not BOX.match(line):
            yield (item[1] or item[2]).strip()
        elif line.strip():
            listing = False


def sections(parts: Iterable[tuple[str, str]]) -> str:
    """Texts under their headings, less the empty ones."""
    return "\n\n---\n\n".join(f"## {heading}\n\n{text.strip()}" for heading, text in parts if text.strip())


def slug(text: str) -> str:
    words = re.sub(r"[^a-z0-9_]+", "-", unicodedata.normalize("NFC", text).lower()).strip("-")
    return words[:MAX_SLUG].rstrip("-") or "agent"


def branch_for(prefix: str, id: str) -> str:
    """The prefix and the id, with a dash for whatever git refuses in a branch name."""
    return prefix + re.sub(r"[\x00-\x20\x7f~^:?*\[\\]+|\.\.+|@\{|\.(?=lock$|$)", "-", id)
