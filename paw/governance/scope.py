"""Whether a spec lets a path be changed. The command, the pre-edit hook and the gate all ask here."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

from paw.governance.formats import Policy, Spec
from paw.governance.schema import Malformed

# The files that hold the guard's hook, and those in which a CLI lets that hook be switched off.
GUARD_FILES = (
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/hooks.json",
    ".codex/config.toml",
    ".opencode/plugins/git-paw.js",
)


class Decision(NamedTuple):
    rule: str  # scope.<decision>.<why>
    message: str
    pattern: str | None = None

    @property
    def decision(self) -> str:
        """`admit`, `reject`, `no_authority` or `invalid_path`."""
        return self.rule.split(".")[1]

    @property
    def admitted(self) -> bool:
        return self.decision == "admit"


def normalized(path: str) -> str:
    return "/".join(part for part in path.split("/") if part not in ("", "."))


def invalid(path: str) -> Decision | None:
    for fault, why, problem in (
        ("\0" in path, "nul", "holds a NUL"),
        ("\\" in path, "backslash", "holds a backslash; separate folders with /"),
        (path.startswith("/"), "absolute", "is absolute; give it from the repository's root"),
        (".." in path.split("/"), "parent_traversal", "holds ..; give it from the repository's root"),
        (not normalized(path), "empty", "names no file"),
    ):
        if fault:
            return Decision(f"scope.invalid_path.{why}", f"'{path}' {problem}")
    return None


def decide(path: str, spec: Spec, policy: Policy) -> Decision:
    if refusal := invalid(path):
        return refusal
    path = normalized(path)
    at_root, of = "/" not in path, f"of {spec.id}"
    passthrough = policy.root_passthrough if at_root else ()
    for rule, patterns, test, place in (
        ("admit.infra_exempt", (".caws", ".claude"), under, "the exempt folders"),
        ("admit.non_governed_zone", policy.zones, matches, "the policy's non_governed_zones"),
        ("reject.scope_out", spec.scope_out, under, f"scope.out {of}"),
        ("admit.root_passthrough", passthrough, under, "the policy's root_passthrough"),
        ("admit.scope_in", spec.scope_in, matches, f"scope.in {of}"),
        ("admit.scope_support", spec.scope_support, matches, f"scope.support {of}"),
    ):
        for pattern in patterns:
            if test(pattern, path):
                return Decision(f"scope.{rule}", f"{path} matches '{pattern}' in {place}", pattern)
    rule = "root_not_allowed" if at_root else "scope_in_miss"
    return Decision(f"scope.reject.{rule}", f"{path} is outside the scope {of}")


def decide_change(path: str, spec: Spec | None, policy: Policy) -> Decision:
    """As `decide`, for a change made on a branch, which may not rewrite the rules that judge it.

    A spec can allow that by naming a path under `.caws/`, though never its own file or the guard's hook.
    """
    if holds_guard(path):
        return Decision("scope.reject.governance", f"{path} sets the guard's hook, so no branch may change it")
    if under(".caws", path.lower()):
        named = [entry for entry in (*spec.scope_in, *spec.scope_support) if under(".caws", entry)] if spec else []
        if not spec or path == spec.file or not covered(named, path):
            return Decision("scope.reject.governance", f"{path} is changed in the main checkout, not on a branch")
    return decide(path, spec, policy) if spec else Decision("scope.admit.unbound", "no spec is bound")


def holds_guard(path: str) -> bool:
    """Say whether a path is one of GUARD_FILES, or would stand in for a folder above one, as a link can."""
    return any(under(path.lower(), file) for file in GUARD_FILES)


def is_rule(path: str) -> bool:
    """Say whether a path is part of governance itself, which is changed in the main checkout."""
    return under(".caws", path.lower()) or holds_guard(path)


def covered(patterns: Iterable[str], path: str) -> bool:
    return any(matches(pattern, path) for pattern in patterns)


def under(prefix: str, path: str) -> bool:
    return f"{path}/".startswith(_folder(prefix))


@lru_cache(4096)
def _folder(prefix: str) -> str:
    return f"{normalized(prefix)}/".lstrip("/")


def matches(pattern: str, path: str) -> bool:
    """Every pattern is first taken as a name, so that `c++` and `app/(shop)` cover what is in them."""
    if under(pattern, path):
        return True
    if pattern.startswith("!") and not pattern.startswith("!("):
        return not matches(pattern[1:], path)
    start = _literal_start(pattern)
    # The trailing slash lets `pkg/**` match `pkg` itself.
    return start is not None and f"{path}/".startswith(start) and _glob(pattern)(f"{path}/")


@lru_cache(4096)
def _literal_start(pattern: str) -> str | None:
    """What every match of a glob starts with; None if it is no glob. It often saves loading the library."""
    magic = re.search(r"[*?\[{\\]|[@+!]?\(", pattern := normalized(pattern))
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
