"""The names in a checkout that are git-paw's, whatever the repository tracks under them."""

import re

FOLDER = ".git-paw"
ENV_FILE = ".env.local"  # git-paw has a marked block in it
SCRIPTS = ("_paw_common.sh", "broker.sh", "sweep.sh", "docs-fetch.sh")
SCRIPT_PATHS = tuple(f"{FOLDER}/scripts/{name}" for name in SCRIPTS)
SKILL_PATHS = {name: f"{FOLDER}/skills/{name}/SKILL.md" for name in ("orchestrator", "cli-setup")}
# What a session puts in that folder, beside the scripts.
RUNTIME = ("AGENTS.local.md", "broker.curl", "messages", "sessions", "spool")
RUNTIME_PATHS = tuple(f"{FOLDER}/{name}" for name in RUNTIME)


def is_own(name: str) -> bool:
    """Say whether this path in a worktree is one that git-paw writes there, and can write again."""
    finished = re.sub(r"/\.([^/]+)\.[0-9a-f]{8}$", r"/\1", name)  # a killed command may leave a file's draft
    first_steps = "/".join(finished.split("/")[:2])
    return finished in SCRIPT_PATHS or first_steps in RUNTIME_PATHS


def is_reserved(name: str) -> bool:
    """Say whether a tracked file, link or submodule at this path would stand in the place of git-paw's files."""
    folded = name.lower()  # as macOS compares names
    if folded in (FOLDER, f"{FOLDER}/scripts"):
        return True
    own = [path.lower() for path in (*SCRIPT_PATHS, *RUNTIME_PATHS)]
    return any(folded == path or folded.startswith(f"{path}/") for path in own)
