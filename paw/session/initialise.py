"""Sets a repository up for git-paw, or brings an earlier set-up up to date."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, cast

from paw.agent import helper_files, orchestrator
from paw.config import edit, template
from paw.config.load import REPO_CONFIG
from paw.errors import PawError
from paw.session import offers
from paw.state import trust
from paw.state.project import Project
from paw.system import checkouts, files
from paw.worktree import own_files

ATTRIBUTES = ".gitattributes"
FOLDERS = (".git-paw/", ".git-paw/logs/", ".git-paw/tmp/")
IGNORED = tuple(
    f".git-paw/{name}"
    for name in ("logs/", "tmp/", "worktrees/", "skills/", "session-summary.md", "session-learnings.md")
)
_LOCAL_MARKS = ("# >>> git-paw (init --local) >>>", "# <<< git-paw (init --local) <<<")
_POINTER = f"""\
## git-paw

git-paw runs several AI agents on this repository, each in a worktree of its own. If you are asked to
supervise them from the main checkout, read `{orchestrator.SKILLS["orchestrator"]}` (`git paw init`
writes it), and `{helper_files.SIDECAR}` if a session is running. If you are one of those agents, this
section is not for you."""


class Outcome(NamedTuple):
    changes: dict[str, str]  # "Created" or "Updated", by path from the root
    warnings: list[str]


def check(project: Project) -> None:
    """Refuse now, before any question is asked or any file written, what could not be finished."""
    if not (project.root / ".git").exists():
        raise PawError("this bare repository has no checkout to set up; add one with `git worktree add`")
    for name in _paths():
        files.inside(project.root, name)
    project.reload()
    _with_pointer(project.root)


def has_config(project: Project) -> bool:
    return (project.root / REPO_CONFIG).exists()


def is_local(project: Project) -> bool:
    """Say whether an earlier `init` was asked to keep its files out of git."""
    rules = project.common / "info/exclude"
    return rules.is_file() and _LOCAL_MARKS[0].encode() in rules.read_bytes()


def initialise(project: Project, chosen: Mapping[str, object], local: bool = False) -> Outcome:
    """Write or update each file. `chosen` has the person's answers by dotted key. With `local`, git sees none of it."""
    check(project)
    root = project.root
    if offers.UNION in chosen:
        files.inside(root, ATTRIBUTES)
    existed = {name for name in (*_paths(), ATTRIBUTES) if (root / name).exists()}
    changed = {}  # for each path, whether it was written
    for folder in FOLDERS:
        (root / folder).mkdir(exist_ok=True)
        changed[folder] = folder not in existed

    warnings = []
    settings = {key: value for key, value in chosen.items() if key != offers.UNION}
    if REPO_CONFIG in existed:
        changed[REPO_CONFIG] = _add_to_config(project, settings)
    else:
        warnings += _write_config(project, settings)
        changed[REPO_CONFIG] = True

    changed |= helper_files.write_scripts(root)
    skills, complaints = orchestrator.write_skills(project)
    changed |= skills
    if local or is_local(project):
        project.exclude(_LOCAL_MARKS, f"/{own_files.FOLDER}/")
    else:
        changed["AGENTS.md"] = _write_pointer(root)
        changed[".gitignore"] = _write_ignore_rules(root)
        if offers.UNION in chosen:
            changed[ATTRIBUTES] = _write_union_rules(root, cast(list[str], chosen[offers.UNION]))

    changes = {}
    for name, was_written in changed.items():
        if was_written:
            changes[name] = "Updated" if name in existed else "Created"
    return Outcome(changes, warnings + complaints)


def _paths() -> list[str]:
    """List all that `init` may write."""
    return [*FOLDERS, REPO_CONFIG, *own_files.SCRIPT_PATHS, *orchestrator.SKILLS.values(), "AGENTS.md", ".gitignore"]


