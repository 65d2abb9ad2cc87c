"""Lets Claude Code call git-paw's helpers unasked, and remembers exactly what that added."""

import json
import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from paw.ai_clis import registry
from paw.ai_clis.profiles.claude import own_folder
from paw.errors import PawError, UsageError
from paw.state.project import Project
from paw.system import checkouts, files

SETTINGS = ".claude/settings.local.json"
SCRIPTS = ".git-paw/scripts/"
_KINDS = ("allow", "ask", "deny")
_EXCLUDED = ("# setup-cli of git-paw: begin", "# setup-cli of git-paw: end")
_WATCHING = "snapshot capture status worktrees-status inbox detect-stuck stuck-eval status-publish learn events"
_JUDGING = "approve verified feedback-gate conflict-ack answer advanced-main classify"
_GRANTED = ["broker.sh", "docs-fetch.sh find", *(f"sweep.sh {verb}" for verb in _WATCHING.split())]
_NEVER_GRANTED = ["docs-fetch.sh get", *(f"sweep.sh {verb}" for verb in _JUDGING.split())]
Json = dict[str, Any]


class Entry(NamedTuple):
    kind: str  # which list of `permissions`
    rule: str


ENTRIES = (
    *(Entry("allow", f"Bash({SCRIPTS}{call} *)") for call in _GRANTED),
    Entry("ask", f"Bash({SCRIPTS}sweep.sh approve *)"),
    Entry("ask", "Edit(**/.git-paw/config.toml)"),
    Entry("deny", f"Edit(**/{SCRIPTS}**)"),
)


class Record(NamedTuple):
    entries: Sequence[Entry] = ()
    made: Sequence[str] = ()  # which of the folder, the file, `permissions` and its lists were not there


class Plan(NamedTuple):
    path: Path
    seen: str | None = None  # the file's text when this was planned
    add: Sequence[Entry] = ()
    remove: Sequence[Entry] = ()
    keep: Sequence[Entry] = ()  # protections that an undo leaves
    forget: Sequence[Entry] = ()  # recorded, but since edited or deleted by the person
    exclude: bool = False

    @property
    def needed(self) -> bool:
        return bool(self.add or self.remove or self.forget or self.exclude)


class Finding(NamedTuple):
    """A warning for doctor."""

    name: str
    detail: str
    remedy: str


def plan(project: Project, cli: str, items: Sequence[str]) -> Plan:
    """Work out what setting up would change."""
    registry.require(project.config, cli)
    for item in items:
        if (cli, item) != ("claude", "allowlist"):
            raise UsageError(f"--{item} is not supported for {cli}; only `claude --allowlist` is")
    path, seen = _target(project)
    present = _entries(_parsed(path, seen))
    ours = _among(_record(project).entries, present)
    is_ignored = project.git.ask("check-ignore", "--quiet", "--", SETTINGS) is not None
    return Plan(path, seen, add=_without(ENTRIES, present), remove=_without(ours, ENTRIES), exclude=not is_ignored)


def plan_undo(project: Project, cli: str, items: Sequence[str]) -> Plan:
    """Work out what taking the setup back would change."""
    if cli not in registry.built_in() and cli not in project.config.clis:  # it need not be installed any more
        registry.require(project.config, cli)
    is_asked_for = cli == "claude" and (not items or "allowlist" in items)
    recorded = _record(project).entries if is_asked_for else ()
    if not recorded:
        return Plan(project.root / SETTINGS)
    path, seen = _target(project)
    present = _entries(_parsed(path, seen))
    ours = _among(recorded, present)
    keep = []
    if any(map(_grants_a_script, _without(present, ours))):  # the person's own grants still need the protections
        keep = [entry for entry in ours if entry.kind != "allow"]
    return Plan(path, seen, remove=_without(ours, keep), keep=keep, forget=_without(recorded, ours))


