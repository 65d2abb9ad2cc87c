"""Makes `.caws/`, and gives an AI CLI the hook that checks its edits. Nothing that exists is replaced."""

import json
import os
from pathlib import Path
from typing import NamedTuple

from paw.caws import formats, yamltext
from paw.caws.store import AGENTS, POLICY, SPECS, WAIVERS, WORKTREES
from paw.errors import PawError
from paw.state.project import Project
from paw.system import checkouts, files

SURFACES = {
    "claude-code": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "opencode": ".opencode/plugins/git-paw.js",
}
LEGACY = ".caws/working-spec.yaml"
# The CLIs let an edit through when a hook fails with any status but 2, as it does when git-paw is missing.
GUARD = "sh -c 'git-paw __guard || { echo git-paw could not check this edit >&2; exit 2; }'"
_MATCHERS = {"claude-code": "Write|Edit|MultiEdit|NotebookEdit", "codex": "apply_patch|Edit|Write"}
_ADVICE = {"codex": "Restart Codex and accept the new hook when it asks, or with /hooks."}
# CAWS's own markers, so that it updates this block rather than adding another.
_BLOCK_START = "# >>> caws gitignore (managed, v2) >>>"
_BLOCK_END = "# <<< caws gitignore <<<"
_IGNORED = "worktrees.json agents.json events.jsonl* state.lock worktrees/ leases/ sessions/ cache/ state/"
_PLUGIN = """\
// Written by `git paw init`. Asks git-paw before each edit, and blocks the edit if it cannot.
import { spawnSync } from "node:child_process"

const EDITORS = ["write", "edit", "multiedit", "patch", "apply_patch"]

export const GitPawGuard = async ({ directory }) => ({
  "tool.execute.before": async (call, { args }) => {
    if (!EDITORS.includes(call.tool)) return
    const input = JSON.stringify({
      hook_event_name: "tool.execute.before",
      session_id: call.sessionID,
      cwd: directory,
      tool_name: call.tool,
      tool_input: args,
    })
    const options = { cwd: directory, input, encoding: "utf8", timeout: 60000 }
    const { status, stdout, stderr, error } = spawnSync("git-paw", ["__guard"], options)
    if (status !== 0) throw new Error(`git-paw could not check this edit: ${stderr || error}`)
    if (stdout) throw new Error(JSON.parse(stdout).reason)
  },
})
"""


class Initialised(NamedTuple):
    written: list[str]  # from the root; empty if all was in place
    advice: list[str]


def initialise(project: Project, surface: str | None = None) -> Initialised:
    """Write what `.caws/` lacks, and with `surface` the hook for that AI CLI."""
    root = project.root
    if (root / LEGACY).exists():
        raise PawError(f"{LEGACY} is in the old single-spec layout; move it to {SPECS}/<id>.yaml first")
    texts = _missing_files(root)
    if surface:
        texts |= _hook_files(project, surface)
    # Every path is checked before anything is written.
    paths = {file: files.inside(root, file).resolve() for file in (SPECS, WAIVERS, *texts)}

    written = []
    for folder in (SPECS, WAIVERS):
        if not paths[folder].is_dir():
            paths[folder].mkdir(parents=True, exist_ok=True)
            written.append(f"{folder}/")
    for file, text in texts.items():
        mode = 0o644
        if paths[file].exists():
            mode = paths[file].stat().st_mode & 0o777
        if checkouts.write(root, file, text, mode, through_link=True):
            written.append(file)

    advice = []
    if written:
        advice.append("Commit these files: a worktree has only what is committed.")
        if surface in _ADVICE:
            advice.append(_ADVICE[surface])
    return Initialised(written, advice)


def _missing_files(root: Path) -> dict[str, str]:
    """Return the texts of the default files that are not there, and of `.gitignore` if it lacks CAWS's block."""
    defaults = {POLICY: _default_policy(), WORKTREES: "{}\n", AGENTS: "{}\n"}
    texts = {file: text for file, text in defaults.items() if not os.path.lexists(root / file)}
    gitignore = os.fsdecode(checkouts.read(root, ".gitignore") or b"")
    if _BLOCK_END not in gitignore:
        body = "\n".join(f".caws/{name}" for name in _IGNORED.split())
        texts[".gitignore"] = files.with_block(gitignore, _BLOCK_START, _BLOCK_END, body)
    return texts


def _hook_files(project: Project, surface: str) -> dict[str, str]:
    """Return the file, with its new text, that gives a CLI the hook; nothing if it has it."""
    if surface not in SURFACES:
        raise PawError(f"'{surface}' is not an agent surface; choose from {', '.join(SURFACES)}")
    file = SURFACES[surface]
    if surface == "opencode":
        return {} if (project.root / file).exists() else {file: _PLUGIN}
    text = checkouts.read_text(project.root, file) or ""
    if "git-paw __guard" in text:
        return {}
    try:
        settings = json.loads(text.strip() or "{}")
        hook = {"matcher": _MATCHERS[surface], "hooks": [{"type": "command", "command": GUARD}]}
        settings.setdefault("hooks", {}).setdefault("PreToolUse", []).append(hook)
    except (ValueError, AttributeError) as error:
        raise PawError(f"cannot add a hook to {file}, which is not valid settings JSON: {error}") from error
    return {file: json.dumps(settings, indent=2, ensure_ascii=False) + "\n"}


def _default_policy() -> str:
    tiers = {
        "1": {"max_files": 5, "max_loc": 200},
        "2": {"max_files": 15, "max_loc": 600},
        "3": {"max_files": 30, "max_loc": 1500},
    }
    gates = {}
    for gate in formats.GATES:
        mode = "block" if gate in formats.REQUIRED_GATES else "warn"
        gates[gate] = {"enabled": True, "mode": mode}
    return yamltext.render({"version": 1, "risk_tiers": tiers, "gates": gates})
