"""Checks out the scratch worktree's submodules at their recorded commits.

`git submodule update --init` would write to the config that all worktrees share, which is the person's. So the
settings are given on the command line, and the clones live in the scratch worktree's own git folder.
"""

from pathlib import Path

from paw.errors import PawError
from paw.gates import leftovers
from paw.system import trees
from paw.system.git import INERT, Git, git_dir
from paw.system.trees import Entry

FETCH_SECONDS = 3600


class Unavailable(PawError):
    """A submodule's commit could not be fetched."""


def tree_entries(repository: Path, commit: str) -> list[Entry]:
    """List everything in a commit."""
    git = trees.as_stored(Git(repository))
    return list(trees.entries(git, commit).values())


def check_out(repository: Path, entries: list[Entry], persons: Path) -> dict[Path, str]:
    """Return the commit of each submodule, at any depth. `persons` is the same folder in the main checkout."""
    gitlinks = [entry for entry in entries if entry.mode == trees.SUBMODULE]
    if not gitlinks:
        return {}

    sections = _wanted_sections(repository)
    found = {}
    for entry in gitlinks:
        path = repository / entry.path
        section = sections.get(entry.path)
        if not section:  # a fresh clone leaves it empty
            _empty(path)
            continue
        if not _is_own_clone(repository, path):
            _empty(path)
            _fetch(repository, entry, section, persons)
        elif not _switch(path, entry.object_id):
            _fetch(repository, entry, section, persons)
        found[path] = entry.object_id

        inner_entries = tree_entries(path, entry.object_id)
        found |= check_out(path, inner_entries, persons / entry.path)
    return found


def _wanted_sections(repository: Path) -> dict[str, str]:
    """Return the section in `.gitmodules` of each submodule that is to be checked out, by its path."""
    declared = _settings(repository, "--file", ".gitmodules")
    configured = _settings(repository)
    sections = {}
    for key, path in declared.items():
        if not key.endswith(".path"):
            continue
        section = key.removesuffix(".path")
        update_key = f"{section}.update"
        update = configured.get(update_key) or declared.get(update_key)
        if update != "none":
            sections[path] = section
    return sections


def _switch(submodule: Path, commit: str) -> bool:
    """Check out the commit, if the submodule's clone has it."""
    return Git(submodule).ask(*INERT, "checkout", "--quiet", "--force", "--detach", commit, "--") is not None


def _fetch(repository: Path, entry: Entry, section: str, persons: Path) -> None:
    """Clone or fetch a submodule, and check out its commit."""
    options = []
    for key, value in _fetch_settings(repository, entry, section, persons).items():
        options += ["-c", f"{key}={value}"]
    command = ["--literal-pathspecs", "submodule", "update", "--checkout", "--force", "--", entry.path]
    result = Git(repository).run(*INERT, *options, *command, timeout=FETCH_SECONDS)

    path = repository / entry.path
    if result.code == 0 and _is_own_clone(repository, path) and _switch(path, entry.object_id):
        return
    raise Unavailable(f"{entry.path} could not be checked out at {entry.object_id[:7]}:\n{result.err.strip()}")


def _fetch_settings(repository: Path, entry: Entry, section: str, persons: Path) -> dict[str, str]:
    """Return the settings that `git submodule init` would have written."""
    settings = {f"{section}.active": "true"}
    url_key = f"{section}.url"
    declared = _settings(repository, "--file", ".gitmodules")
    declared_by_person = _settings(repository, "--file", str(persons / ".gitmodules"))
    url = declared.get(url_key, "")
    if url == declared_by_person.get(url_key):
        if (persons / entry.path / ".git").exists():  # the person has cloned it from there themselves
            settings["protocol.file.allow"] = "always"
    elif not url.startswith("."):  # the commit changes the address, and the person's config has the old one
        settings[url_key] = url
    return settings


def _is_own_clone(repository: Path, path: Path) -> bool:
    """Say whether git would use the clone that was made here, and not one with a config that a gate wrote."""
    if not (path / ".git").is_file():
        return False
    clone = git_dir(path)
    return clone.is_relative_to(git_dir(repository) / "modules") and clone.is_dir()


def _empty(path: Path) -> None:
    leftovers.delete(path)
    path.mkdir(parents=True)


def _settings(repository: Path, *source: str) -> dict[str, str]:
    listing = Git(repository).run("config", "-z", *source, "--get-regexp", r"^submodule\.").out
    found = {}
    for item in listing.split("\0")[:-1]:
        key, _, value = item.partition("\n")
        found[key] = value
    return found