def apply(project: Project, plan: Plan) -> None:
    """Carry out a plan, unless the settings have changed since it was made."""
    with project.lock("setup-cli", 30):
        _, text = _target(project)
        if text != plan.seen:
            raise PawError(f"{plan.path} changed since the plan was made; run the command again")
        settings = _parsed(plan.path, plan.seen)
        record = _record(project)
        made = set(record.made)
        if plan.add:
            made.update(_absent(plan, settings))
        entries = [*record.entries, *_without(plan.add, record.entries)]
        _save(project, Record(entries, sorted(made)))  # first, so that a crash leaves nothing unrecorded
        if plan.exclude:
            project.exclude(_EXCLUDED, f"/{SETTINGS}")
        if plan.add or plan.remove:
            _write(plan, settings, made)
        if not plan.path.exists():
            project.exclude(_EXCLUDED, "")
        left = _without(entries, [*plan.remove, *plan.forget])
        _save(project, Record(left, sorted(made)))


def would_spare_prompts(project: Project) -> bool:
    """Say whether Claude Code, as it is set up, asks before each call of the broker helper. This runs no program."""
    for _, settings in _in_force(project):
        if any(_allows(entry, "broker.sh") for entry in _entries(settings)):
            return False
    return True


def findings(project: Project, drifted: Collection[str] = ()) -> list[Finding]:
    """List what is amiss with the setup. `drifted` names the scripts that differ from the bundled ones."""
    try:
        recorded = _record(project).entries
        text = checkouts.read_text(project.root, SETTINGS)
        local = _entries(_parsed(project.root / SETTINGS, text))
    except PawError as error:
        return [Finding("claude setup", str(error), "repair the file")]
    again = "run `git paw setup-cli claude --allowlist`"
    found = []
    was_set_up = any(entry.kind == "allow" for entry in _among(ENTRIES, [*recorded, *local]))
    if was_set_up:
        found += _finding("claude setup", "missing or edited", _without(ENTRIES, local), again)
    outdated = _without(_among(recorded, local), ENTRIES)
    found += _finding("claude setup", "outdated", outdated, again)
    for file, settings in _in_force(project):
        found += _grant_findings(file, _entries(settings), recorded, drifted)
    return found


def _grant_findings(
    file: Path, entries: Sequence[Entry], recorded: Sequence[Entry], drifted: Collection[str]
) -> list[Finding]:
    """List the grants in one settings file that go too far, serve nothing, or name a changed script."""
    broad = list(filter(_is_too_broad, entries))
    for_scripts = list(filter(_grants_a_script, entries))
    unrecorded = _without(for_scripts, [*broad, *recorded])
    stray = [entry for entry in unrecorded if not _is_current(entry)]
    changed = [entry for entry in for_scripts if _runs_any(entry, drifted)]
    return [
        *_finding("broad grants", f"{file} lets agents give verdicts or fetch pages unasked", broad, "remove them"),
        *_finding("leftover grants", f"{file} has grants that git-paw does not use", stray, "remove them"),
        *_finding("granted scripts", f"{file} allows scripts that were changed", changed, "run `git paw init`"),
    ]


def _finding(name: str, problem: str, entries: Sequence[Entry], remedy: str) -> list[Finding]:
    """Make a finding about these entries, if there are any."""
    if not entries:
        return []
    rules = ", ".join(entry.rule for entry in entries)
    return [Finding(name, f"{problem}: {rules}", remedy)]


