"""A sandbox policy, and what is made from it: bubblewrap's arguments, a sandbox-exec profile, and verdicts.

What no rule covers is hidden, so a socket or secret that nobody thought of is too.
"""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from paw.errors import PawError
from paw.system.run import which

# private: an empty folder of its own, thrown away afterwards. copy: a file of its own, in such a folder.
# macOS has neither, so there the first is hidden and the second read-only, and mirror.py stands in for both.
Access = Literal["hidden", "private", "copy", "read", "write"]
_READABLE = ("copy", "read", "write")
MACOS = sys.platform == "darwin"
_KERNEL = (Path("/dev"), Path("/proc"))  # bubblewrap makes these afresh
_MAX_LINKS = 40  # as many as Linux follows
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_MACOS_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork file-read-metadata pseudo-tty ipc-posix-sem user-preference-read)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow file-read* (literal "/"))
(allow file-read* file-write* (subpath "/dev/fd") (literal "/dev/ptmx"))
(allow file-read* file-write* (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow file-ioctl)
(deny file-ioctl (ioctl-command TIOCSTI))
(allow system-socket (socket-domain AF_UNIX))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger"
  "com.apple.system.opendirectoryd.membership" "com.apple.system.notification_center" "com.apple.logd"
  "com.apple.bsd.dirhelper" "com.apple.SecurityServer" "com.apple.securityd.xpc" "com.apple.trustd.agent"))"""
_MACOS_NETWORK = """\
(allow system-socket)
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-inbound network-bind (local ip))
(allow mach-lookup (global-name "com.apple.SystemConfiguration.configd" "com.apple.networkd"
  "com.apple.SystemConfiguration.DNSConfiguration" "com.apple.ocspd"))"""


class Rule(NamedTuple):
    path: Path
    access: Access
    reason: str
    source: Path | None = None  # what the sandbox sees at `path`, in place of what is really there


class Policy(NamedTuple):
    """The rule for the innermost place decides. Make one with `policy`."""

    rules: dict[Path, Rule]  # by real path, outermost first
    links: dict[Path, str]  # the symlinks through which those places were named
    network: bool

    def rule(self, path: Path) -> Rule:
        """Return the rule that decides about a real path."""
        for place in (path, *path.parents):
            if place in self.rules:
                return self.rules[place]
        return Rule(Path("/"), "hidden", "nothing grants it")

    def shows(self, path: Path) -> bool:
        """Say whether the sandbox sees what is really at a path."""
        return self.rule(path).access in ("read", "write")

    def of_real_files(self) -> "Policy":
        """Return the same policy in terms of where each file really is."""
        rules = dict(self.rules)
        for path, rule in self.rules.items():
            if rule.source:
                rules[path] = Rule(path, "hidden", "it gets only its own part of this")
                rules[rule.source] = Rule(rule.source, rule.access, rule.reason)
        return self._replace(rules=dict(sorted(rules.items())))


class Verdict(NamedTuple):
    allowed: bool
    rule: Rule


def policy(rules: Sequence[Rule], network: bool) -> Policy:
    """Make a policy. Of two rules for one place, the later holds."""
    real = {}
    links = {}
    for rule in rules:
        path = rule.path.resolve()
        source = rule.source.resolve() if rule.source else None
        real[path] = rule._replace(path=path, source=source)
        for link in links_in(rule.path):
            links[link] = os.readlink(link)
    made = Policy(dict(sorted(real.items())), links, network)
    for link in links:
        if made.rule(link.parent).access == "write":
            raise PawError(f"the sandbox cannot rely on {link}, a symlink that an agent could redirect; replace it")
    for path, rule in made.rules.items():
        has_room_for_copy = made.rule(path.parent).access == "private"
        if rule.access == "copy" and not has_room_for_copy:
            made.rules[path] = rule._replace(access="read")
    return made


def links_in(path: Path, depth: int = 0) -> Iterator[Path]:
    """List the real place of each symlink on the way to `path`."""
    if depth >= _MAX_LINKS:
        return
    for place in (path, *path.parents):
        if os.path.islink(place):
            link = Path(os.path.realpath(place.parent), place.name)
            yield link
            yield from links_in(link.parent / os.readlink(link), depth + 1)


def why(policy: Policy, path: Path, write: bool) -> Verdict:
    """Judge whether a sandboxed program gets at the real file at `path`."""
    if not MACOS:
        for link in links_in(path):
            if link not in policy.links and not policy.shows(link):
                return Verdict(False, policy.rule(link))
    real = Path(os.path.realpath(path))
    rule = policy.of_real_files().rule(real)
    if write:
        return Verdict(rule.access == "write", rule)
    return Verdict(rule.access in _READABLE, rule)


def backend() -> str:
    """Find the program that makes sandboxes here."""
    found = which("/usr/bin/sandbox-exec" if MACOS else "bwrap")
    if found:
        return found
    needed = "/usr/bin/sandbox-exec" if MACOS else "bwrap; install the bubblewrap package"
    raise PawError(f"the sandbox needs {needed}, or set `[sandbox] enabled = false`")


def remedy() -> str:
    """Say what to do when the backend is installed and does not start."""
    if not _APPARMOR_SWITCH.exists() or _APPARMOR_SWITCH.read_text().strip() != "1":
        return "See docs/sandbox.md"
    return (
        "AppArmor restricts user namespaces here, as on Ubuntu 24.04. Load Ubuntu's profile for bubblewrap: "
        "`sudo apt install apparmor-profiles"
        " && sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/"
        " && sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`"
    )


def command(policy: Policy, argv: Sequence[str]) -> list[str]:
    """Return the command that runs `argv` under the policy, in the folder that it is started in."""
    if MACOS:
        return [backend(), "-p", profile(policy), *argv]
    return [backend(), *bubblewrap(policy, argv)]


def own_programs() -> list[Path]:
    """List what a policy must let it read, for `command` to work."""
    if MACOS:
        return []
    from paw.sandbox import seccomp

    return [Path(sys.executable).resolve(), Path(seccomp.__file__).resolve()]


def bubblewrap(policy: Policy, argv: Sequence[str]) -> list[str]:
    """Return bubblewrap's arguments."""
    # No --new-session, which would keep resizes and Ctrl+C from the CLI. seccomp.py stops it typing instead.
    words: list[str | Path] = ["--unshare-all", "--cap-drop", "ALL", "--die-with-parent"]
    if policy.network:
        words.append("--share-net")
    words += ["--dev", "/dev", "--proc", "/proc"]
    mounts = _Mounts(policy)
    for path in sorted({*policy.rules, *_held_in_place(policy)}):
        mounts.add(path)
    words += mounts.words
    for link, target in policy.links.items():
        if not policy.shows(link) and not _is_kernels(link):
            words += ["--symlink", target, link]
    for path in mounts.read_only:
        words += ["--remount-ro", path]
    python, first_program = own_programs()
    words += ["--", python, "-I", "-S", first_program, *mounts.copies, "--", *argv]
    return [str(word) for word in words]


