"""Makes `.caws/`, and gives an AI CLI the hook that checks its edits. Nothing that exists is replaced."""

import json
import os
from typing import NamedTuple

from paw.caws import formats, identity, yamltext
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
_BLOCK = ("# >>> caws gitignore (managed, v2) >>>", "# <<< caws gitignore <<<")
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


class Outcome(NamedTuple):
    written: list[str]  # from the root; empty if all was in place
    advice: list[str]


def initialise(project: Project, surface: str | None = None) -> Outcome:
    identity.require_owner(project, "set up governance")
    root = project.root
    if (root / LEGACY).exists():
        raise PawError(f"{LEGACY} is in the old single-spec layout; move it to {SPECS}/<id>.yaml first")
    defaults = {POLICY: _default_policy(), WORKTREES: "{}\n", AGENTS: "{}\n"}
    texts = {file: text for file, text in defaults.items() if not os.path.lexists(root / file)}
    ignore = os.fsdecode(checkouts.read(root, ".gitignore") or b"")
    if _BLOCK[1] not in ignore:
        body = "\n".join(f".caws/{name}" for name in _IGNORED.split())
        texts[".gitignore"] = files.with_block(ignore, *_BLOCK, body)
    if surface:
        texts |= _surface(project, surface)
    paths = {file: files.inside(root, file).resolve() for file in (SPECS, WAIVERS, *texts)}
    written = [f"{folder}/" for folder in (SPECS, WAIVERS) if not paths[folder].is_dir()]
    for folder in (SPECS, WAIVERS):
        paths[folder].mkdir(parents=True, exist_ok=True)
    for file, text in texts.items():
        mode = paths[file].stat().st_mode & 0o777 if paths[file].exists() else 0o644
        if checkouts.write(root, file, text, mode, through_link=True):
            written.append(file)
    advice = ["Commit these files: a worktree has only what is committed."] if written else []
    return Outcome(written, advice + ([_ADVICE[surface]] if surface in _ADVICE and written else []))


def _surface(project: Project, surface: str) -> dict[str, str]:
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
    budgets = {"1": (5, 200), "2": (15, 600), "3": (30, 1500)}
    tiers = {tier: {"max_files": count, "max_loc": lines} for tier, (count, lines) in budgets.items()}
    modes = {gate: "block" if gate in formats.REQUIRED_GATES else "warn" for gate in formats.GATES}
    gates = {gate: {"enabled": True, "mode": mode} for gate, mode in modes.items()}
    return yamltext.render({"version": 1, "risk_tiers": tiers, "gates": gates})