def _among(entries: Sequence[Entry], others: Sequence[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry in others]


def _without(entries: Sequence[Entry], others: Sequence[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry not in others]


def _grants_a_script(entry: Entry) -> bool:
    return entry.kind == "allow" and SCRIPTS in entry.rule


def _is_too_broad(entry: Entry) -> bool:
    return any(_allows(entry, call) for call in _NEVER_GRANTED)


def _runs_any(entry: Entry, scripts: Collection[str]) -> bool:
    """Say whether a granted call runs one of these scripts. Every helper runs the one whose name starts with _."""
    return any(name in entry.rule or name.startswith("_") for name in scripts)


def _target(project: Project) -> tuple[Path, str | None]:
    path = project.root / SETTINGS
    if path.is_symlink() or path.parent.is_symlink():
        raise PawError(f"{path} is reached through a symlink, so git-paw will not write it")
    if project.git("ls-files", "--", f":(icase){SETTINGS}"):
        raise PawError(f"{path} is tracked, so everyone would get the grants; `git rm --cached` it first")
    return path, checkouts.read_text(project.root, SETTINGS)


def _text(path: Path) -> str | None:
    return files.read_text(path) if path.exists() else None


def _parsed(path: Path, text: str | None) -> Json:
    """Read settings that can be edited and written back without loss."""
    if not text or not text.strip():
        return {}
    try:
        settings = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise PawError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(settings, dict) or not isinstance(settings.get("permissions", {}), dict):
        raise PawError(f"{path} is malformed: it and its `permissions` must be objects")
    lists = settings.get("permissions", {})
    for kind in _KINDS:
        if not isinstance(lists.get(kind, []), list):
            raise PawError(f"{path} is malformed: permissions.{kind} must be a list")
    return settings


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    table = dict(pairs)
    if len(table) < len(pairs):
        raise ValueError("a key appears twice")
    return table


def _entries(settings: Json) -> list[Entry]:
    lists = settings.get("permissions", {})
    entries = []
    for kind in _KINDS:
        for rule in lists.get(kind, []):
            if isinstance(rule, str):
                entries.append(Entry(kind, rule))
    return entries


def _in_force(project: Project) -> list[tuple[Path, Json]]:
    """Read those that can be read among the settings files that Claude Code takes rules from."""
    found = []
    for name in (SETTINGS, ".claude/settings.json"):
        path = project.root / name
        with suppress(PawError, OSError):
            found.append((path, _parsed(path, checkouts.read_text(project.root, name))))
    path = own_folder(os.environ) / "settings.json"
    with suppress(PawError, OSError):
        found.append((path, _parsed(path, _text(path))))
    return found


def _allows(entry: Entry, call: str) -> bool:
    """Say whether an entry lets this call of a helper run unasked."""
    rule = re.fullmatch(r"Bash(?:\((.*)\))?", _modern(entry).rule)
    if entry.kind != "allow" or not rule:
        return False
    pattern = rule[1] or "*"
    return fnmatchcase(f"{SCRIPTS}{call} x", pattern)


def _is_current(entry: Entry) -> bool:
    return _modern(entry) in ENTRIES


def _modern(entry: Entry) -> Entry:
    """Write Claude Code's older wildcard, `:*`, in the present way."""
    return Entry(entry.kind, entry.rule.replace(":*)", " *)"))


def _absent(plan: Plan, settings: Json) -> list[str]:
    """List what must be made before an entry can be added, as `Record.made` names it."""
    lists = settings.get("permissions", {})
    absent = [kind for kind in _KINDS if kind not in lists]
    if "permissions" not in settings:
        absent.append("permissions")
    if plan.seen is None:
        absent.append("file")
    if not plan.path.parent.exists():
        absent.append("folder")
    return absent


def _write(plan: Plan, settings: Json, made: Collection[str]) -> None:
    from paw.config.edit import rewrite

    lists = settings.setdefault("permissions", {})
    for entry in plan.add:
        lists.setdefault(entry.kind, []).append(entry.rule)
    for entry in plan.remove:
        lists[entry.kind].remove(entry.rule)
    for kind in _KINDS:
        if kind in made and not lists.get(kind):
            lists.pop(kind, None)
    if "permissions" in made and not lists:
        del settings["permissions"]
    if settings or "file" not in made:
        found = re.search(r"^[ \t]+", plan.seen or "", re.M)
        indent = found[0] if found else "  "
        rewrite(plan.path, json.dumps(settings, indent=indent, ensure_ascii=False) + "\n")
        return
    plan.path.unlink()
    if "folder" in made and not any(plan.path.parent.iterdir()):
        plan.path.parent.rmdir()


def _record_path(project: Project) -> Path:
    return project.common / "git-paw/cli-setup.json"


def _record(project: Project) -> Record:
    path = _record_path(project)
    text = _text(path)
    if text is None:
        return Record()
    try:
        saved = json.loads(text)["claude"]["allowlist"]
        return Record([Entry(*entry) for entry in saved["entries"]], saved["made"])
    except (ValueError, LookupError, TypeError) as error:
        raise PawError(f"{path} is damaged; delete it, and edit {SETTINGS} by hand to undo") from error


def _save(project: Project, record: Record) -> None:
    if record.entries:
        text = json.dumps({"claude": {"allowlist": record._asdict()}}, indent=2)
        files.write(_record_path(project), text + "\n", 0o600)
    else:
        _record_path(project).unlink(missing_ok=True)
