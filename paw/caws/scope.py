"""Whether a spec lets a path be changed. The command, the pre-edit hook and the gate all ask here."""

import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

from paw.caws.formats import CawsPolicy, Spec
from paw.caws.schema import Malformed

# The files that hold the guard's hook, and those in which a CLI lets that hook be switched off.
GUARD_FILES = (
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/hooks.json",
    ".codex/config.toml",
    ".opencode/plugins/git-paw.js",
)
_QUOTES = "\"'`“”„‘’‚«»「」"
_REMARK = re.compile(r"\s+(?:\(.*\)|[-–—#]\s.*)$")
_BRACES = re.compile(r"(?P<before>[^{}]*)\{(?P<choices>[^{}]*)\}(?P<after>[^{}]*)")
_OUTSIDE = re.compile(r"(?:\.\.|~|[A-Za-z]:)(?:/|$)")


class Decision(NamedTuple):
    rule: str  # scope.<decision>.<why>
    message: str
    pattern: str | None = None

    @property
    def decision(self) -> str:
        """Return `admit`, `reject`, `no_authority` or `invalid_path`."""
        return self.rule.split(".")[1]

    @property
    def admitted(self) -> bool:
        return self.decision == "admit"


def normalized(path: str) -> str:
    """Drop the empty and `.` parts of a path."""
    return "/".join(part for part in path.split("/") if part not in ("", "."))


def invalid(path: str) -> Decision | None:
    """Refuse a path that does not name a file from the repository's root."""
    if "\0" in path:
        return _invalid_path(path, "nul", "holds a NUL")
    if "\\" in path:
        return _invalid_path(path, "backslash", "holds a backslash; separate folders with /")
    if path.startswith("/"):
        return _invalid_path(path, "absolute", "is absolute; give it from the repository's root")
    if ".." in path.split("/"):
        return _invalid_path(path, "parent_traversal", "holds ..; give it from the repository's root")
    if not normalized(path):
        return _invalid_path(path, "empty", "names no file")
    return None


def _invalid_path(path: str, why: str, problem: str) -> Decision:
    return Decision(f"scope.invalid_path.{why}", f"'{path}' {problem}")


def decide(path: str, spec: Spec, policy: CawsPolicy) -> Decision:
    """Admit or reject a path, by the first list that covers it."""
    refusal = invalid(path)
    if refusal:
        return refusal
    path = normalized(path)
    at_root = "/" not in path
    of = f"of {spec.id}"
    passthrough = policy.root_passthrough if at_root else ()
    for rule, patterns, test, place in (
        ("admit.infra_exempt", (".caws", ".claude"), under, "the exempt folders"),
        ("admit.non_governed_zone", policy.zones, matches, "the policy's non_governed_zones"),
        ("reject.scope_out", spec.scope_out, excludes, f"scope.out {of}"),
        ("admit.root_passthrough", passthrough, under, "the policy's root_passthrough"),
        ("admit.scope_in", spec.scope_in, matches, f"scope.in {of}"),
        ("admit.scope_support", spec.scope_support, matches, f"scope.support {of}"),
    ):
        for pattern in patterns:
            if test(pattern, path):
                return Decision(f"scope.{rule}", f"{path} matches '{pattern}' in {place}", pattern)
    rule = "root_not_allowed" if at_root else "scope_in_miss"
    return Decision(f"scope.reject.{rule}", f"{path} is outside the scope {of}")


def decide_change(path: str, spec: Spec | None, policy: CawsPolicy) -> Decision:
    """Decide on a change made on a branch, which may not rewrite the rules that judge it.

    A spec can allow that by naming a path under `.caws/`, though never its own file or the guard's hook.
    """
    if holds_guard(path):
        return Decision("scope.reject.governance", f"{path} sets the guard's hook, so no branch may change it")
    if under(".caws", path.lower()):
        entries = (*spec.scope_in, *spec.scope_support) if spec else ()
        named = [entry for entry in entries if under(".caws", entry)]
        if not spec or path == spec.file or not covered(named, path):
            return Decision("scope.reject.governance", f"{path} is changed in the main checkout, not on a branch")
    if not spec:
        return Decision("scope.admit.unbound", "no spec is bound")
    return decide(path, spec, policy)


def holds_guard(path: str) -> bool:
    """Say whether a path is one of GUARD_FILES, or would stand in for a folder above one, as a link can."""
    return any(under(path.lower(), file) for file in GUARD_FILES)