def _write_config(project: Project, chosen: Mapping[str, object]) -> list[str]:
    """Write a new config, and return any warning."""
    values: dict[str, object] = {"supervisor.enabled": False}
    # Inside the checkout is the last resort: its test runner would collect the worktrees, and Node would feed them.
    if not os.access(project.root.parent, os.W_OK):
        values["worktree_placement"] = "child"
    # The repository's [supervisor] table replaces the global one, which must not loosen the person's caution.
    if project.config.supervisor.agent_approval == "manual":
        values["supervisor.agent_approval"] = "manual"
    tables = {key: value for key, value in chosen.items() if isinstance(value, Mapping)}
    values |= {key: value for key, value in chosen.items() if key not in tables}
    checkouts.write(project.root, REPO_CONFIG, template.text(values))
    _put(project, tables)
    project.reload()
    if chosen:
        trust.grant(project)  # the file holds nothing but the person's own answers

    global_table = project.layers.user.table.get("supervisor", {})
    hidden = [key for key in global_table if f"supervisor.{key}" not in values]
    if not hidden:
        return []
    return [f"[supervisor] in {REPO_CONFIG} replaces your global table; copy what you need: {', '.join(hidden)}"]


def _add_to_config(project: Project, chosen: Mapping[str, object]) -> bool:
    """Put the answers in an existing config, and say whether there were any."""
    if not chosen:
        return False
    if trust.pending(project):  # consent to the answers must not cover what a clone brought
        raise trust.Untrusted(project)
    _put(project, chosen)
    project.reload()
    trust.grant(project)
    return True


def _put(project: Project, settings: Mapping[str, object]) -> None:
    """Set values and whole tables in the config, by dotted key."""
    path = project.root / REPO_CONFIG
    for key, value in settings.items():
        *table, name = key.split(".")
        if isinstance(value, Mapping):
            edit.put(path, [*table, name], value)
        else:
            edit.put(path, table, {name: value})


def _with_pointer(root: Path) -> str | None:
    """Return the new text of AGENTS.md, if it needs one."""
    text = checkouts.read_text(root, "AGENTS.md") or ""
    start, end = helper_files.POINTER_MARKS
    if text.count(start) != text.count(end) or text.find(start) > text.find(end):
        raise PawError(
            f"{root / 'AGENTS.md'} has a `{start}` or `{end}` line without its partner; remove it or restore the other"
        )
    spaced = text
    if text and start not in text and not text.endswith("\n\n"):
        spaced = text.removesuffix("\n") + "\n\n"
    new = files.with_block(spaced, start, end, _POINTER)
    if new == text:
        return None
    return new


def _write_pointer(root: Path) -> bool:
    """Put git-paw's section in AGENTS.md. Say whether that changed it."""
    text = _with_pointer(root)
    if not text:
        return False
    if (root / "AGENTS.md").exists():
        return edit.rewrite(files.inside(root, "AGENTS.md"), text)
    return checkouts.write(root, "AGENTS.md", text, through_link=True)


def _write_ignore_rules(root: Path) -> bool:
    """Add the missing entries to .gitignore. Say whether there were any."""
    old = checkouts.read(root, ".gitignore") or b""
    lines = os.fsdecode(old).removeprefix("\ufeff").split("\n")
    present = {line.strip().strip("/") for line in lines}
    missing = [entry for entry in IGNORED if entry.strip("/") not in present]
    return _append_lines(root, ".gitignore", missing)


def _write_union_rules(root: Path, names: Sequence[str]) -> bool:
    return _append_lines(root, ATTRIBUTES, [f"/{name} merge=union" for name in names])


def _append_lines(root: Path, name: str, lines: Sequence[str]) -> bool:
    """Add lines to a file of git's rules. Its bytes stay, since git reads it whatever its encoding."""
    if not lines:
        return False
    old = checkouts.read(root, name) or b""
    is_mostly_crlf = old.count(b"\r\n") * 2 > old.count(b"\n")
    end = "\r\n" if is_mostly_crlf else "\n"
    added = "".join(line + end for line in lines)
    if old and not old.endswith(b"\n"):
        added = end + added
    with checkouts.open_file(root, name, "ab", 0o644) as file:
        file.write(added.encode())
    return True
