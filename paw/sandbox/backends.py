"""A sandbox policy, and the three things made from it: bubblewrap's arguments, a sandbox-exec profile, and
the answer to "may it?". What no rule covers is hidden, so a socket or secret that nobody thought of is too.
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
MACOS = sys.platform == "darwin"
_KERNEL = (Path("/dev"), Path("/proc"))  # bubblewrap makes these afresh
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
        found = (self.rules[place] for place in (path, *path.parents) if place in self.rules)
        return next(found, Rule(Path("/"), "hidden", "nothing grants it"))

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
    """Of two rules for one place, the later holds."""
    real = {}
    for rule in rules:
        path = rule.path.resolve()
        real[path] = rule._replace(path=path, source=rule.source and rule.source.resolve())
    links = {link: os.readlink(link) for rule in rules for link in links_in(rule.path)}
    made = Policy(dict(sorted(real.items())), links, network)
    for link in links:
        if made.rule(link.parent).access == "write":
            raise PawError(f"the sandbox cannot rely on {link}, a symlink that an agent could redirect; replace it")
    for path, rule in made.rules.items():
        if rule.access == "copy" and made.rule(path.parent).access != "private":
            made.rules[path] = rule._replace(access="read")
    return made


def links_in(path: Path, depth: int = 0) -> Iterator[Path]:
    """The real place of each symlink on the way to `path`."""
    for place in (path, *path.parents) if depth < 40 else ():
        if os.path.islink(place):
            link = Path(os.path.realpath(place.parent), place.name)
            yield link
            yield from links_in(link.parent / os.readlink(link), depth + 1)


def why(policy: Policy, path: Path, write: bool) -> Verdict:
    """Whether a sandboxed program gets at the real file at `path`."""
    for link in () if MACOS else links_in(path):
        if link not in policy.links and (rule := policy.rule(link)).access not in ("read", "write"):
            return Verdict(False, rule)
    rule = policy.of_real_files().rule(Path(os.path.realpath(path)))
    return Verdict(rule.access in (("write",) if write else ("copy", "read", "write")), rule)


def backend() -> str:
    if found := which("/usr/bin/sandbox-exec" if MACOS else "bwrap"):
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
    """The command that runs `argv` under the policy, in the folder that it is started in."""
    return [backend(), *(["-p", profile(policy), *argv] if MACOS else bubblewrap(policy, argv))]


def own_programs() -> list[Path]:
    """What a policy must let it read, for `command` to work."""
    return [] if MACOS else [Path(os.path.realpath(sys.executable)), _seal()]


def bubblewrap(policy: Policy, argv: Sequence[str]) -> list[str]:
    from paw.sandbox.seccomp import ORIGINALS

    # No --new-session, which would keep resizes and Ctrl+C from the CLI. seal.py stops it typing instead.
    words: list[str | Path] = ["--unshare-all", "--cap-drop", "ALL", "--die-with-parent"]
    words += ["--share-net"] * policy.network + ["--dev", "/dev", "--proc", "/proc"]
    copies, frozen, pins = list[Path](), [Path("/")], _pins(policy)
    for path in sorted({*policy.rules, *pins}):
        access, around = policy.rule(path).access, policy.rule(path.parent).access
        source = path
        if path in policy.rules:
            source = policy.rules[path].source or path
        if any(map(path.is_relative_to, _KERNEL)) or (access == around == "read" and source == path):
            continue
        if access in ("read", "write"):
            words += ["--bind" if access == "write" else "--ro-bind", source, path]
        elif access == "copy":
            words += ["--ro-bind", source, f"{ORIGINALS}/{len(copies)}"]
            copies.append(path)
        elif access == "private" or path.is_dir():
            words += ["--tmpfs", path]
            frozen += [path] * (access == "hidden")
        elif around in ("read", "write"):
            words += ["--ro-bind", "/dev/null", path]  # which cannot be opened: the mount forbids devices
    for link, target in policy.links.items():
        if policy.rule(link).access not in ("read", "write") and not any(map(link.is_relative_to, _KERNEL)):
            words += ["--symlink", target, link]
    words += [word for path in frozen for word in ("--remount-ro", path)]
    python, seal = own_programs()
    return list(map(str, [*words, "--", python, "-I", "-S", seal, *copies, "--", *argv]))


def profile(policy: Policy) -> str:
    """For sandbox-exec, where the last line that matches decides."""
    lines = [_MACOS_BASE, *([_MACOS_NETWORK] if policy.network else [])]
    policy = policy.of_real_files()
    for path, rule in policy.rules.items():
        if path in _KERNEL:  # denied by default. Saying so here would take back the terminals and /dev/fd.
            continue
        place = f"(subpath {_quoted(path)})"
        reads = "allow" if rule.access in ("copy", "read", "write") else "deny"
        writes = "allow" if rule.access == "write" else "deny"
        lines.append(f"({reads} file-read-data file-read-xattr file-map-executable {place})")
        lines.append(f"({writes} file-write* file-link network-bind network-outbound {place})")
    held = [*_pins(policy), *(path for path, rule in policy.rules.items() if rule.access == "write" and path.is_dir())]
    return "\n".join(lines + [f"(deny file-write-unlink (literal {_quoted(path)}))" for path in held])


def _pins(policy: Policy) -> list[Path]:
    """Writable folders above a protected place. Renaming one would carry the protection off with it."""
    protected = (path for path, rule in policy.rules.items() if rule.access != "write")
    return sorted({above for path in protected for above in path.parents if policy.rule(above).access == "write"})


def _seal() -> Path:
    from paw.sandbox import seccomp

    return Path(seccomp.__file__).resolve()


def _quoted(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)