def is_rule(path: str) -> bool:
    """Say whether a path is part of governance itself, which is changed in the main checkout."""
    return under(".caws", path.lower()) or holds_guard(path)


def covered(patterns: Iterable[str], path: str) -> bool:
    return any(matches(pattern, path) for pattern in patterns)


def under(prefix: str, path: str) -> bool:
    """Say whether the path is the file or folder that `prefix` names, or lies in it."""
    return f"{_composed(path)}/".startswith(_folders(prefix))


def matches(pattern: str, path: str) -> bool:
    """Say whether an entry of scope.in covers the path.

    Every entry is first taken as a name, so that `c++` and `app/(shop)` cover what is in them.
    """
    if under(pattern, path):
        return True
    pattern = _unquoted(pattern)
    if pattern.startswith("!") and not pattern.startswith("!("):
        return not matches(pattern[1:], path)
    path = _composed(path)
    return _matches_glob(pattern, path) or ("\\" in pattern and _matches_glob(_as_meant(pattern), path))


def excludes(entry: str, path: str) -> bool:
    """Say whether an entry of scope.out covers the path.

    An entry that silently matched nothing would admit what it was written to protect, so it is read generously.
    """
    return any(under(name, path) for name in _excluded_names(entry))


def leads_outside(entry: str) -> bool:
    """Say whether an entry names a place outside the repository, where it can match nothing."""
    return bool(_OUTSIDE.match(_as_meant(entry)))


def _composed(text: str) -> str:
    """Spell accented letters one way, since macOS and editors differ."""
    return text if text.isascii() else unicodedata.normalize("NFC", text)


@lru_cache(4096)
def _unquoted(entry: str) -> str:
    """Drop what an editor or a paste leaves around a path: curly quotes, backticks and invisible characters."""
    visible = "".join(character for character in entry if unicodedata.category(character) != "Cf")
    return _composed(visible).strip().strip(_QUOTES).strip()


def _as_meant(entry: str) -> str:
    """Read an entry as a path from the root, also if it was written for Windows or holds `..`."""
    slashed = _unquoted(entry).replace("\\", "/")
    return posixpath.normpath(slashed) if slashed else entry


@lru_cache(4096)
def _folders(entry: str) -> tuple[str, ...]:
    """Return what the paths under an entry start with: as it is written, and as it was meant."""
    readings = {_composed(entry), _as_meant(entry)}
    return tuple(f"{normalized(reading)}/".lstrip("/") for reading in readings)


@lru_cache(4096)
def _excluded_names(entry: str) -> list[str]:
    """List what an entry of scope.out names, which may be `a, b`, `src/{a,b}` or `a (a remark)`."""
    paths = _REMARK.sub("", _unquoted(entry))
    braces = _BRACES.fullmatch(paths)
    if braces:
        names = [braces["before"] + choice.strip() + braces["after"] for choice in braces["choices"].split(",")]
    else:
        names = re.split("[,;]", paths)
    is_prose = any(" " in name.strip() for name in names)
    if is_prose:
        return [entry]
    return [entry, *(name for name in names if normalized(_as_meant(name.strip())))]


def _matches_glob(pattern: str, path: str) -> bool:
    start = _literal_start(pattern)
    # The trailing slash lets `pkg/**` match `pkg` itself.
    return start is not None and f"{path}/".startswith(start) and _glob(pattern)(f"{path}/")


@lru_cache(4096)
def _literal_start(pattern: str) -> str | None:
    """Return what every match of a glob starts with, or None if it is no glob. It often saves loading the library."""
    pattern = normalized(pattern)
    magic = re.search(r"[*?\[{\\]|[@+!]?\(", pattern)
    return pattern[: magic.start()] if magic else None


@lru_cache(4096)
def _glob(pattern: str) -> Callable[[str], bool]:
    from wcmatch import glob

    grouped = re.sub(r"(?<![@+!*?])\((?=[^()]*\|)", "@(", normalized(pattern))  # (a|b) is a choice
    readings = {grouped, re.sub(r"\[(\w+)\]", r"\\[\1\\]", grouped)}  # [id] may be a folder's name
    try:
        flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.EXTGLOB | glob.FORCEUNIX
        return glob.compile(list(readings), flags=flags).match
    except Exception as error:  # the library keeps its error types private
        raise Malformed(f"the pattern '{pattern}' cannot be used: {error}") from error
