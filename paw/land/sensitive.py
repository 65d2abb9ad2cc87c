"""Finds the edits with which a branch could pass by changing the test: to gates, to guards and to tests.

They are often right, so they are named and not refused. Where no person is watching, they wait for one.
"""

import os
from collections.abc import Sequence
from typing import Literal, NamedTuple

from paw.branches import skipped_hooks
from paw.land import deleted_tests
from paw.land.gate_files import GateFiles, matches
from paw.state.project import Project
from paw.system import trees
from paw.system.text import listed

_GUARDS = (
    ".git-paw/config.toml",
    ".caws/policy.yaml",
    ".caws/waivers/*",
    ".claude/settings*.json",
    ".claude/hooks/*",
    ".codex/hooks.json",
    ".codex/config.toml",
    ".codex/rules/*",
    ".gemini/settings.json",
    ".opencode/plugin*/*",
    "opencode.json*",
    ".pre-commit-config.y*ml",
    ".husky/*",
    ".githooks/*",
    "lefthook.*",
    ".lefthook*",
    ".lintstagedrc*",
    "lint-staged.config.*",
    "commitlint.config.*",
    ".commitlintrc*",
    ".gitleaks*",
)


class Edit(NamedTuple):
    branch: str
    kind: Literal["gate", "guard", "test"]
    path: str
    tests: Sequence[str] = ()  # those taken out of a file that stays

    @property
    def text(self) -> str:
        if self.tests:
            return f"deletes {listed(self.tests)} from {self.path}"
        if self.kind == "test":
            return f"deletes the test file {self.path}"
        return f"edits {self.path}, which defines a {self.kind}"


class Finder:
    """Knows which files of the target define its gates and guards."""

    def __init__(self, project: Project, gate_files: GateFiles) -> None:
        self._git = trees.as_stored(project.git)
        self._hooks = os.path.relpath(skipped_hooks.folder(project), project.root)
        self._gate_files = gate_files

    def edits(self, branch: str, changes: Sequence[trees.Change]) -> list[Edit]:
        """List the sensitive edits among a branch's changes."""
        found = []
        for change in changes:
            for path in dict.fromkeys([change.old.path, change.new.path]):
                if matches(path, _GUARDS) or path.startswith(f"{self._hooks}/"):
                    found.append(Edit(branch, "guard", path))
                elif self._gate_files.are_changed_by(change, path):
                    found.append(Edit(branch, "gate", path))
        for path, tests in deleted_tests.among(self._git, changes).items():
            found.append(Edit(branch, "test", path, tests))
        return found