class _Mounts:
    """Gathers bubblewrap's mounts, outermost first."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self.words: list[str | Path] = []
        self.copies: list[Path] = []  # files that the first program copies into place
        self.read_only = [Path("/")]  # empty folders, to be closed once all is mounted in them

    def add(self, path: Path) -> None:
        from paw.sandbox.seccomp import ORIGINALS

        rule = self._policy.rule(path)
        access = rule.access
        source = path
        if rule.path == path and rule.source:
            source = rule.source
        around = self._policy.rule(path.parent).access
        is_mounted_already = access == around == "read" and source == path
        if is_mounted_already or _is_kernels(path):
            return
        if access == "write":
            self.words += ["--bind", source, path]
        elif access == "read":
            self.words += ["--ro-bind", source, path]
        elif access == "copy":
            self.words += ["--ro-bind", source, f"{ORIGINALS}/{len(self.copies)}"]
            self.copies.append(path)
        elif access == "private":
            self.words += ["--tmpfs", path]
        elif path.is_dir():
            self.words += ["--tmpfs", path]
            self.read_only.append(path)
        elif around in ("read", "write"):
            self.words += ["--ro-bind", "/dev/null", path]  # which cannot be opened: the mount forbids devices


def _is_kernels(path: Path) -> bool:
    return any(map(path.is_relative_to, _KERNEL))


def profile(policy: Policy) -> str:
    """Write the profile for sandbox-exec, where the last line that matches decides."""
    lines = [_MACOS_BASE]
    if policy.network:
        lines.append(_MACOS_NETWORK)
    policy = policy.of_real_files()
    immovable = _held_in_place(policy)
    for path, rule in policy.rules.items():
        if path in _KERNEL:  # denied by default. Saying so here would take back the terminals and /dev/fd.
            continue
        place = f"(subpath {_quoted(path)})"
        reads = "allow" if rule.access in _READABLE else "deny"
        writes = "allow" if rule.access == "write" else "deny"
        lines.append(f"({reads} file-read-data file-read-xattr file-map-executable {place})")
        lines.append(f"({writes} file-write* file-link network-bind network-outbound {place})")
        if rule.access == "write" and path.is_dir():
            immovable.append(path)
    for path in immovable:
        lines.append(f"(deny file-write-unlink (literal {_quoted(path)}))")
    return "\n".join(lines)


def _held_in_place(policy: Policy) -> list[Path]:
    """List the writable folders above a protected place. Renaming one would carry the protection off with it."""
    above: set[Path] = set()
    for path, rule in policy.rules.items():
        if rule.access != "write":
            above.update(path.parents)
    return sorted(folder for folder in above if policy.rule(folder).access == "write")


def _quoted(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)
