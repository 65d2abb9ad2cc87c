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
    return list(trees.entries(trees.as_stored(Git(repository)), commit).values())


def check_out(repository: Path, entries: list[Entry], persons: Path) -> dict[Path, str]:
    """Return the commit of each submodule, at any depth. `persons` is the same folder in the main checkout."""
    gitlinks = [entry for entry in entries if entry.mode == trees.SUBMODULE]
    if not gitlinks:
        return {}
    declared = _settings(repository, "--file", ".gitmodules")
    configured = _settings(repository)
    names = {path: key.removesuffix(".path") for key, path in declared.items() if key.endswith(".path")}
    found = {}
    for entry in gitlinks:
        path = repository / entry.path
        section = names.get(entry.path)
        update = configured.get(f"{section}.update") or declared.get(f"{section}.update")
        if not section or update == "none":  # a fresh clone leaves these empty
            _empty(path)
            continue
        if not _is_own_clone(repository, path):
            _empty(path)
            _fetch(repository, entry, section, persons)
        elif not _switch(path, entry.object_id):
            _fetch(repository, entry, section, persons)
        found[path] = entry.object_id
        found |= check_out(path, tree_entries(path, entry.object_id), persons / entry.path)
    return found


def _switch(submodule: Path, commit: str) -> bool:
    """Check out the commit, if the submodule's clone has it."""
    return Git(submodule).ask(*INERT, "checkout", "--quiet", "--force", "--detach", commit, "--") is not None


def _fetch(repository: Path, entry: Entry, section: str, persons: Path) -> None:
    settings = {f"{section}.active": "true"}
    url_key = f"{section}.url"
    url = _settings(repository, "--file", ".gitmodules").get(url_key, "")
    if url == _settings(repository, "--file", str(persons / ".gitmodules")).get(url_key):
        if (persons / entry.path / ".git").exists():  # the person has cloned it from there themselves
            settings["protocol.file.allow"] = "always"
    elif not url.startswith("."):  # the commit changes the address, and the person's config has the old one
        settings[url_key] = url
    options = [word for key, value in settings.items() for word in ("-c", f"{key}={value}")]
    command = ["--literal-pathspecs", "submodule", "update", "--checkout", "--force", "--", entry.path]
    result = Git(repository).run(*INERT, *options, *command, timeout=FETCH_SECONDS)
    path = repository / entry.path
    if result.code or not _is_own_clone(repository, path) or not _switch(path, entry.object_id):
        raise Unavailable(f"{entry.path} could not be checked out at {entry.object_id[:7]}:\n{result.err.strip()}")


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
