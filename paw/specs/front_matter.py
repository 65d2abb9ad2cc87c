"""The `paw_` keys at the top of a Markdown spec.

They are read line by line and not as YAML, because the other keys there are other tools' and are often invalid YAML.
"""

import re
from typing import NamedTuple

from paw.errors import PawError
from paw.specs import markup
from paw.specs.model import Spec, Warn

_BLOCK = re.compile(r"\s*+(?P<title>#[^\n]*\n\s*+)?---[ \t]*\n(?P<keys>(?:.*\n)*?)---[ \t]*(?:\n|\Z)")
_OWN_KEY = re.compile(r"^[ \t]*paw[_-](?:status|branch|cli|after)[ \t]*[:=]", re.I | re.M)
_KEYS = ("paw_status", "paw_branch", "paw_cli", "paw_after")


class MarkdownFile(NamedTuple):
    front: dict[str, list[str]]  # git-paw's own keys
    body: str

    def value(self, key: str) -> str | None:
        values = self.front.get(key, [])
        if len(values) > 1:
            raise PawError(f"{key} takes one value, not {', '.join(values)}")
        return values[0] if values else None

    def spec(self, id: str, branch: str, title: str, text: str) -> Spec:
        """Make a spec with the CLI and the dependencies that the front matter names."""
        return Spec(id, branch, title, text, cli=self.value("paw_cli"), after=self.front.get("paw_after", ()))


def page(text: str, warn: Warn = lambda _: None) -> MarkdownFile:
    """Split a file into its front matter and the rest. A title may stand above the front matter."""
    front = {}
    body = text
    block = _BLOCK.match(text)
    # Below a title, two `---` lines are usually just horizontal rules.
    if block and (not block["title"] or _OWN_KEY.search(block["keys"])):
        front = _own_keys(block["keys"], warn)
        body = (block["title"] or "") + text[block.end() :]
    if not front and _has_stray_key(text):
        raise PawError("its paw_ keys must be `key: value` lines between two `---` lines at the top")
    return MarkdownFile(front, body.strip())


def _has_stray_key(text: str) -> bool:
    if "paw" not in text.lower():
        return False
    return any(_OWN_KEY.match(line) for line in markup.prose(text))


def _own_keys(block: str, warn: Warn) -> dict[str, list[str]]:
    front: dict[str, list[str]] = {}
    key = ""
    for line in map(str.strip, block.split("\n")):
        if not line or line.startswith("#"):
            continue
        if line.startswith("- "):
            value = line.removeprefix("- ")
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
    """Read `a`, `"a"`, `a, b` or `[a, 'b']`, less a comment at the end."""
    uncommented = re.split(r"\s#", text)[0]
    items = uncommented.strip().strip("[]").split(",")
    values = [item.strip().strip("\"'“”‘’").strip() for item in items]
    return [value for value in values if value not in ("", "~", "null")]
