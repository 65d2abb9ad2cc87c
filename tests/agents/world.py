"""A test world in which `claude`, `codex`, `gemini` and `opencode` are the real programs.

The `world` fixture of this folder is an AgentWorld, and `model` is its server (see model.py). Every
CLI is on PATH, set up to use that server, and trusts `world.repo` as if the person had once said so:

    def test_prompt(world, model):
        [tree] = world.start("a", args=["--cli", "codex", "--prompt", f"task-a {write('a.txt', 'hi')}"])
        world.pane("a").accept_hooks()
        model.wait_done("task-a")
        assert (tree / "a.txt").read_text() == "hi\\n"

Mark a test `@pytest.mark.untrusted` to meet the trust dialogs, and see `trust` for other folders.
Claude Code and Gemini ask before they edit or run a command; Codex and opencode do not. A Pane is the
person at the keyboard: `world.pane(branch)` for git-paw's agents, `world.open(argv)` for a CLI alone.
"""

import json
import os
import re
import shlex
import tomllib
from contextlib import suppress
from pathlib import Path

import tomli_w

from tests.agents.model import Model
from tests.agents.offline import is_offline
from tests.world import ROOT, World, wait_for

INSTALLED = ROOT / ".cache/agents"  # its node_modules also holds the TypeScript MCP SDK
CLIS = ("claude", "codex", "gemini", "opencode")
SCREEN_CLIS = ("copilot", "pi", "qwen")  # these have no hooks of git-paw's
KEY = "made-up-key"
SWITCHES = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_TELEMETRY",
    "DO_NOT_TRACK",
    "OPENCODE_DISABLE_AUTOUPDATE",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS",
    "OPENCODE_DISABLE_LSP_DOWNLOAD",
    "OPENCODE_DISABLE_MODELS_FETCH",
)
PERMISSION = "Do you want to|Would you like to|Action Required|Allow once|Allow execution|Apply this change"


class AgentWorld(World):
    def __init__(self, base, trusted=True):
        assert is_offline(), "Real CLIs run only without a network: use bin/test-agents."
        super().__init__(base)
        self.model = Model()
        for name in (*CLIS, *SCREEN_CLIS, "node", "openspec"):
            (self.bin / name).symlink_to(installed(name))
        (self.base / "tmp").mkdir()
        self.env |= dict.fromkeys(SWITCHES, "1") | {
            "TMPDIR": str(self.base / "tmp"),  # Codex's sandbox fails when HOME is below TMPDIR
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_AUTH_TOKEN": KEY,
            "SCRIPTED_API_KEY": KEY,
            "GOOGLE_GEMINI_BASE_URL": self.model.url,
            "GEMINI_API_KEY": KEY,
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_BASE_URL": self.model.url,
            "COPILOT_PROVIDER_API_KEY": KEY,
            "COPILOT_MODEL": "claude-sonnet-4.5",
            "PI_OFFLINE": "1",
            "npm_config_offline": "true",  # or opencode spends its start-up retrying a plugin install
        }
        self._set_up_clis()
        if trusted:
            self.trust(self.repo)

    def settings(self, name, values):
        """Merge `values` into a JSON or TOML file below HOME, as the person's own settings."""
        path = self.home / name
        load, dump = (tomllib.loads, tomli_w.dumps) if path.suffix == ".toml" else (json.loads, json.dumps)
        self.write({name: dump(merged(load(path.read_text()) if path.exists() else {}, values))}, self.home)

    def trust(self, folder):
        """Trust a repository. That covers its worktrees, except for Gemini those outside the folder."""
        self.settings(".claude.json", {"projects": {str(folder): {"hasTrustDialogAccepted": True}}})
        self.settings(".codex/config.toml", {"projects": {str(folder): {"trust_level": "trusted"}}})
        self.settings(".gemini/trustedFolders.json", {str(folder): "TRUST_FOLDER"})
        self.settings(".copilot/config.json", {"trustedFolders": [str(folder)]})

    def pane(self, branch):
        return Pane(self, self.agents()[branch]["pane_id"])

    def open(self, *argv, cwd=None, env=None, size=(120, 40)):
        """Run a program in a tmux session of its own, without git-paw. Its last screen stays."""
        if argv[0] == "claude" and "--permission-mode" not in argv:
            argv = ("claude", "--permission-mode", "manual", *argv[1:])  # the default needs the vendor's own server
        script = self.base / "tmp" / f"open-{len(list(self.base.glob('tmp/open-*')))}"
        words = ["env", *(f"{name}={value}" for name, value in (env or {}).items()), *map(str, argv)]
        script.write_text(f'tmux set -p -t "$TMUX_PANE" remain-on-exit on\nexec {shlex.join(words)}\n')
        place = ("-x", size[0], "-y", size[1], "-c", cwd or self.repo)
        return Pane(self, self.tmux("new-session", "-dP", "-F", "#{pane_id}", *place, "sh", script))

    def screens(self):
        """What every pane shows, for the report of a failed test."""
        panes = self.tmux("list-panes", "-aF", "#{pane_id}", code=None).split()
        return "\n".join(f"--- pane {pane}\n{Pane(self, pane).screen()}" for pane in panes)

    def close(self):
        super().close()
        self.model.close()

    def _set_up_clis(self):
        api = f"{self.model.url}/v1"
        self.settings(".claude.json", {"hasCompletedOnboarding": True, "hasSeenAutoDefaultNudge": True})
        self.settings(".claude/settings.json", {})
        provider = {"name": "scripted", "base_url": api, "wire_api": "responses", "env_key": "SCRIPTED_API_KEY"}
        codex = {
            "model": "scripted-model",
            "model_provider": "scripted",
            "model_providers": {"scripted": provider},
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            "feedback": {"enabled": False},
            "features": {"plugins": False, "apps": False},
            "sandbox_workspace_write": {"exclude_slash_tmp": True},  # the checkout itself may be in /tmp
        }
        self.settings(".codex/config.toml", codex)
        gemini = {
            "model": {"name": "gemini-2.5-pro"},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
        }
        self.settings(".gemini/settings.json", gemini)
        opencode = {
            "model": "anthropic/claude-sonnet-4-5",
            "provider": {"anthropic": {"options": {"baseURL": api, "apiKey": KEY}}},
        }
        self.settings(".config/opencode/opencode.json", opencode)
        qwen = {
            "model": {"name": "scripted"},
            "modelProviders": {
                "anthropic": [{"id": "scripted", "envKey": "SCRIPTED_API_KEY", "baseUrl": self.model.url}]
            },
            "security": {"auth": {"selectedType": "anthropic"}},
            "general": {"enableAutoUpdate": False},
            "privacy": {"usageStatisticsEnabled": False},
            "ui": {"enableFollowupSuggestions": False},
        }
        self.settings(".qwen/settings.json", qwen)
        pi = {"baseUrl": self.model.url, "api": "anthropic-messages", "apiKey": KEY, "models": [{"id": "scripted"}]}
        self.settings(".pi/agent/models.json", {"providers": {"scripted": pi}})
        self.settings(".pi/agent/settings.json", {"defaultProvider": "scripted", "defaultModel": "scripted"})


