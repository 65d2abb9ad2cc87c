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
    registry.require(project.config, cli)
    if unsupported := [item for item in items if (cli, item) != ("claude", "allowlist")]:
        raise UsageError(f"--{unsupported[0]} is not supported for {cli}; only `claude --allowlist` is")
    path, seen = _target(project)
    present = _entries(_parsed(path, seen))
    return Plan(
        path,
        seen,
        add=[entry for entry in ENTRIES if entry not in present],
        remove=[entry for entry in _record(project).entries if entry in present and entry not in ENTRIES],
        exclude=project.git.ask("check-ignore", "--quiet", "--", SETTINGS) is None,
    )


def plan_undo(project: Project, cli: str, items: Sequence[str]) -> Plan:
    if cli not in registry.built_in() and cli not in project.config.clis:  # it need not be installed any more
        registry.require(project.config, cli)
    if cli != "claude" or (items and "allowlist" not in items) or not (recorded := _record(project).entries):
        return Plan(project.root / SETTINGS)
    path, seen = _target(project)
    present = _entries(_parsed(path, seen))
    ours = [entry for entry in recorded if entry in present]
    granting = any(entry.kind == "allow" and SCRIPTS in entry.rule and entry not in ours for entry in present)
    keep = [entry for entry in ours if granting and entry.kind != "allow"]
    remove = [entry for entry in ours if entry not in keep]
    return Plan(path, seen, remove=remove, keep=keep, forget=[entry for entry in recorded if entry not in ours])


def apply(project: Project, plan: Plan) -> None:
    with project.lock("setup-cli", 30):
        if _target(project)[1] != plan.seen:
            raise PawError(f"{plan.path} changed since the plan was made; run the command again")
        settings, record = _parsed(plan.path, plan.seen), _record(project)
        made = {*record.made, *(_absent(plan, settings) if plan.add else ())}
        entries = list(dict.fromkeys([*record.entries, *plan.add]))
        _save(project, Record(entries, sorted(made)))  # first, so that a crash leaves nothing unrecorded
        if plan.exclude:
            project.exclude(_EXCLUDED, f"/{SETTINGS}")
        if plan.add or plan.remove:
            _write(plan, settings, made)
        if not plan.path.exists():
            project.exclude(_EXCLUDED, "")
        left = [entry for entry in entries if entry not in (*plan.remove, *plan.forget)]
        _save(project, Record(left, sorted(made)))


def would_spare_prompts(project: Project) -> bool:
    """Whether Claude Code, as it is set up, asks before each call of the broker helper. Runs no program."""
    return not any(_allows(entry, "broker.sh") for _, settings in _in_force(project) for entry in _entries(settings))


def findings(project: Project, drifted: Collection[str] = ()) -> list[Finding]:
    """What is amiss with the setup. `drifted` names the scripts that differ from the bundled ones."""
    again, path = "run `git paw setup-cli claude --allowlist`", project.root / SETTINGS
    try:
        recorded, local = _record(project).entries, _entries(_parsed(path, checkouts.read_text(project.root, SETTINGS)))
    except PawError as error:
        return [Finding("claude setup", str(error), "repair the file")]
    found = []

    def note(name: str, problem: str, entries: Sequence[Entry], remedy: str) -> None:
        if entries:
            found.append(Finding(name, f"{problem}: {', '.join(entry.rule for entry in entries)}", remedy))

    if any(entry.kind == "allow" and (entry in recorded or entry in local) for entry in ENTRIES):
        note("claude setup", "missing or edited", [entry for entry in ENTRIES if entry not in local], again)
    note("claude setup", "outdated", [entry for entry in recorded if entry in local and entry not in ENTRIES], again)
    for file, settings in _in_force(project):
        allowed = [entry for entry in _entries(settings) if entry.kind == "allow"]
        broad = [entry for entry in allowed if any(_allows(entry, call) for call in _NEVER_GRANTED)]
        note("broad grants", f"{file} lets agents give verdicts or fetch pages unasked", broad, "remove them")
        ours = [entry for entry in allowed if SCRIPTS in entry.rule]
        stray = [entry for entry in ours if entry not in (*broad, *recorded) and not _is_current(entry)]
        note("leftover grants", f"{file} has grants that git-paw does not use", stray, "remove them")
        # Every helper runs the shared preamble.
        changed = [e for e in ours if any(name in e.rule or name.startswith("_") for name in drifted)]
        note("granted scripts", f"{file} allows scripts that were changed", changed, "run `git paw init`")
    return found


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
    def unique(pairs: list[tuple[str, Any]]) -> Json:
        if len(table := dict(pairs)) < len(pairs):
            raise ValueError("a key appears twice")
        return table

    try:
        settings = json.loads(text, object_pairs_hook=unique) if text and text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise PawError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(settings, dict) or not isinstance(lists := settings.get("permissions", {}), dict):
        raise PawError(f"{path} is malformed: it and its `permissions` must be objects")
    if wrong := [kind for kind in _KINDS if not isinstance(lists.get(kind, []), list)]:
        raise PawError(f"{path} is malformed: permissions.{wrong[0]} must be a list")
    return settings


def _entries(settings: Json) -> list[Entry]:
    lists = settings.get("permissions", {})
    return [Entry(kind, rule) for kind in _KINDS for rule in lists.get(kind, []) if isinstance(rule, str)]


def _in_force(project: Project) -> list[tuple[Path, Json]]:
    """The readable ones among the settings files that Claude Code takes rules from."""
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
    rule = re.fullmatch(r"Bash(?:\((.*)\))?", entry.rule.replace(":*)", " *)"))
    return entry.kind == "allow" and rule is not None and fnmatchcase(f"{SCRIPTS}{call} x", rule[1] or "*")


def _is_current(entry: Entry) -> bool:
    return entry._replace(rule=entry.rule.replace(":*)", " *)")) in ENTRIES


def _absent(plan: Plan, settings: Json) -> list[str]:
    there = {"folder": plan.path.parent.exists(), "file": plan.seen is not None}
    there |= {"permissions": "permissions" in settings}
    there |= {kind: kind in settings.get("permissions", {}) for kind in _KINDS}
    return [name for name, exists in there.items() if not exists]


def _write(plan: Plan, settings: Json, made: Collection[str]) -> None:
    from paw.config.edit import rewrite

    lists = settings.setdefault("permissions", {})
    for entry in plan.add:
        lists.setdefault(entry.kind, []).append(entry.rule)
    for entry in plan.remove:
        lists[entry.kind].remove(entry.rule)
    for parent, key in [*((lists, kind) for kind in _KINDS), (settings, "permissions")]:
        if key in made and not parent.get(key):
            parent.pop(key, None)
    if settings or "file" not in made:
        indent = re.search(r"^[ \t]+", plan.seen or "", re.M)
        rewrite(plan.path, json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n")
        return
    plan.path.unlink()
    if "folder" in made and not any(plan.path.parent.iterdir()):
        plan.path.parent.rmdir()


def _record_path(project: Project) -> Path:
    return project.common / "git-paw/cli-setup.json"


def _record(project: Project) -> Record:
    if (text := _text(path := _record_path(project))) is None:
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
