"""The part of its CLI's own files that a sandboxed agent gets: its conversations, the login and the settings.

A CLI keeps those of every project together. What is not this agent's is left out, or cut from a copy.
"""

import json
import os
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from paw.ai_clis import preferences, registry, resuming
from paw.ai_clis.home import Home, Tenant
from paw.ai_clis.transcripts import readers, records
from paw.sandbox import logins
from paw.sandbox.backends import Access, Rule
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import files

_SETTINGS = "these are its CLI's settings"
_LOGIN = "this is its CLI's login"


def cli_home(project: Project, agent: Agent, env: Mapping[str, str]) -> Home:
    return registry.profile(project.config, agent.cli).home(_tenant(project, agent, env))


def _tenant(project: Project, agent: Agent, env: Mapping[str, str]) -> Tenant:
    return Tenant(project.agent_folder(agent.id), agent.worktree, project.root, env)


class CliFiles:
    """Gathers rules, and changes nothing until `write`."""

    def __init__(self, project: Project, agent: Agent, env: Mapping[str, str]) -> None:
        self._agent = agent
        self._profile = registry.profile(project.config, agent.cli)
        self._tenant = _tenant(project, agent, env)
        self.home = self._profile.home(self._tenant)
        self.rules: list[Rule] = []
        self.folders: list[Path] = []  # to be made before `write`
        self._shared_logins: dict[Path, list[list[str]]] = {}  # for each file, the key paths of the agent's part
        for path, list_keys in self.home.shared_logins.items():
            if path.is_file():
                self._shared_logins[path] = list_keys()
        self._trimmed = [path for path in self.home.trimmed if path.is_file()]
        self._forked_from = None
        if not agent.activity.turns:
            self._forked_from = resuming.fork_source(project, agent, self._profile, env)
        self._add_rules()

    def write(self) -> None:
        """Make the copies that the rules name, and bring in the conversations that this launch continues."""
        for path in self._trimmed:
            trim = self.home.trimmed[path]
            self._write_copy(path, trim())
        for path, shared in self._shared_logins.items():
            whole = preferences.load(path)
            self._write_copy(path, logins.part(whole, shared))
        for path, text in self.home.markers.items():
            files.write(path, text, 0o600)
        self._bring_conversations()

    def _write_copy(self, path: Path, content: object) -> None:
        files.write(self._copy_of(path), json.dumps(content), 0o600)

    def _bring_conversations(self) -> None:
        reader = readers.of(self._profile)
        if not reader:
            return
        if reader.adopt:
            own = resuming.resumable(self._agent, self._profile, self._tenant.env)
            reader.adopt(self._tenant, own)
        if reader.borrow and self._forked_from:
            reader.borrow(self._tenant, self._forked_from)
        transcript = self._fork_transcript()
        if transcript:
            self._copy_transcript(transcript)

    def with_shared_logins(self, command: Sequence[str]) -> list[str]:
        """Wrap the sandbox's command, if a login that is refreshed on one side must reach the other."""
        pairs = []
        for path, shared in self._shared_logins.items():
            pairs.append([str(path), str(self._copy_of(path)), shared])
        if not pairs:
            return list(command)
        return [sys.executable, "-I", "-S", logins.__file__, json.dumps(pairs), "--", *command]

    def _add_rules(self) -> None:
        home = self.home
        self._add_folders("private", "its CLI keeps only its own conversations and its login", home.folders)
        self._add_folders("write", "its CLI keeps its conversations here", home.conversations)
        self._add_folders("read", "it is a fork of what is here", home.borrowed)
        self._add_folders("read", "its CLI runs programs from here", home.programs)
        self.rules += [Rule(path, "read", "this ties the folder to its worktree") for path in home.markers]
        self._add_existing("write", _LOGIN, home.logins)
        self._add_existing("read", _SETTINGS, home.settings)
        self._add_existing("copy", _SETTINGS, home.rewritten)
        self._add_main_checkouts_settings()
        for path in self._shared_logins:
            self._add_copy("write", _LOGIN, path)
        for path in self._trimmed:
            self._add_copy("copy", _SETTINGS, path)
        transcript = self._fork_transcript()
        if transcript:
            self._add_copy("read", "it is a fork of this conversation", transcript)

    def _add_main_checkouts_settings(self) -> None:
        if not self.home.project_folder:
            return
        root = self._tenant.main_checkout
        shared = root / self.home.project_folder
        if shared.resolve().is_relative_to(root):
            self._add_existing("read", _SETTINGS, [shared])
            self._add_existing("hidden", "these are other agents' worktrees", [shared / "worktrees"])

    def _add_copy(self, access: Access, reason: str, path: Path) -> None:
        """Show the agent's own copy in the place of a file."""
        self.rules.append(Rule(path, access, reason, self._copy_of(path)))

    def _add_folders(self, access: Access, reason: str, folders: Iterable[Path]) -> None:
        for folder in folders:
            self.folders.append(folder)
            if folder in self.home.seen_at:
                self.rules.append(Rule(self.home.seen_at[folder], access, reason, folder))
            else:
                self.rules.append(Rule(folder, access, reason))

    def _add_existing(self, access: Access, reason: str, paths: Iterable[Path]) -> None:
        self.rules += [Rule(path, access, reason) for path in paths if os.path.exists(path)]

    def _copy_of(self, path: Path) -> Path:
        return self._tenant.folder / "sandbox" / path.name

    def _fork_transcript(self) -> Path | None:
        """Return the file that the CLI reads once to make the fork."""
        reader = readers.of(self._profile)
        if not reader or not self._forked_from or reader.borrow:
            return None
        return reader.transcripts.find(self._forked_from, self._tenant.env)

    def _copy_transcript(self, transcript: Path) -> None:
        """Copy it, because its own agent could swap it for a link to anything just before it is mounted."""
        copy = self._copy_of(transcript)
        files.write(copy, "", 0o600)
        with records.opened(transcript) as original, copy.open("wb") as target:
            shutil.copyfileobj(original, target)