def installed(name):
    """Find a program. GIT_PAW_TEST_CLIS names another npm install to look in first, such as one of older versions."""
    folders = [*filter(None, [os.environ.get("GIT_PAW_TEST_CLIS")]), INSTALLED]
    programs = [Path(folder, "node_modules/.bin", name) for folder in folders]
    return next(filter(Path.exists, programs), programs[-1]).resolve(strict=True)


def merged(old, new):
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: merged(old.get(key), value) for key, value in new.items()}
    return new


class Pane:
    """What a person sees and does in one pane."""

    def __init__(self, world, pane_id):
        self.world, self.id = world, pane_id

    def screen(self, *flags):
        return self.world.tmux("capture-pane", "-p", *flags, "-t", self.id)

    def show(self, tmux_format):
        return self.world.tmux("display-message", "-p", "-t", self.id, tmux_format)

    def shows(self, pattern):
        """Whether a regular expression is on the screen, however its words are wrapped."""
        return re.search(pattern, " ".join(self.screen().split()))

    def wait(self, pattern, timeout=60):
        return wait_for(lambda: self.shows(pattern), timeout, lambda: f"no {pattern!r} in\n{self.screen()}")

    def press(self, *keys):
        self.world.tmux("send-keys", "-t", self.id, *keys)

    def type(self, text):
        """Leave a draft in the input box."""
        self.world.tmux("load-buffer", "-b", self.id, "-", input=text)
        self.world.tmux("paste-buffer", "-dp", "-b", self.id, "-t", self.id)
        tail = "".join(text.split())[-12:]
        self.wait(" ?".join(map(re.escape, tail)) + r"|\[Pasted")

    def submit(self, text):
        """Send a message to the model."""
        model, line = self.world.model, text.strip().split("\n")[-1]
        before = len(model.requests)
        self.type(text)
        self._press_until("Enter", lambda: any(line in sent.last for sent in model.requests[before:]))

    def accept_hooks(self):
        """Answer Codex's "Hooks need review". Once is enough for a world, until a hook's command changes."""
        self.choose("Hooks need review", "Trust all")

    def accept_trust(self):
        self.choose("Trust this (folder|repository)|Do you trust the files", "Yes|Trust")

    def approve(self):
        """Allow, once, what the permission dialog asks."""
        self.wait(PERMISSION)
        asked = len(self.world.model.requests)
        self._press_until("Enter", lambda: len(self.world.model.requests) > asked or not self.shows(PERMISSION))

    def dismiss(self):
        """Leave the permission dialog with Esc."""
        self._press_until("Escape", lambda: not self.shows(PERMISSION))

    def choose(self, dialog, option):
        """Wait for a dialog, move to the option that starts with this pattern, and take it."""
        self.wait(dialog)
        # Claude Code puts the selection back if it moves just as the dialog opens.
        self._press_until("Down", lambda: self._keeps_showing(rf"[❯›●] (\d\. )?({option})"))
        # Gemini leaves its trust dialog on the screen, and restarts below it.
        self._press_until("Enter", lambda: not self.shows(dialog) or self.shows("is restarting"))

    def kill(self):
        self.world.tmux("kill-pane", "-t", self.id)

    def _keeps_showing(self, pattern, seconds=0.7):
        with suppress(AssertionError):
            return not wait_for(lambda: not self.shows(pattern), seconds)
        return True

    def _press_until(self, key, condition):
        """The CLIs ignore keys just after a paste or as a dialog opens, so press again as a person would."""
        for _ in range(15):
            if condition():
                return
            self.press(key)
            with suppress(AssertionError):
                wait_for(condition, timeout=2)
        raise AssertionError(f"{key} had no effect on\n{self.screen()}")
